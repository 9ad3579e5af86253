from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..table import booleans, case, complexes, integers, normal, row, uniform

# Indices stray out of range on both sides. Jobs with over 512 updates are sorted.
_ONE_SLOT = np.ones(70_001, np.int32)


def _inside(indices: Array, updates: Array, shape: list[int]) -> tuple[tuple[Array, ...], Array]:
    """The coordinates that are in range, and their updates."""
    indices = indices if indices.ndim > 1 else indices.reshape(-1, 1)
    inside = np.all((indices >= 0) & (indices < shape[: indices.shape[-1]]), axis=-1)
    return tuple(indices[inside].T), updates[inside]


@row(
    "ScatterNd",
    case(integers(-1, 4, 5, 3, 2), normal(5, 3, 3), shape=[3, 3, 3]),
    case(integers(-1, 8, 601), normal(601, 4), shape=[7, 4]),
    case(integers(0, 3, 7, 1), complexes(7), shape=[3]).values_only(),
    case(integers(0, 5, 9), booleans(9), shape=[5]),
    case(_ONE_SLOT, uniform(0, 1, 70_001), shape=[3]).values_only(),
    second_order=True,
)
def scatter_nd(indices: Array, updates: Array, shape: list[int]) -> Array:
    result = np.zeros(shape, updates.dtype)
    np.add.at(result, *_inside(indices, updates, shape))
    return result


@row(
    "TensorScatterUpdate",
    case(normal(3, 3, 3), integers(-1, 4, 11, 2), normal(11, 3)),
    case(normal(301, 4), integers(-1, 302, 601, 1), normal(601, 4)),
    case(integers(0, 2**30, 3), _ONE_SLOT, integers(0, 2**30, 70_001)),
    second_order=True,
)
def tensor_scatter_update(tensor: Array, indices: Array, updates: Array) -> Array:
    result = tensor.copy()
    coordinates, values = _inside(indices, updates, list(tensor.shape))
    for *place, value in zip(*coordinates, values, strict=True):
        result[tuple(place)] = value
    return result


@row(
    "SparseToDense",
    case(integers(-1, 4, 11, 2), normal(11), normal(), output_shape=[3, 5]),
    case(integers(0, 7, 5), normal(), normal(), output_shape=[7]),
    case(_ONE_SLOT, integers(0, 2**30, 70_001), np.array(-7), output_shape=[3]),
    second_order=True,
)
def sparse_to_dense(
    sparse_indices: Array, sparse_values: Array, default_value: Array, output_shape: list[int]
) -> Array:
    values = np.broadcast_to(sparse_values, len(sparse_indices))
    return tensor_scatter_update(np.full(output_shape, default_value), sparse_indices, values)


@row(
    "UnsortedSegmentSum",
    case(normal(5, 3, 7), integers(-1, 6, 5, 3), num_segments=5),
    case(integers(0, 2**24, 701, 3), integers(-1, 12, 701), num_segments=11),
    case(normal(0, 3), integers(0, 1, 0), num_segments=2).values_only(),
    case(uniform(0, 1, 140_001), integers(0, 2, 140_001), num_segments=3).values_only(floor=0),
    second_order=True,
)
def unsorted_segment_sum(x: Array, segment_ids: Array, num_segments: int) -> Array:
    return scatter_nd(segment_ids[..., None], x, [num_segments, *x.shape[segment_ids.ndim :]])


@row(
    "Bincount",
    case(integers(-1, 8, 33), normal(33), size=7),
    case(_ONE_SLOT, normal(0), size=3).values_only(),
    second_order=True,
)
def bincount(x: Array, weights: Array, size: int) -> Array:
    x, weights = x.ravel(), weights.ravel()
    inside = (x >= 0) & (x < size)
    counts = np.bincount(x[inside], weights[inside] if weights.size else None, size)
    return counts.astype(weights.dtype)


@row(
    "DenseBincount",
    case(integers(-1, 8, 3, 11), normal(3, 11), size=7),
    case(integers(-1, 8, 3, 5), normal(3, 5), size=7, binary_output=True),
    case(integers(0, 2, 2, 140_001), integers(0, 9, 0), size=3),
    second_order=True,
)
def dense_bincount(x: Array, weights: Array, size: int, binary_output: bool = False) -> Array:
    if binary_output or not weights.size:
        weights = np.ones(x.shape, weights.dtype)
    counts = np.stack([bincount(*pair, size) for pair in zip(x, weights, strict=True)])
    return np.minimum(counts, 1) if binary_output else counts


_SPARSE_CASES = [
    case(normal(7, 3), np.array([6, 0, 0, 3, 2]), np.array([0, 0, 0, 3, 3])),
    case(integers(-99, 99, 5), integers(0, 5, 70_001), np.arange(70_001) // 70_000),
]


@row("SparseSegmentSum", *_SPARSE_CASES, second_order=True)
def sparse_segment_sum(data: Array, indices: Array, segment_ids: Array) -> Array:
    rows = np.concatenate([data, np.zeros((1, *data.shape[1:]), data.dtype)])
    picked = rows[np.minimum(indices, len(data))]  # an index past the last row reads 0
    return unsorted_segment_sum(picked, segment_ids, segment_ids.max() + 1)


@row("SparseSegmentMean", *_SPARSE_CASES, second_order=True)
def sparse_segment_mean(data: Array, indices: Array, segment_ids: Array) -> Array:
    counts = sparse_segment_sum(np.ones(data.shape), indices, segment_ids)
    means = sparse_segment_sum(data, indices, segment_ids) / np.maximum(counts, 1)
    return np.asarray(means, data.dtype)
