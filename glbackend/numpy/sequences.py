"""Running totals, differences, integrals and interpolation along one axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import ops
from ..common.dtypes import BOOL, FLOAT32
from ..common.errors import ArgumentError
from ..common.shapes import Axes, as_axis, as_int, as_ints, check_rank, check_shape, reduced_shape
from ..engine import Tensor, TensorLike, as_tensor
from .axes import ravel
from .base import (
    along,
    by_parts,
    check_least_rank,
    converted,
    flat_or_along,
    inexact,
    promoted,
    public,
    real_only,
    sliced,
    unwrapped,
)
from .logic import isfinite

__all__ = [
    "cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "diff", "ediff1d", "gradient",
    "interp", "polyval", "trapezoid", "unwrap",
]  # fmt: skip


@public
def cumsum(a: TensorLike, axis: int | None = None, dtype: Any = None) -> Tensor:
    x, index = flat_or_along(converted(a, dtype), axis)
    combine = partial(by_parts, partial(ops.cumsum, axis=index))
    return converted(unwrapped(combine, x, dtype, "sum"), dtype)


@public
def cumprod(a: TensorLike, axis: int | None = None, dtype: Any = None) -> Tensor:
    x, index = flat_or_along(real_only(converted(a, dtype)), axis)
    return converted(unwrapped(partial(ops.cumprod, axis=index), x, dtype, "product"), dtype)


def _cumulative(
    scan: Callable[..., Tensor], x: Tensor, axis: int | None, initial: int | None
) -> Tensor:
    if axis is None and x.ndim > 1:
        raise ArgumentError(f"shape {x.shape} has several axes, so give axis=")
    totals, index = flat_or_along(scan(x, axis), axis)
    if initial is None:
        return totals
    return ops.pad(totals, [(int(i == index), 0) for i in range(totals.ndim)], initial)


@public
def cumulative_sum(
    x: TensorLike, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Tensor:
    initial = 0 if include_initial else None
    return converted(_cumulative(cumsum, converted(x, dtype), axis, initial), dtype)


@public
def cumulative_prod(
    x: TensorLike, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Tensor:
    initial = 1 if include_initial else None
    return converted(_cumulative(cumprod, converted(x, dtype), axis, initial), dtype)


@public
def diff(
    a: TensorLike,
    n: int = 1,
    axis: int = -1,
    prepend: TensorLike | None = None,
    append: TensorLike | None = None,
) -> Tensor:
    x = as_tensor(a)
    if not as_int(n, "n", minimum=0):
        return x
    check_least_rank(x, 1)
    edge = reduced_shape(x.shape, [as_axis(axis, x.ndim)], keep_dims=True)
    parts = [as_tensor(part) for part in (prepend, x, append) if part is not None]
    x = ops.concat([part if part.ndim else ops.broadcast_to(part, edge) for part in parts], axis)
    for _ in range(n):
        later, earlier = sliced(x, axis, 1), sliced(x, axis, 0, -1)
        x = later != earlier if x.dtype is BOOL else later - earlier
    return x


@public
def ediff1d(
    ary: TensorLike, to_end: TensorLike | None = None, to_begin: TensorLike | None = None
) -> Tensor:
    parts = (to_begin, diff(ravel(ary)), to_end)
    return ops.concat([ravel(part) for part in parts if part is not None])


@public
def gradient(f: TensorLike, *varargs: TensorLike, axis: Axes = None, edge_order: int = 1) -> Any:
    """Slopes estimated from neighbouring samples. `glbackend.grad` differentiates functions."""
    x = inexact(f)
    axes = range(x.ndim) if axis is None else [as_axis(i, x.ndim) for i in as_ints(axis, "axis")]
    spacings = [inexact(spacing) for spacing in varargs or (1.0,)]
    if len(spacings) == 1 and not spacings[0].ndim:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise ArgumentError(f"got {len(spacings)} spacings for {len(axes)} axes")
    if edge_order not in (1, 2):
        raise ArgumentError(f"edge_order must be 1 or 2, got {edge_order!r}")
    slopes = [_slopes(x, *pair, edge_order) for pair in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _slopes(x: Tensor, axis: int, spacing: Tensor, edge_order: int) -> Tensor:
    """The slope at each sample of the parabola through it and its two neighbours."""
    if (extent := x.shape[axis]) <= edge_order:
        raise ArgumentError(f"axis {axis} of shape {x.shape} needs {edge_order + 1} elements")
    if spacing.ndim:
        check_shape(spacing.shape, f"the coordinates of axis {axis}", (extent,))
    widths = diff(spacing) if spacing.ndim else ops.broadcast_to(spacing, (extent - 1,))
    chords = diff(x, axis=axis) / along(widths, axis, x.ndim)
    if spacing.ndim:
        before, after = along(widths[:-1], axis, x.ndim), along(widths[1:], axis, x.ndim)
        left, right = sliced(chords, axis, 0, -1), sliced(chords, axis, 1)
        middle = (left * after + right * before) / (before + after)
    else:  # the sample itself cancels, so it is left out: it may be NaN, or huge
        middle = (sliced(x, axis, 2) - sliced(x, axis, 0, -2)) / (2 * spacing)
    first, last = sliced(chords, axis, 0, 1), sliced(chords, axis, -1)
    if edge_order == 2:  # a chord's slope is the mean of the parabola's slopes at its ends
        first, last = 2 * first - sliced(middle, axis, 0, 1), 2 * last - sliced(middle, axis, -1)
    return ops.concat([first, middle, last], axis)


@public
def trapezoid(
    y: TensorLike, x: TensorLike | None = None, dx: TensorLike = 1.0, axis: int = -1
) -> Tensor:
    y = inexact(y)
    if x is not None:
        x = inexact(x)
        dx = along(diff(x), as_axis(axis, y.ndim), y.ndim) if x.ndim == 1 else diff(x, axis=axis)
    return ops.sum((sliced(y, axis, 1) + sliced(y, axis, 0, -1)) * dx * 0.5, axis)


@public
def unwrap(
    p: TensorLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Tensor:
    given = as_tensor(p)
    x = inexact(given)
    steps, half = diff(x, axis=axis), period / 2
    # Steps of exactly half a period keep their direction.
    turns = ops.sign(steps) * ops.ceil(ops.abs(steps) / period - 0.5)
    turns = ops.where(ops.abs(steps) < (half if discont is None else discont), 0.0, turns)
    offsets = cumulative_sum(turns, axis=axis, include_initial=True) * period
    is_whole = given.dtype.is_integer and isinstance(period, int)
    return given - converted(sliced(offsets, axis, 0, x.shape[axis]), int if is_whole else None)


def blend(low: Tensor, high: Tensor, share: Tensor) -> Tensor:
    """The value `share` of the way from `low` to `high`. At either end it is exactly that end."""
    gap = high - low
    from_nearer_end = ops.where(share < 0.5, low + gap * share, high - gap * (1 - share))
    # This form rounds more, but copes with an end that is infinite or NaN.
    weighted = low * (1 - share) + high * share
    weighted = ops.where(share == 0, low, ops.where(share == 1, high, weighted))
    return ops.where(isfinite(gap), from_nearer_end, weighted)


@public
def interp(
    x: TensorLike,
    xp: TensorLike,
    fp: TensorLike,
    left: TensorLike | None = None,
    right: TensorLike | None = None,
    period: float | None = None,
) -> Tensor:
    (x, knots), values = promoted(x, xp, least=FLOAT32), inexact(fp)
    check_rank(knots.shape, "xp", 1)
    check_shape(values.shape, "fp", knots.shape)
    if not knots.size or period == 0:
        raise ArgumentError("xp must not be empty, and period must not be 0")
    if period is not None:
        period = abs(period)
        x, order = x % period, ops.argsort(knots % period)
        knots, values = ops.gather(knots % period, order), ops.gather(values, order)
        knots = ops.concat([knots[-1:] - period, knots, knots[:1] + period])
        values = ops.concat([values[-1:], values, values[:1]])
    last = knots.size - 1
    upper = ops.minimum(ops.maximum(ops.search_sorted(knots, x, "right"), 1), last)
    lower = ops.maximum(upper - 1, 0)
    start, base = ops.gather(knots, lower), ops.gather(values, lower)
    width, top = ops.gather(knots, upper) - start, ops.gather(values, upper)
    is_below, is_above = x < knots[0], x > knots[last]
    # An infinite x must not reach the product, whose gradient would then be NaN.
    offset = ops.where(is_below | is_above, 0.0, x - start)
    result = ops.where(width == 0, top, blend(base, top, ops.div_no_nan(offset, width)))
    result = ops.where(is_below, values[0] if left is None else left, result)
    return ops.where(is_above, values[last] if right is None else right, result)


@public
def polyval(p: TensorLike, x: TensorLike) -> Tensor:
    coefficients, x = promoted(p, x)
    check_least_rank(coefficients, 1)
    result = ops.zeros_like(x)
    for coefficient in ops.unstack(coefficients):
        result = result * x + coefficient
    return result
