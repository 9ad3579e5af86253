"""Ops that make tensors, random ones included. Constant nodes become weights or literals."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import INT32_MAX, Array
from ....common.errors import ArgumentError
from ....common.shapes import as_axis, as_int, as_shape, check_rank
from ....common.symbols import derive, is_symbol, pin
from ....engine import backend, tensor
from ....engine.state import current_tracer
from ....engine.watching import is_stand_in
from ...runtime import HOST_SIZE, Environment, Value, dtype_of, needs_64_bits, scalar
from ...runtime.needs import UNSEEDED, Ints, Later, Number
from ..elements import BOOL, FLOAT, INT32, Element, is_integer, on_gpu, on_host
from ..nodes import OnnxNode
from .registry import EVERY, define, named_type, operation
from .shapes import is_small_shape

_ZERO = np.zeros(1, np.float32)
_ENDLESS = 2.0**62  # stands in for an infinite length, which has no integer


@operation("ConstantOfShape", types=lambda node: [node.attr_types.get("value", FLOAT)])
def constant_of_shape(shape: Ints, *, value: Array = _ZERO) -> Any:
    sizes, fill = as_shape(shape), scalar(value)
    if is_small_shape(sizes):
        return np.full(sizes, fill, value.dtype)
    backend().check_size(*sizes)
    return (np if needs_64_bits(value) else ops).broadcast_to(value.reshape(()), sizes)


@operation("Range", ignores=("stash_type",), fixed=EVERY)
def count_up(first: Number, end: Number, step: Number, *, node: OnnxNode) -> Any:
    element = on_host(node.output_type)
    if step % 1:  # the host and the GPU would round its multiples differently
        first, end = pin(first), pin(end)
    count = derive(_count_of, first, end, step, element)
    backend().check_size(count)
    is_short = not any(map(is_symbol, (first, end, step))) and count <= HOST_SIZE
    if is_short or abs(first) > INT32_MAX or abs(end) > INT32_MAX:
        return (first + np.arange(count) * step).astype(element)
    return ops.range(count, dtype=on_gpu(element)) * step + first


def _count_of(first: Any, end: Any, step: Any, element: Element) -> int:
    if not step or not all(map(math.isfinite, (first, end, step))):
        raise ArgumentError(f"cannot count from {first} to {end} by {step}")
    if is_integer(element):
        return int(max(-((first - end) // step), 0))
    return int(np.ceil(np.clip(element.type(end - first) / element.type(step), 0, _ENDLESS)))


def _diagonals(rows: int, columns: int) -> Any:
    """Which diagonal each element of a matrix is on: 0 is the main one, and above is positive."""
    return ops.range(columns, dtype="int32") - ops.range(rows, dtype="int32").reshape(rows, 1)


@operation("EyeLike", fixed=EVERY)
def eye_like(x: Value, *, k: int = 0, dtype: int = 0, node: OnnxNode) -> Any:
    check_rank(x.shape, "the input", 2)
    return tensor(_diagonals(*x.shape) == k, on_gpu(node.output_type))


@operation("Trilu", moves=(0,))
def triangle(x: Value, k: Value | None = None, *, upper: int = 1) -> Any:
    if x.ndim < 2:
        raise ArgumentError(f"expected matrices, got shape {x.shape}")
    diagonals, edge = _diagonals(*x.shape[-2:]), 0 if k is None else tensor(k).reshape(())
    kept = diagonals >= edge if upper else diagonals <= edge
    return ops.where(kept, x, tensor(0, dtype_of(x)))


@operation("OneHot", moves=(2,), fixed=(0, 1))
def one_hot(indices: Value, depth: Number, values: Value, *, axis: int = -1) -> Any:
    place, count = as_axis(axis, indices.ndim + 1), as_int(np.trunc(depth), "depth")
    if values.shape != (2,) or count < 1:
        raise ArgumentError(f"expected two values and a depth, got {values.shape} and {count}")
    wanted = ops.expand_dims(tensor(indices, "int32"), place)
    classes = ops.range(count, dtype="int32").reshape(count, *[1] * (indices.ndim - place))
    is_hot = ops.where(wanted < 0, wanted + count, wanted) == classes
    return ops.where(is_hot, values[1, ...], values[0, ...])


def _seed_for(node: OnnxNode, environment: Environment) -> Any:
    """`apply`'s seed, else the node's. With neither, the op draws afresh, outside any capture."""
    own = _hashed(node.attrs["seed"]) if "seed" in node.attrs else None
    return environment.seed_for(_hashed(node.outputs), own)


def _hashed(value: Any) -> int:
    """A number that int32 holds, and that is the same in every process."""
    return zlib.crc32(repr(value).encode()) >> 1


def _normal(
    like: Value | None = None,
    *,
    shape: Sequence[int] = (),
    mean: float = 0.0,
    scale: float = 1.0,
    node: OnnxNode,
    environment: Environment,
) -> Any:
    sizes = shape if like is None else like.shape
    return ops.random_normal(sizes, mean, scale, seed=_seed_for(node, environment))


def _uniform(
    like: Value | None = None,
    *,
    shape: Sequence[int] = (),
    low: float = 0.0,
    high: float = 1.0,
    node: OnnxNode,
    environment: Environment,
) -> Any:
    sizes = shape if like is None else like.shape
    return ops.random_uniform(sizes, low, high, seed=_seed_for(node, environment))


def _bernoulli(x: Value, *, node: OnnxNode, environment: Environment) -> Any:
    return tensor(_uniform(x, node=node, environment=environment) < x, on_gpu(node.output_type))


_DRAWN: dict[str, Any] = {"ignores": ("seed", "dtype"), "fixed": EVERY, "draws": True}
define({"RandomNormal RandomNormalLike": _normal}, **_DRAWN)
define({"RandomUniform RandomUniformLike": _uniform, "Bernoulli": _bernoulli}, **_DRAWN)


@operation("Multinomial", types=named_type("dtype", INT32), **_DRAWN)
def multinomial(x: Value, *, sample_size: int = 1, node: OnnxNode, environment: Environment) -> Any:
    return ops.multinomial(x, sample_size, _seed_for(node, environment))


def _dropout_types(node: OnnxNode) -> list[Any]:
    return [node.input_types[0], BOOL if node.opset >= 10 else node.input_types[0]]


@operation("Dropout", types=_dropout_types, ignores=("seed",), fixed=(1,))
def dropout(
    x: Value,
    ratio: Any = None,
    training_mode: Number | None = None,
    *,
    node: OnnxNode,
    environment: Environment,
) -> list[Any] | Later:
    is_training = environment.training or training_mode
    if is_training and is_stand_in(ratio):
        return Later()
    rate = (0.5 if ratio is None else scalar(ratio)) if is_training else 0
    if not 0 <= rate < 1:
        raise ArgumentError(f"ratio must be at least 0 and below 1, got {rate}")
    if not rate:
        return [x, ops.ones(x.shape, on_gpu(node.output_types[1]))] if node.wants(1) else [x]
    if current_tracer() and environment.seed is None and "seed" not in node.attrs:
        return UNSEEDED
    kept = _uniform(x, node=node, environment=environment) >= rate
    return [ops.where(kept, ops.mul(x, 1 / (1 - rate)), 0.0), kept]
