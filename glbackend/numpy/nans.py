"""Reductions that leave NaN out. `statistics` has the quantiles that do."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .. import ops
from ..common.shapes import Axes
from ..engine import Tensor, TensorLike, as_tensor
from . import reductions
from .base import public
from .logic import isnan
from .sequences import cumprod, cumsum

__all__ = [
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmin", "nanprod",
    "nanstd", "nansum", "nanvar",
]  # fmt: skip


def _without_nan(a: TensorLike, stand_in: float) -> Tensor:
    x = as_tensor(a)
    return ops.where(isnan(x), stand_in, x) if x.dtype.is_inexact else x


def _counted(x: Tensor, where: TensorLike | None) -> Tensor:
    return ~isnan(x) if where is None else ~isnan(x) & reductions.mask_for(x, where)


@public
def nansum(a: TensorLike, axis: Axes = None, dtype: Any = None, **options: Any) -> Tensor:
    return reductions.sum(_without_nan(a, 0), axis, dtype, **options)


@public
def nanprod(a: TensorLike, axis: Axes = None, dtype: Any = None, **options: Any) -> Tensor:
    return reductions.prod(_without_nan(a, 1), axis, dtype, **options)


@public
def nancumsum(a: TensorLike, axis: int | None = None, dtype: Any = None) -> Tensor:
    return cumsum(_without_nan(a, 0), axis, dtype)


@public
def nancumprod(a: TensorLike, axis: int | None = None, dtype: Any = None) -> Tensor:
    return cumprod(_without_nan(a, 1), axis, dtype)


@public
def nanmean(a: TensorLike, axis: Axes = None, dtype: Any = None, **options: Any) -> Tensor:
    x = as_tensor(a)
    counted = _counted(x, options.pop("where", None))
    return reductions.mean(x, axis, dtype, where=counted, **options)


@public
def nanvar(a: TensorLike, axis: Axes = None, dtype: Any = None, **options: Any) -> Tensor:
    x = as_tensor(a)
    counted = _counted(x, options.pop("where", None))
    variance = reductions.var(x, axis, dtype, where=counted, **options)
    count = reductions.sum(counted, axis).reshape(variance.shape)
    lost = options.get("ddof") or options.get("correction") or 0
    return ops.where(count > lost, variance, math.nan)


@public
def nanstd(a: TensorLike, axis: Axes = None, dtype: Any = None, **options: Any) -> Tensor:
    return ops.sqrt(nanvar(a, axis, dtype, **options))


def _over_numbers(
    reduce: Callable[..., Tensor], a: TensorLike, worst: float, *, if_none: float, **options: Any
) -> Tensor:
    """Reduce with `worst` in the place of NaN. Where all are NaN, the result is `if_none`."""
    x = as_tensor(a)
    result = reduce(_without_nan(x, worst), **options)
    if not x.dtype.is_inexact or options.get("initial") is not None:
        return result
    has_none = reductions.all(isnan(x), options["axis"]).reshape(result.shape)
    return ops.where(has_none, if_none, result)


@public
def nanmax(a: TensorLike, axis: Axes = None, **options: Any) -> Tensor:
    return _over_numbers(reductions.max, a, -math.inf, if_none=math.nan, axis=axis, **options)


@public
def nanmin(a: TensorLike, axis: Axes = None, **options: Any) -> Tensor:
    return _over_numbers(reductions.min, a, math.inf, if_none=math.nan, axis=axis, **options)


@public
def nanargmax(a: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """As in JAX, the index is -1 where every element is NaN."""
    return _over_numbers(reductions.argmax, a, -math.inf, if_none=-1, axis=axis, keepdims=keepdims)


@public
def nanargmin(a: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """As in JAX, the index is -1 where every element is NaN."""
    return _over_numbers(reductions.argmin, a, math.inf, if_none=-1, axis=axis, keepdims=keepdims)
