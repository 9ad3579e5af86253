"""Quantiles, weighted means and covariances."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .. import ops
from ..common.dtypes import FLOAT32, INT32
from ..common.errors import ArgumentError
from ..common.shapes import (
    Axes,
    as_axis,
    as_choice,
    as_ints,
    check_rank,
    check_shape,
    reduced_shape,
)
from ..engine import Tensor, TensorLike, as_tensor, tensor
from . import reductions
from .arithmetic import conjugate
from .axes import broadcast_arrays, moveaxis, ravel
from .base import axes_of, by_parts, converted, holds_tensor, inexact, public, real_only
from .joining import atleast_2d
from .matrices import diagonal
from .products import matmul
from .sequences import blend

__all__ = [
    "average", "corrcoef", "cov", "median", "nanmedian", "nanpercentile", "nanquantile",
    "percentile", "quantile",
]  # fmt: skip

_METHODS = ("linear", "lower", "higher", "midpoint", "nearest")


def _snapped(position: Tensor) -> Tensor:
    """Make whole a position that float32 has only just missed, as it does 0.3 * 100."""
    whole = ops.round(position)
    # Two units in the last place, but never so much that a true quarter or half is lost.
    is_near = ops.abs(position - whole) < ops.minimum(whole * 2.0**-22, 0.25)
    return ops.where(is_near, whole, position)


def _ranks(q: Any, last: Any, method: str) -> tuple[Tensor, Tensor]:
    """Where quantiles lie in sorted rows: an index, and the share of the element after it.

    Numbers are worked out on the host, where float64 keeps a whole position whole.
    """
    xp: Any = ops if holds_tensor([q, last]) else np
    position = ops.mul(q, last) if xp is ops else q * last
    if xp is ops and method != "linear":
        position = _snapped(position)
    rounded = {"higher": xp.ceil, "nearest": xp.round}.get(method, xp.floor)(position)
    share = position - rounded
    if method != "linear":
        share = xp.ceil(share) * (0.5 if method == "midpoint" else 0.0)
    return tensor(rounded, INT32), as_tensor(share)


def _quantile(
    a: TensorLike,
    q: TensorLike,
    axis: Axes,
    *,
    method: str = "linear",
    keepdims: bool,
    scale: float = 1.0,
    skip_nan: bool = False,
) -> Tensor:
    x = real_only(a)
    axes = axes_of(x, axis)
    if as_choice(method, "method", _METHODS) in ("linear", "midpoint"):
        x = inexact(x)
    levels: Any = (inexact(q) if holds_tensor(q) else np.asarray(q, np.float64)) / scale
    is_valid = (levels >= 0) & (levels <= 1)
    if not holds_tensor(q) and not np.all(is_valid):
        raise ArgumentError(f"q must lie between 0 and {scale:g}, got {q!r}")
    kept = reduced_shape(x.shape, axes, keepdims)
    shape, extent = (*np.shape(levels), *kept), math.prod(x.shape[index] for index in axes)
    if not extent:
        return ops.fill(shape, math.nan)
    rows = ops.sort(moveaxis(x, axes, range(-len(axes), 0)).reshape(math.prod(kept), extent))
    last: Any = extent - 1
    if skip_nan:  # NaN is sorted last
        last = ops.maximum(ops.sum(~ops.is_nan(rows), 1, True) - 1, 0)
    index, share = _ranks(levels.reshape(1, np.size(levels)), last, method)
    index = ops.broadcast_to(index, (len(rows), index.shape[1]))
    result = low = ops.gather(rows, index, 1, batch_dims=1)
    if x.dtype is FLOAT32:
        high = ops.gather(rows, ops.minimum(index + 1, last), 1, batch_dims=1)
        result = blend(low, high, share)
        if holds_tensor(q):  # it stays on the GPU, so it was not checked above
            result = ops.where(ravel(is_valid), result, math.nan)
        if not skip_nan:
            result = ops.where(ops.is_nan(rows[:, -1:]), math.nan, result)
    return result.T.reshape(shape)


@public
def quantile(
    a: TensorLike,
    q: TensorLike,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Tensor:
    """`method` is "linear", "lower", "higher", "midpoint" or "nearest"."""
    return _quantile(a, q, axis, method=method, keepdims=keepdims)


@public
def percentile(
    a: TensorLike,
    q: TensorLike,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Tensor:
    return _quantile(a, q, axis, method=method, keepdims=keepdims, scale=100.0)


@public
def median(a: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _quantile(a, 0.5, axis, keepdims=keepdims)


@public
def nanquantile(
    a: TensorLike,
    q: TensorLike,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Tensor:
    return _quantile(a, q, axis, method=method, keepdims=keepdims, skip_nan=True)


@public
def nanpercentile(
    a: TensorLike,
    q: TensorLike,
    axis: Axes = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Tensor:
    return _quantile(a, q, axis, method=method, keepdims=keepdims, scale=100.0, skip_nan=True)


@public
def nanmedian(a: TensorLike, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _quantile(a, 0.5, axis, keepdims=keepdims, skip_nan=True)


@public
def average(
    a: TensorLike,
    axis: Axes = None,
    weights: TensorLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """Weights that sum to 0 give NaN or infinity, where NumPy raises an error."""
    x = inexact(a)
    if weights is None:
        result = reductions.mean(x, axis, keepdims=keepdims)
        total = tensor(x.size / max(result.size, 1))
    else:
        weights = inexact(weights)
        if weights.shape != x.shape:
            if axis is None:
                raise ArgumentError(f"weights of shape {weights.shape} for {x.shape} need axis=")
            axes = [as_axis(index, x.ndim) for index in as_ints(axis, "axis")]
            check_shape(weights.shape, "weights", tuple(x.shape[index] for index in axes))
            weights = weights.reshape(weights.shape + (1,) * (x.ndim - len(axes)))
            weights = moveaxis(weights, range(len(axes)), axes)
        total = reductions.sum(weights, axis, keepdims=keepdims)
        result = reductions.sum(x * weights, axis, keepdims=keepdims) / total
    return broadcast_arrays(result, total) if returned else result


@public
def cov(
    m: TensorLike,
    y: TensorLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: TensorLike | None = None,
    aweights: TensorLike | None = None,
    *,
    dtype: Any = None,
) -> Tensor:
    parts = [inexact(converted(part, dtype)) for part in (m, y) if part is not None]
    for part in parts:
        check_rank(part.shape, "the observations", 0, 1, 2)
    x = ops.concat([atleast_2d(part if rowvar else part.T) for part in parts])
    lost = (0 if bias else 1) if ddof is None else ddof
    factors = [inexact(item) for item in (fweights, aweights) if item is not None]
    for factor in factors:
        check_shape(factor.shape, "the weights", x.shape[1:])
    weights = functools.reduce(ops.mul, factors, ops.ones(x.shape[1]))
    total = ops.sum(weights)
    count = total - (lost if aweights is None else lost * ops.sum(weights * aweights) / total)
    gaps = x - ops.sum(x * weights, 1, True) / total
    return ops.squeeze(matmul(gaps * weights, conjugate(gaps).T) / ops.maximum(count, 0.0))


@public
def corrcoef(
    x: TensorLike, y: TensorLike | None = None, rowvar: bool = True, *, dtype: Any = None
) -> Tensor:
    covariance = cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    spread = ops.sqrt(ops.real(diagonal(covariance)))
    ratios = covariance / spread[:, None] / spread
    return by_parts(lambda part: ops.clip_by_value(part, -1, 1), ratios)
