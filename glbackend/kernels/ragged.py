"""Ragged tensors: flat values, and row splits that say where each row starts. On the host."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..common.dtypes import ANY, INT32, NUMBER, Array, promote
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_choice, as_int, as_ints, broadcasts_to, check_rank
from ..engine import Backend, Tensor, register_kernel

_PARTITION_TYPES = ("ROW_SPLITS", "VALUE_ROWIDS")


def read_splits(splits: Tensor, name: str, total: int) -> Array:
    """Read back row splits that share out `total` items."""
    check_rank(splits.shape, name, 1)
    values = splits.numpy().astype(np.int64)
    if not len(values) or values[0] or values[-1] != total or (np.diff(values) < 0).any():
        raise ArgumentError(f"{name} must rise from 0 to {total}, got {values}")
    return values


def splits_of(lengths: Array | Sequence[int]) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def rows_and_columns(lengths: Array) -> tuple[Array, Array]:
    """For each item of rows with these lengths: its row, and its place in that row."""
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) - splits_of(lengths)[rows]


def check_indices(indices: Array, name: str, extents: int | Shape) -> None:
    if (outside := (indices < 0) | (indices >= np.array(extents, np.int64))).any():
        place = np.argwhere(outside)[0].tolist()
        raise ArgumentError(f"{name}{place} is {indices[*place]}, out of range for {extents}")


@register_kernel(
    "RaggedGather",
    lists=("params_nested_splits",),
    dtypes=ANY,
    indices=("params_nested_splits", "indices"),
    host=True,
)
def ragged_gather(
    backend: Backend,
    params_nested_splits: list[Tensor],
    params_dense_values: Tensor,
    indices: Tensor,
    *,
    output_ragged_rank: int | None = None,
) -> list[Tensor]:
    nested, values = params_nested_splits, params_dense_values
    if not isinstance(nested, list) or not nested or not values.ndim:
        raise ArgumentError("a ragged tensor needs a list of row splits, and values with an axis")
    rank = indices.ndim + len(nested) - 1
    if output_ragged_rank is not None and as_int(output_ragged_rank, "output_ragged_rank") != rank:
        raise ArgumentError(f"output_ragged_rank must be {rank}, got {output_ragged_rank}")
    totals = [*(splits.size - 1 for splits in nested[1:]), len(values)]
    levels = [
        read_splits(s, "params_nested_splits", n) for s, n in zip(nested, totals, strict=True)
    ]
    check_indices(picked := indices.numpy(), "indices", len(levels[0]) - 1)

    shape, picked = indices.shape, picked.ravel()
    outputs = [shape[i] * np.arange(math.prod(shape[:i]) + 1) for i in range(1, len(shape))]
    for splits in levels:
        lengths = np.diff(splits)[picked]
        backend.check_size(lengths.sum())
        outputs.append(splits_of(lengths))
        rows, columns = rows_and_columns(lengths)
        picked = splits[picked][rows] + columns
    backend.check_size(len(picked), *values.shape[1:])
    kept = outputs if shape else outputs[1:]  # a scalar index takes the outer axis away
    gathered = backend.upload(values.numpy()[picked], values.dtype)
    return [*(backend.upload(splits, INT32) for splits in kept), gathered]


@register_kernel("RaggedRange", dtypes=NUMBER, host=True)
def ragged_range(backend: Backend, starts: Tensor, limits: Tensor, deltas: Tensor) -> list[Tensor]:
    inputs = (starts, limits, deltas)
    if len({item.shape for item in inputs} - {()}) > 1 or any(item.ndim > 1 for item in inputs):
        raise ArgumentError(
            "starts, limits and deltas must be scalars, or vectors of one length; got shapes "
            f"{starts.shape}, {limits.shape} and {deltas.shape}"
        )
    table = np.array(np.broadcast_arrays(*(item.numpy() for item in inputs)), np.float64)
    start, limit, delta = table.reshape(3, -1)
    if not np.isfinite(table).all() or not delta.all():
        raise ArgumentError("starts, limits and deltas must be finite, and no delta may be 0")
    lengths = np.maximum(np.ceil((limit - start) / delta), 0)
    backend.check_size(lengths.sum())
    rows, columns = rows_and_columns(lengths := lengths.astype(np.int64))
    dtype = promote(*(item.dtype for item in inputs))
    values = backend.upload(start[rows] + delta[rows] * columns, dtype)
    return [backend.upload(splits_of(lengths), INT32), values]


@register_kernel(
    "RaggedTensorToTensor",
    lists=("row_partition_tensors",),
    dtypes=ANY,
    indices=("shape", "row_partition_tensors"),
    host=True,
)
def ragged_tensor_to_tensor(
    backend: Backend,
    shape: Tensor,
    values: Tensor,
    default_value: Tensor,
    row_partition_tensors: list[Tensor],
    *,
    row_partition_types: Sequence[str],
) -> Tensor:
    if not values.ndim or not broadcasts_to(default_value.shape, values.shape[1:]):
        raise ArgumentError(
            f"default_value of shape {default_value.shape} does not broadcast to one entry of "
            f"values of shape {values.shape}"
        )
    dtype = promote(values.dtype, default_value.dtype)
    count, levels = _read_partitions(
        backend, row_partition_tensors, row_partition_types, len(values)
    )
    coordinates: list[Array] = []
    extents = [count]
    for rows in levels:
        columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
        coordinates = [*([outer[rows] for outer in coordinates] or [rows]), columns]
        extents.append(int(columns.max(initial=-1)) + 1)

    natural, outer_rank = (*extents, *values.shape[1:]), len(extents)
    given = as_ints(shape.numpy().tolist(), "shape", len(natural), minimum=-1)
    dense_shape = tuple(own if n == -1 else n for n, own in zip(given, natural, strict=True))
    if dense_shape[outer_rank:] != values.shape[1:]:
        raise ArgumentError(f"shape {given} does not end as values of shape {values.shape} do")
    backend.check_size(*dense_shape)
    dense = np.full(dense_shape, default_value.numpy(), dtype.numpy)
    places = np.stack(coordinates, axis=1)
    inside = (places < dense_shape[:outer_rank]).all(axis=1)
    dense[*places[inside].T] = values.numpy()[inside]
    return backend.upload(dense, dtype)


def _read_partitions(
    backend: Backend, tensors: list[Tensor], types: Sequence[str], total: int
) -> tuple[int, list[Array]]:
    """The number of outermost rows, and for each level the row that each of its items is in."""
    are_lists = isinstance(tensors, list) and isinstance(types, (list, tuple))
    if not are_lists or not types or len(types) != len(tensors):
        raise ArgumentError(f"row_partition_types {types} must name each of a list of tensors")
    has_size = types[0] == "FIRST_DIM_SIZE"
    if types[0] == "VALUE_ROWIDS" or len(types) == has_size:
        raise ArgumentError(
            f"row_partition_types must start with ROW_SPLITS, or with FIRST_DIM_SIZE and a "
            f"partition; got {types}"
        )
    first = tensors[0].item() if has_size else tensors[0].size - 1
    count = outermost = as_int(first, "the number of rows", minimum=0)
    parts = list(zip(types, tensors, strict=True))[has_size:]
    levels = []
    for depth, (kind, partition) in enumerate(parts):
        check_rank(partition.shape, "each row partition", 1)
        if as_choice(kind, "each of row_partition_types", _PARTITION_TYPES) == "ROW_SPLITS":
            items = total if depth == len(parts) - 1 else max([0, *partition.tolist()[-1:]])
            backend.check_size(items)
            rows, _ = rows_and_columns(np.diff(read_splits(partition, "row splits", items)))
        elif (np.diff(rows := partition.numpy().astype(np.int64)) < 0).any():
            raise ArgumentError(f"value row ids must be sorted, got {rows}")
        check_indices(rows, "row ids", count)
        levels.append(rows)
        count = len(rows)
    if count != total:
        raise ArgumentError(f"the row partitions cover {count} values, but there are {total}")
    return outermost, levels
