"""Sums, products, extremes, means and spreads over axes."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import ops
from ..common.dtypes import BOOL, COMPLEX64, FLOAT32
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import Axes, as_float, reduced_shape
from ..common.symbols import derive
from ..engine import Tensor, TensorLike, as_tensor, tensor
from .arithmetic import maximum, minimum, subtract
from .base import (
    axes_of,
    by_parts,
    converted,
    flat_or_along,
    inexact,
    one_of,
    order_key,
    public,
    real_only,
    truth,
    unwrapped,
)

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "count_nonzero", "max", "mean", "min", "prod",
    "ptp", "std", "sum", "var",
]  # fmt: skip


def mask_for(x: Tensor, where: TensorLike) -> Tensor:
    if (mask := as_tensor(where)).dtype is not BOOL:
        raise DTypeError(f"where must be bool, got {mask.dtype}")
    return ops.broadcast_to(mask, x.shape)


def _masked(x: Tensor, where: TensorLike | None, identity: Any) -> Tensor:
    if where is None or where is True:
        return x
    return ops.where(mask_for(x, where), x, tensor(identity, x.dtype))


def _count(x: Tensor, axes: tuple[int, ...], keepdims: bool, where: TensorLike | None) -> Any:
    """How many elements each result covers: a float, or with a mask a tensor."""
    if where is None or where is True:
        return derive(float, math.prod(x.shape[axis] for axis in axes))
    return ops.sum(mask_for(x, where), axes, keepdims)


@public
def sum(
    a: TensorLike,
    axis: Axes = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: TensorLike | None = None,
    where: TensorLike | None = None,
) -> Tensor:
    x = converted(a, dtype)
    combine = partial(ops.sum, axis=axes_of(x, axis), keep_dims=keepdims)
    total = unwrapped(combine, _masked(x, where, 0), dtype, "sum")
    return converted(total if initial is None else total + tensor(initial, total.dtype), dtype)


@public
def prod(
    a: TensorLike,
    axis: Axes = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: TensorLike | None = None,
    where: TensorLike | None = None,
) -> Tensor:
    x = real_only(converted(a, dtype))
    combine = partial(ops.prod, axis=axes_of(x, axis), keep_dims=keepdims)
    total = unwrapped(combine, _masked(x, where, 1), dtype, "product")
    return converted(total if initial is None else total * tensor(initial, total.dtype), dtype)


def _extreme(
    is_max: bool, x: Tensor, axis: Axes, *, keepdims: bool, initial: Any, where: Any
) -> Tensor:
    axes = axes_of(x, axis)
    if initial is None and where is not None and where is not True:
        raise ArgumentError("where= needs initial=, for results that cover no element")
    if initial is None and not builtins.all(x.shape[index] for index in axes):
        raise ArgumentError(f"shape {x.shape} has no elements along axis {axis}; give initial=")
    result = (ops.max if is_max else ops.min)(_masked(x, where, initial), axes, keep_dims=True)
    if initial is not None:
        result = (maximum if is_max else minimum)(result, tensor(initial, x.dtype))
    return result.reshape(reduced_shape(x.shape, axes, keepdims))


@public
def max(
    a: TensorLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    initial: TensorLike | None = None,
    where: TensorLike | None = None,
) -> Tensor:
    return _extreme(True, as_tensor(a), axis, keepdims=keepdims, initial=initial, where=where)


@public
def min(
    a: TensorLike,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    initial: TensorLike | None = None,
    where: TensorLike | None = None,
) -> Tensor:
    return _extreme(False, as_tensor(a), axis, keepdims=keepdims, initial=initial, where=where)


amax, amin = max, min


@public
def ptp(a: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    x = as_tensor(a)
    return subtract(max(x, axis, keepdims=keepdims), min(x, axis, keepdims=keepdims))


@public
def all(
    a: TensorLike, axis: Axes = None, *, keepdims: bool = False, where: TensorLike | None = None
) -> Tensor:
    x = truth(a)
    return ops.all(_masked(x, where, True), axes_of(x, axis), keepdims)


@public
def any(
    a: TensorLike, axis: Axes = None, *, keepdims: bool = False, where: TensorLike | None = None
) -> Tensor:
    x = truth(a)
    return ops.any(_masked(x, where, False), axes_of(x, axis), keepdims)


@public
def count_nonzero(a: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return sum(truth(a), axis, keepdims=keepdims)


@public
def mean(
    a: TensorLike,
    axis: Axes = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    where: TensorLike | None = None,
) -> Tensor:
    x = inexact(converted(a, dtype))
    axes = axes_of(x, axis)
    if x.dtype is FLOAT32 and where is None:
        return converted(ops.mean(x, axes, bool(keepdims)), dtype)
    count = _count(x, axes, keepdims, where)
    total = sum(x, axes, keepdims=keepdims, where=where)
    return converted(by_parts(lambda part: part / count, total), dtype)


_mean = mean  # var has a parameter of that name


@public
def var(
    a: TensorLike,
    axis: Axes = None,
    dtype: Any = None,
    *,
    ddof: float | None = None,
    keepdims: bool = False,
    where: TensorLike | None = None,
    mean: TensorLike | None = None,
    correction: float | None = None,
) -> Tensor:
    x = inexact(a)
    axes = axes_of(x, axis)
    lost = as_float(one_of(("ddof", "correction"), ddof, correction, 0), "ddof")
    centre = _mean(x, axes, keepdims=True, where=where) if mean is None else mean
    gaps = _masked(x - centre, where, 0)
    if gaps.dtype is COMPLEX64:
        squares = ops.square(ops.real(gaps)) + ops.square(ops.imag(gaps))
    else:
        squares = ops.square(gaps)
    count = _count(x, axes, keepdims, where) - lost
    count = ops.maximum(count, 0.0) if isinstance(count, Tensor) else builtins.max(count, 0.0)
    return converted(ops.sum(squares, axes, keepdims) / count, dtype)


@public
def std(
    a: TensorLike,
    axis: Axes = None,
    dtype: Any = None,
    *,
    ddof: float | None = None,
    keepdims: bool = False,
    where: TensorLike | None = None,
    mean: TensorLike | None = None,
    correction: float | None = None,
) -> Tensor:
    lost = one_of(("ddof", "correction"), ddof, correction)
    variance = var(a, axis, ddof=lost, keepdims=keepdims, where=where, mean=mean)
    return converted(ops.sqrt(variance), dtype)


def _place_of(
    find: Callable[[Tensor, int], Tensor], x: Tensor, axis: int | None, keepdims: bool
) -> Tensor:
    places = find(*flat_or_along(x, axis))
    return places.reshape(reduced_shape(x.shape, axes_of(x, axis), keepdims))


@public
def argmax(a: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    # The op skips NaN, where NumPy stops at the first.
    return _place_of(ops.argmax, order_key(as_tensor(a)), axis, keepdims)


@public
def argmin(a: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    if (x := real_only(a)).dtype is FLOAT32:
        return argmax(-x, axis, keepdims=keepdims)
    return _place_of(ops.argmin, x, axis, keepdims)
