"""Random numbers. Each is a pure function of the seed, an int32 tensor, and of its position."""

from __future__ import annotations

import math
import numbers
import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common.dtypes import BOOL, FLOAT32, INT32, INT32_MAX, INT32_MIN, NUMBER, DType
from ..common.errors import ArgumentError, CaptureError, DTypeError
from ..common.shapes import Shape, as_float, as_int, as_shape, ceil_div, check_rank, check_shape
from ..engine import Backend, Tensor, forms, register_kernel, run_kernel
from ..engine.calls import Call
from ..engine.reruns import forget_call
from ..engine.state import current_tracer
from ..glsl import GPGPUProgram, Size, Uniform
from .primitives.elementwise import TexelFunction, elementwise, fill
from .primitives.reduce import MAX, SUM, reduce
from .primitives.remap import pad_to

_CHILDREN = 16  # of a node in descend.glsl's tree
_FROM_PROBABILITY = TexelFunction("opWeightFromProbability", "random/class_weights.glsl")
_FROM_LOGIT = TexelFunction("opWeightFromLogit", "random/class_weights.glsl")


@dataclass(frozen=True)
class _RandomProgram(GPGPUProgram):
    """Each program has its own `stream`, so one seed gives unrelated numbers in different ops."""

    variable_names = ("seed",)
    output_shape: Shape
    stream: Size[int]
    per_seed: Size[int]  # texels


@dataclass(frozen=True)
class UniformProgram(_RandomProgram):
    shader = "random/uniform.glsl"
    middle: Uniform[float]
    radius: Uniform[float]
    bounds: Uniform[tuple[float, float]]


@dataclass(frozen=True)
class UniformIntProgram(_RandomProgram):
    shader = "random/uniform_int.glsl"
    first: Uniform[int]
    last: Uniform[int]


@dataclass(frozen=True)
class NormalProgram(_RandomProgram):
    shader = "random/normal.glsl"


@dataclass(frozen=True)
class TruncatedNormalProgram(_RandomProgram):
    shader = "random/truncated_normal.glsl"


@dataclass(frozen=True)
class BernoulliProgram(_RandomProgram):
    shader = "random/bernoulli.glsl"
    probability: Uniform[float]


@dataclass(frozen=True)
class DescendProgram(GPGPUProgram):
    shader = "random/descend.glsl"
    variable_names = ("seed", "weights", "parents")
    output_shape: Shape
    stream: Size[int]
    per_seed: Size[int]  # elements
    level: Size[int]
    samples: Size[int]
    width: Size[int]


_STREAMS: dict[type[_RandomProgram], tuple[int, DType]] = {
    UniformProgram: (0, FLOAT32),
    UniformIntProgram: (1, INT32),
    NormalProgram: (2, FLOAT32),
    TruncatedNormalProgram: (3, FLOAT32),
    BernoulliProgram: (4, BOOL),
}
_SEEDED = forms.LastAxes(0, batch_attr="batch_dims")


def as_seed(backend: Backend, seed: Any) -> Tensor:
    """Turn a number, a tensor or None into the scalar that the programs read."""
    if isinstance(seed, Tensor):
        return seed
    if seed is None:
        if current_tracer() is not None:
            raise CaptureError(
                "random numbers inside jit, vmap or a loop need a seed, or those drawn now would "
                "be repeated. Give the function an int32 scalar tensor as an argument, pass it on "
                "as `seed`, and change it on each call"
            )
        forget_call()
        seed = secrets.randbits(32) + INT32_MIN
    if isinstance(seed, np.ndarray) and not seed.ndim:
        seed = seed.item()
    if not isinstance(seed, numbers.Real):
        raise DTypeError(f"seed must be a number, an int32 scalar tensor or None, got {seed!r}")
    value: Any = int(seed) if isinstance(seed, numbers.Integral) else float(seed)
    if value % 1 or not INT32_MIN <= value <= INT32_MAX:  # TF.js's seeds are often fractions
        value = zlib.crc32(repr(value).encode()) + INT32_MIN
    return backend.upload(value, INT32)


@register_kernel("RandomUniform", indices=("seed",), form=_SEEDED)
def random_uniform(
    backend: Backend,
    seed: Tensor,
    *,
    shape: Sequence[int],
    minval: float = 0,
    maxval: float = 1,
    batch_dims: int = 0,
) -> Tensor:
    low, high = as_float(minval, "minval"), as_float(maxval, "maxval")
    largest = float(np.finfo(np.float32).max)
    if not -largest <= low <= high <= largest:
        raise ArgumentError(f"minval and maxval must be finite and in order, got {low} and {high}")
    bounds = (low, float(np.nextafter(np.float32(high), np.float32(low))))
    fields = (low + high) / 2, (high - low) / 2, bounds
    return _draw(backend, seed, shape, batch_dims, UniformProgram, *fields)


@register_kernel("RandomUniformInt", indices=("seed",), form=_SEEDED)
def random_uniform_int(
    backend: Backend,
    seed: Tensor,
    *,
    shape: Sequence[int],
    minval: int,
    maxval: int,
    batch_dims: int = 0,
) -> Tensor:
    first, last = as_int(minval, "minval"), as_int(maxval, "maxval") - 1
    if not INT32_MIN <= first <= last <= INT32_MAX:
        raise ArgumentError(f"[{minval}, {maxval}) must hold at least one value, and only int32s")
    return _draw(backend, seed, shape, batch_dims, UniformIntProgram, first, last)


@register_kernel("RandomStandardNormal", indices=("seed",), form=_SEEDED)
def random_standard_normal(
    backend: Backend, seed: Tensor, *, shape: Sequence[int], batch_dims: int = 0
) -> Tensor:
    return _draw(backend, seed, shape, batch_dims, NormalProgram)


@register_kernel("TruncatedNormal", indices=("seed",), form=_SEEDED)
def truncated_normal(
    backend: Backend, seed: Tensor, *, shape: Sequence[int], batch_dims: int = 0
) -> Tensor:
    return _draw(backend, seed, shape, batch_dims, TruncatedNormalProgram)


@register_kernel("RandomBernoulli", indices=("seed",), form=_SEEDED)
def random_bernoulli(
    backend: Backend,
    seed: Tensor,
    *,
    shape: Sequence[int],
    probability: float = 0.5,
    batch_dims: int = 0,
) -> Tensor:
    if not 0 <= (chance := as_float(probability, "probability")) <= 1:
        raise ArgumentError(f"probability must be from 0 to 1, got {probability}")
    return _draw(backend, seed, shape, batch_dims, BernoulliProgram, chance)


def _multinomial_form(call: Call) -> forms.Form:
    def with_tensor(logits: Tensor, seed: Any, **attrs: Any) -> Any:
        return run_kernel("Multinomial", [logits, as_seed(call.backend, seed)], attrs)

    return _SEEDED if "seed_tensor" in call.inputs else forms.Composite(with_tensor)


@register_kernel("Multinomial", dtypes=NUMBER, indices=("seed_tensor",), form=_multinomial_form)
def multinomial(
    backend: Backend,
    logits: Tensor,
    seed_tensor: Tensor | None = None,
    *,
    num_samples: int,
    seed: float | None = None,
    normalized: bool = False,
    batch_dims: int = 0,
) -> Tensor:
    """`seed` is TF.js's attr. `seed_tensor` takes its place, and may change between replays."""
    check_rank(logits.shape, "logits", as_int(batch_dims, "batch_dims", minimum=0) + 2)
    *outer, classes = logits.shape
    rows = math.prod(outer)
    samples = as_int(num_samples, "num_samples", minimum=0)
    if not classes:
        raise ArgumentError(f"logits of shape {logits.shape} have no classes")
    key = as_seed(backend, seed if seed_tensor is None else seed_tensor)
    check_shape(key.shape, "seed", logits.shape[:-2])
    logits = logits.read_as((rows, classes))
    if normalized:
        weights = elementwise(backend, _FROM_PROBABILITY, [logits])
    else:
        largest = reduce(backend, logits, MAX, [1], keep_dims=True)
        weights = elementwise(backend, _FROM_LOGIT, [logits, largest])

    levels = [weights]  # leaves first, each [rows, width]
    while (width := levels[-1].shape[1]) > _CHILDREN:
        parents = ceil_div(width, _CHILDREN)
        padded = pad_to(backend, levels[-1], (rows, parents * _CHILDREN))
        levels.append(reduce(backend, padded.read_as((rows, parents, _CHILDREN)), SUM, [2]))
    nodes = fill(backend, (rows, samples), 0, INT32)
    for level, children in reversed(list(enumerate(levels))):
        program = DescendProgram(
            nodes.shape, 5, outer[-1] * samples, level, samples, children.shape[1]
        )
        nodes = backend.run_webgl_program(program, [key, children, nodes], INT32)
    return nodes.read_as((*outer, samples))


def _draw(
    backend: Backend,
    seeds: Tensor,
    shape: Sequence[int],
    batch_dims: int,
    kind: type[_RandomProgram],
    *fields: Any,
) -> Tensor:
    """Numbers of `shape` for each of the seeds, which have `batch_dims` axes."""
    check_rank(seeds.shape, "seed", as_int(batch_dims, "batch_dims", minimum=0))
    (stream, dtype), extents = _STREAMS[kind], as_shape(shape)
    size = math.prod(extents)
    texels = ceil_div(size, 4)
    # Each seed starts at a texel, so that its numbers do not depend on its place in the batch.
    drawn = (seeds.size, 4 * texels if seeds.size > 1 else size)
    values = backend.run_webgl_program(kind(drawn, stream, texels, *fields), [seeds], dtype)
    kept = values if drawn[1] == size else pad_to(backend, values, (seeds.size, size))
    return kept.read_as(seeds.shape + extents)
