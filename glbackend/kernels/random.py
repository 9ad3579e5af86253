"""Random numbers. Each is a pure function of the seed, an int32 tensor, and of its position."""

from __future__ import annotations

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
from ..engine import Backend, Tensor, register_kernel
from ..engine.state import state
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
    level: Size[int]
    samples: Size[int]
    width: Size[int]


def as_seed(backend: Backend, seed: Any) -> Tensor:
    """Turn a number, a tensor or None into the scalar that the programs read."""
    if isinstance(seed, Tensor):
        return seed
    if seed is None:
        if state.recorder is not None:
            raise CaptureError(
                "random numbers inside jit need a seed, or every replay would repeat the ones "
                "drawn now. Give the function an int32 scalar tensor as an argument, pass it on "
                "as `seed`, and change it on each call"
            )
        seed = secrets.randbits(32) + INT32_MIN
    if isinstance(seed, np.ndarray) and not seed.ndim:
        seed = seed.item()
    if not isinstance(seed, numbers.Real):
        raise DTypeError(f"seed must be a number, an int32 scalar tensor or None, got {seed!r}")
    value: Any = int(seed) if isinstance(seed, numbers.Integral) else float(seed)
    if value % 1 or not INT32_MIN <= value <= INT32_MAX:  # TF.js's seeds are often fractions
        value = zlib.crc32(repr(value).encode()) + INT32_MIN
    return backend.upload(value, INT32)


@register_kernel("RandomUniform", indices=("seed",))
def random_uniform(
    backend: Backend, seed: Tensor, *, shape: Sequence[int], minval: float = 0, maxval: float = 1
) -> Tensor:
    low, high = as_float(minval, "minval"), as_float(maxval, "maxval")
    largest = float(np.finfo(np.float32).max)
    if not -largest <= low <= high <= largest:
        raise ArgumentError(f"minval and maxval must be finite and in order, got {low} and {high}")
    bounds = (low, float(np.nextafter(np.float32(high), np.float32(low))))
    program = UniformProgram(as_shape(shape), 0, (low + high) / 2, (high - low) / 2, bounds)
    return _draw(backend, program, seed)


@register_kernel("RandomUniformInt", indices=("seed",))
def random_uniform_int(
    backend: Backend, seed: Tensor, *, shape: Sequence[int], minval: int, maxval: int
) -> Tensor:
    first, last = as_int(minval, "minval"), as_int(maxval, "maxval") - 1
    if not INT32_MIN <= first <= last <= INT32_MAX:
        raise ArgumentError(f"[{minval}, {maxval}) must hold at least one value, and only int32s")
    return _draw(backend, UniformIntProgram(as_shape(shape), 1, first, last), seed, INT32)


@register_kernel("RandomStandardNormal", indices=("seed",))
def random_standard_normal(backend: Backend, seed: Tensor, *, shape: Sequence[int]) -> Tensor:
    return _draw(backend, NormalProgram(as_shape(shape), 2), seed)


@register_kernel("TruncatedNormal", indices=("seed",))
def truncated_normal(backend: Backend, seed: Tensor, *, shape: Sequence[int]) -> Tensor:
    return _draw(backend, TruncatedNormalProgram(as_shape(shape), 3), seed)


@register_kernel("RandomBernoulli", indices=("seed",))
def random_bernoulli(
    backend: Backend, seed: Tensor, *, shape: Sequence[int], probability: float = 0.5
) -> Tensor:
    if not 0 <= (chance := as_float(probability, "probability")) <= 1:
        raise ArgumentError(f"probability must be from 0 to 1, got {probability}")
    return _draw(backend, BernoulliProgram(as_shape(shape), 4, chance), seed, BOOL)


@register_kernel("Multinomial", dtypes=NUMBER, indices=("seed_tensor",))
def multinomial(
    backend: Backend,
    logits: Tensor,
    seed_tensor: Tensor | None = None,
    *,
    num_samples: int,
    seed: float | None = None,
    normalized: bool = False,
) -> Tensor:
    """`seed` is TF.js's attr. `seed_tensor` takes its place, and may change between replays."""
    check_rank(logits.shape, "logits", 2)
    rows, classes = logits.shape
    samples = as_int(num_samples, "num_samples", minimum=0)
    if not classes:
        raise ArgumentError(f"logits of shape {logits.shape} have no classes")
    key = as_seed(backend, seed if seed_tensor is None else seed_tensor)
    check_shape(key.shape, "seed", ())
    if normalized:
        weights = elementwise(backend, _FROM_PROBABILITY, [logits])
    else:
        largest = reduce(backend, logits, MAX, [1], keep_dims=True)
        weights = elementwise(backend, _FROM_LOGIT, [logits, largest])

    levels = [weights]  # leaves first, each [rows, width]
    while (width := levels[-1].shape[1]) > _CHILDREN:
        parents = ceil_div(width, _CHILDREN)
        padded = pad_to(backend, levels[-1], (rows, parents * _CHILDREN))
        levels.append(reduce(backend, padded.view((rows, parents, _CHILDREN)), SUM, [2]))
    nodes = fill(backend, (rows, samples), 0, INT32)
    for level, children in reversed(list(enumerate(levels))):
        program = DescendProgram(nodes.shape, 5, level, samples, children.shape[1])
        nodes = backend.run_webgl_program(program, [key, children, nodes], INT32)
    return nodes


def _draw(
    backend: Backend, program: _RandomProgram, seed: Tensor, dtype: DType = FLOAT32
) -> Tensor:
    check_shape(seed.shape, "seed", ())
    return backend.run_webgl_program(program, [seed], dtype)
