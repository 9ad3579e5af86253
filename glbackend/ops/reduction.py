"""Reductions. `axis` is an int, a sequence of ints, or None for all axes."""

from __future__ import annotations

import math

from ..common.errors import ArgumentError
from ..common.shapes import Axes, as_axes, as_float, as_ints, reduced_shape
from ..engine import Tensor, TensorLike
from ..engine.autodiff import stop_gradient
from .base import as_float_tensor, op, run

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "cumprod",
    "cumsum",
    "logsumexp",
    "max",
    "mean",
    "min",
    "moments",
    "norm",
    "prod",
    "sum",
]


@op
def sum(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The sum over `axis`. bool gives int32."""
    return run("Sum", [x], axis=axis, keep_dims=keep_dims)


@op
def mean(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The mean over `axis`, as float32."""
    return run("Mean", [x], axis=axis, keep_dims=keep_dims)


@op
def prod(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The product over `axis`. bool gives int32."""
    return run("Prod", [x], axis=axis, keep_dims=keep_dims)


@op
def max(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The largest element over `axis`: NaN if there is one, the dtype's lowest value if empty.

    Elements that tie for it share the gradient equally.
    """
    return run("Max", [x], reduction_indices=axis, keep_dims=keep_dims)


@op
def min(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The smallest element over `axis`: NaN if there is one, the dtype's highest value if empty.

    Elements that tie for it share the gradient equally.
    """
    return run("Min", [x], axis=axis, keep_dims=keep_dims)


@op
def all(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Whether every element over `axis` is true. Numbers are true unless they are 0."""
    return run("All", [x], axis=axis, keep_dims=keep_dims)


@op
def any(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """Whether some element over `axis` is true. Numbers are true unless they are 0."""
    return run("Any", [x], axis=axis, keep_dims=keep_dims)


@op
def argmax(x: TensorLike, axis: int = 0) -> Tensor:
    """The index of the largest element along one axis. NaN is skipped; the first of a tie wins."""
    return run("ArgMax", [x], axis=axis)


@op
def argmin(x: TensorLike, axis: int = 0) -> Tensor:
    """The index of the smallest element along one axis. NaN is skipped; the first of a tie wins."""
    return run("ArgMin", [x], axis=axis)


@op
def cumsum(x: TensorLike, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """The running sum along one axis, from its end if `reverse`. bool gives int32.

    With `exclusive`, each sum stops before its own element, so the first is 0.
    """
    return run("Cumsum", [x], axis=axis, exclusive=exclusive, reverse=reverse)


@op
def cumprod(x: TensorLike, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """The running product along one axis, from its end if `reverse`. bool gives int32.

    With `exclusive`, each product stops before its own element, so the first is 1.
    """
    return run("Cumprod", [x], axis=axis, exclusive=exclusive, reverse=reverse)


@op
def logsumexp(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """log(sum(exp(x))) over `axis`, without overflow."""
    x = as_float_tensor(x)
    peak = max(stop_gradient(x), axis, keep_dims=True)
    peak = run("Select", [run("IsFinite", [peak]), peak, 0.0])
    total = sum(run("Exp", [x - peak]), axis, keep_dims)
    return run("Log", [total]) + peak.reshape(total.shape)


@op
def moments(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> tuple[Tensor, Tensor]:
    """The mean and the variance over `axis`. The variance divides by n, not n - 1."""
    x = as_float_tensor(x)
    centre = mean(x, axis, keep_dims=True)
    variance = mean(run("SquaredDifference", [x, centre]), axis, keep_dims)
    return centre.reshape(variance.shape), variance


@op
def norm(
    x: TensorLike, ord: float | str = "euclidean", axis: Axes = None, keep_dims: bool = False
) -> Tensor:
    """A vector norm over one axis or the whole tensor, or a matrix norm over a pair of axes.

    `ord` is "euclidean", "fro", 1, inf or -inf; for vectors also any other positive number.
    For matrices, 1 is the largest sum over a column and inf the largest over a row.
    The Euclidean norm neither overflows nor underflows on the way, and its gradient at 0 is 0.
    """
    x = as_float_tensor(x)
    axes = as_axes(axis, x.ndim)
    is_matrix = axis is not None and len(axes) == 2
    if axis is not None and len(axes) not in (1, 2):
        raise ArgumentError(f"axis must be None, one axis or a pair of axes, got {axis}")
    if ord in ("euclidean", "fro"):
        result = _power_norm(x, 2, axes)
    elif is_matrix and ord in (1, math.inf, -math.inf):
        rows, columns = as_ints(axis, "axis")
        sums = sum(abs(x), rows if ord == 1 else columns, keep_dims=True)
        result = min(sums, axes) if ord == -math.inf else max(sums, axes)
    elif ord in (1, math.inf, -math.inf):
        result = (sum if ord == 1 else max if ord == math.inf else min)(abs(x), axes)
    elif not is_matrix and not isinstance(ord, str) and as_float(ord, "ord") > 0:
        result = _power_norm(x, ord, axes)
    else:
        kind = "matrix" if is_matrix else "vector"
        raise ArgumentError(f"ord {ord!r} is not supported for a {kind} norm")
    return result.reshape(reduced_shape(x.shape, axes, keep_dims))


def _power_norm(x: Tensor, power: float, axes: tuple[int, ...]) -> Tensor:
    """Works in units of the largest magnitude, which keeps the powers within range."""
    largest = max(abs(stop_gradient(x)), axes, keep_dims=True)
    is_zero = largest <= 0
    unit = run("Select", [is_zero | ~run("IsFinite", [largest]), 1.0, largest])
    scaled = x / unit
    powers = run("Square", [scaled]) if power == 2 else abs(scaled) ** power
    # The root has no slope at 0, so it is never taken there.
    total = run("Select", [is_zero, 1.0, sum(powers, axes, keep_dims=True)])
    root = run("Sqrt", [total]) if power == 2 else total ** (1 / power)
    return run("Select", [is_zero, 0.0, root * unit])
