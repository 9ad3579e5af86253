"""Scatters, segment sums and bincounts."""

from __future__ import annotations

from collections.abc import Sequence

from ..common.dtypes import promote
from ..common.shapes import Shape, as_shape
from ..engine import Tensor, TensorLike, as_tensor, tensor
from .base import op, run
from .gathering import as_indices, indices_within, tensor_or_array

__all__ = [
    "bincount",
    "dense_bincount",
    "scatter_nd",
    "sparse_segment_mean",
    "sparse_segment_sum",
    "sparse_to_dense",
    "tensor_scatter_update",
    "unsorted_segment_sum",
]


def _widened_to(value: TensorLike, like: Tensor) -> Tensor:
    """Never narrows: the kernel reports a value that would not fit."""
    value = as_tensor(value)
    return tensor(value, promote(value.dtype, like.dtype) if value.size else like.dtype)


def _places(indices: TensorLike, shape: Shape) -> Tensor:
    """Checked coordinates in `shape`. A scalar or a vector addresses the first axis."""
    places = tensor_or_array(indices)
    return indices_within(places, shape if places.ndim > 1 or not shape else shape[0])


@op
def scatter_nd(indices: TensorLike, updates: TensorLike, shape: Sequence[int]) -> Tensor:
    """A tensor of zeros with `updates` added at `indices`.

    The last axis of `indices` holds coordinates along the first axes of `shape`; a vector of
    indices addresses the first axis. `updates` has one slice for each. An index out of range is an
    error, or is dropped if it is in a tensor.
    """
    return run("ScatterNd", [_places(indices, as_shape(shape)), updates], shape=shape)


@op
def tensor_scatter_update(tensor: TensorLike, indices: TensorLike, updates: TensorLike) -> Tensor:
    """A copy of `tensor` with the slices at `indices` replaced, addressed as in `scatter_nd`.

    Of several updates for one slice the last wins.
    """
    tensor = as_tensor(tensor)
    inputs = [tensor, _places(indices, tensor.shape), _widened_to(updates, tensor)]
    return run("TensorScatterUpdate", inputs)


@op
def sparse_to_dense(
    sparse_indices: TensorLike,
    sparse_values: TensorLike,
    output_shape: Sequence[int],
    default_value: TensorLike | None = None,
) -> Tensor:
    """A tensor of `default_value` (by default 0) with `sparse_values` at `sparse_indices`.

    The indices are [n, rank], or [n] or a scalar for a vector; the values are [n] or a scalar.
    Of several values for one place the last wins. Indices are checked as in `scatter_nd`.
    """
    values = as_tensor(sparse_values)
    default = _widened_to(False if default_value is None else default_value, values)
    places = _places(sparse_indices, as_shape(output_shape, "output_shape"))
    inputs = [places, _widened_to(values, default), default]
    return run("SparseToDense", inputs, output_shape=output_shape)


@op
def unsorted_segment_sum(x: TensorLike, segment_ids: TensorLike, num_segments: int) -> Tensor:
    """Row `i` of the result is the sum of the slices of `x` whose id is `i`.

    `segment_ids` has the shape of the first axes of `x`. An id that is negative, or
    `num_segments` or more, stands for no segment.
    """
    return run("UnsortedSegmentSum", [x, as_indices(segment_ids)], num_segments=num_segments)


def _counted(x: TensorLike) -> Tensor:
    return indices_within(x, 2**31, "value")


def _rows_and_ids(data: TensorLike, indices: TensorLike, segment_ids: TensorLike) -> list[Tensor]:
    data = as_tensor(data)
    rows = indices_within(indices, len(data)) if data.ndim else as_indices(indices)
    return [data, rows, as_indices(segment_ids)]


@op
def bincount(x: TensorLike, weights: TensorLike | None, size: int) -> Tensor:
    """How often each of 0 to `size` - 1 occurs in `x`, or the sum of its `weights`.

    Larger values are not counted. A negative one is an error, or is not counted if in a tensor.
    With None for `weights` the counts are int32; with an empty tensor they have its dtype.
    """
    return run("Bincount", [_counted(x), weights], size=size)


@op
def dense_bincount(
    x: TensorLike, weights: TensorLike | None, size: int, binary_output: bool = False
) -> Tensor:
    """`bincount` of a vector, or of each row of a matrix.

    With `binary_output`, a bin is 1 if its value occurs at all, whatever its weights.
    """
    return run("DenseBincount", [_counted(x), weights], size=size, binary_output=binary_output)


@op
def sparse_segment_sum(data: TensorLike, indices: TensorLike, segment_ids: TensorLike) -> Tensor:
    """Row `i` of the result is the sum of the rows `data[indices]` whose id is `i`.

    `indices` are checked as in `gather`. The ids need not be sorted, and a negative one stands for
    no segment. They are read back, because the highest sets the result's size: under `jit`, use
    `gather` and `unsorted_segment_sum`.
    """
    return run("SparseSegmentSum", _rows_and_ids(data, indices, segment_ids))


@op
def sparse_segment_mean(data: TensorLike, indices: TensorLike, segment_ids: TensorLike) -> Tensor:
    """Like `sparse_segment_sum`, but the mean: 0 for an empty segment, and truncated for int32."""
    return run("SparseSegmentMean", _rows_and_ids(data, indices, segment_ids))
