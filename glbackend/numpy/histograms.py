"""Functions that count values into bins."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import ops
from ..common.dtypes import INT32
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import as_int, check_rank, check_shape
from ..engine import Tensor, TensorLike, as_tensor, tensor
from ..engine.watching import is_traced
from ..ops.gathering import as_indices
from .axes import ravel
from .base import holds_tensor, inexact, on_host, promoted, public, real_only
from .creation import linspace
from .inspection import ndim
from .sequences import diff

__all__ = ["bincount", "digitize", "histogram", "histogram2d", "histogram_bin_edges"]


@public
def bincount(
    x: TensorLike,
    /,
    weights: TensorLike | None = None,
    minlength: int = 0,
    *,
    length: int | None = None,
) -> Tensor:
    """Under `jit` it needs JAX's `length`; values that have no bin are then dropped."""
    if not (x := as_indices(x)).dtype.is_integer:
        raise DTypeError(f"x must hold integers, got {x.dtype}")
    x = tensor(x, INT32)
    check_rank(x.shape, "x", 1)
    if length is None:
        ends = ops.stack([ops.min(x), ops.max(x)]) if x.size else (0, -1)
        lowest, highest = on_host(ends, "the largest value", "pass length= to bincount")
        if lowest < 0:
            raise ArgumentError(f"x must not hold negative values, got {lowest}")
        length = max(int(highest) + 1, as_int(minlength, "minlength", minimum=0))
    if weights is not None:
        check_shape((weights := inexact(weights)).shape, "weights", x.shape)
    return ops.bincount(x, weights, length)


@public
def digitize(x: TensorLike, bins: TensorLike, right: bool = False) -> Tensor:
    x, edges = promoted(x, bins)
    check_rank(edges.shape, "bins", 1)
    side = "left" if right else "right"
    if not holds_tensor(bins):
        steps = np.diff(np.asarray(bins, np.float64))
        if np.any(steps < 0) and np.any(steps > 0):
            raise ArgumentError("bins must only rise or only fall")
    rising = ops.search_sorted(edges, x, side)
    if edges.size < 2:
        return rising
    falling = edges.size - ops.search_sorted(edges[::-1], x, side)
    return ops.where(edges[0] <= edges[-1], rising, falling)


@public
def histogram_bin_edges(a: TensorLike, bins: Any = 10, range: Any = None) -> Tensor:
    """`bins` is a count or the edges. NumPy's named rules, such as "auto", are not supported."""
    if isinstance(bins, str):
        raise ArgumentError(f"bins must be a count or the edges, not the rule {bins!r}")
    if ndim(bins):
        if not holds_tensor(bins) and np.any(np.diff(np.asarray(bins, np.float64)) < 0):
            raise ArgumentError("bins must rise")
        check_rank((given := as_tensor(bins)).shape, "bins", 1)
        return given
    count = as_int(on_host(bins, "bins")[()], "bins", minimum=1)
    if range is None:
        x = real_only(inexact(a))
        range = (ops.min(x), ops.max(x)) if x.size else (0, 1)
        if x.size and not is_traced(x):  # on the host, a NaN or an infinity is noticed below
            range = ops.stack(range).tolist()
    low, high = range
    if holds_tensor(range):
        margin = ops.where(low == high, 0.5, 0.0)
    elif -np.inf < low <= high < np.inf:
        margin = 0.5 * (low == high)
    else:
        raise ArgumentError(f"the range must be finite and rise, got {range}")
    edges: Tensor = linspace(low - margin, high + margin, count + 1)
    return edges


def _bin_of(x: Tensor, edges: Tensor) -> Tensor:
    """The last bin includes its upper edge. A value that is in no bin gives -1."""
    index = ops.search_sorted(edges, x, "right") - 1 - (x == edges[-1])
    return ops.where(index < edges.size - 1, index, -1)


def _counts(bins: Tensor, weights: TensorLike | None, size: int) -> Tensor:
    if weights is not None:
        check_shape((weights := promoted(weights, least=INT32)[0]).shape, "weights", bins.shape)
    return ops.bincount(bins, weights, size)


@public
def histogram(
    a: TensorLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: TensorLike | None = None,
) -> tuple[Tensor, Tensor]:
    x = as_tensor(a)
    edges = histogram_bin_edges(x, bins, range)
    counts = _counts(_bin_of(x, edges), weights, edges.size - 1)
    return counts / diff(edges) / ops.sum(counts) if density else counts, edges


@public
def histogram2d(
    x: TensorLike,
    y: TensorLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: TensorLike | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    x, y = ravel(x), ravel(y)
    check_shape(y.shape, "y", x.shape)
    is_pair = (isinstance(bins, (list, tuple)) or ndim(bins)) and len(bins) == 2
    x_bins, y_bins = bins if is_pair else (bins, bins)
    x_range, y_range = (None, None) if range is None else range
    x_edges = histogram_bin_edges(x, x_bins, x_range)
    y_edges = histogram_bin_edges(y, y_bins, y_range)
    rows, columns = x_edges.size - 1, y_edges.size - 1
    row, column = _bin_of(x, x_edges), _bin_of(y, y_edges)
    cells = ops.where((row < 0) | (column < 0), -1, row * columns + column)
    counts = inexact(_counts(cells, weights, rows * columns)).reshape(rows, columns)
    if density:
        counts = counts / diff(x_edges)[:, None] / diff(y_edges) / ops.sum(counts)
    return counts, x_edges, y_edges
