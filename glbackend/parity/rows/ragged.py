from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ..table import case, normal, row

_NESTED = [np.array([0, 1, 3, 3, 5]), np.array([0, 0, 2, 3, 6, 7])]
_ROW_IDS = [4, np.array([0, 1, 1, 3, 3]), np.array([1, 1, 2, 3, 3, 3, 4])]
_ENTRIES = np.array([[3, 1], [0, 4], [3, 0], [1, 2]])


def _nest(items: list[Any], nested_splits: list[Array]) -> list[Any]:
    for splits in reversed(nested_splits):
        items = [items[start:stop] for start, stop in pairwise(splits)]
    return items


def _unnest(rows: list[Any], depth: int) -> list[Array]:
    outputs = []
    for _ in range(depth):
        outputs.append(np.cumsum([0, *map(len, rows)]))
        rows = [item for items in rows for item in items]
    return [*outputs, np.array(rows)]


@row(
    "RaggedGather",
    case(_NESTED, normal(7, 3), np.array([3, 2, 1, 3]), output_ragged_rank=2),
    case(_NESTED, normal(7), np.array([[1, 0, 3], [2, 2, 1]]), output_ragged_rank=3),
    case(_NESTED, normal(7), 3, output_ragged_rank=1),
)
def gather(splits: list[Array], values: Array, indices: Array, output_ragged_rank: int) -> Any:
    rows = _nest(list(values), splits)

    def pick(index: Any) -> Any:
        return list(map(pick, index)) if isinstance(index, list) else rows[index]

    return _unnest(pick(indices.tolist()), output_ragged_rank)


@row(
    "RaggedRange",
    case(np.array([0, 5, 2**30]), np.array([7, 0, 2**30 + 4]), 3),
    case(0.5, np.array([2.0, -1.0, 0.5]), np.array([0.25, -0.5, 1.0])),
)
def ranges(starts: Array, limits: Array, deltas: Array) -> list[Array]:
    return _unnest([np.arange(*bounds) for bounds in np.broadcast(starts, limits, deltas)], 1)


@row(
    "RaggedTensorToTensor",
    case(
        np.array([3, 3, 2, 2]),
        normal(7, 2),
        normal(2),
        _NESTED,
        row_partition_types=["ROW_SPLITS"] * 2,
    ),
    case(
        np.array([5, 1, 4]),
        normal(7),
        1.5,
        _ROW_IDS,
        row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS", "VALUE_ROWIDS"],
    ),
)
def to_tensor(
    shape: Array, values: Array, default: Array, parts: list[Array], row_partition_types: list[str]
) -> Array:
    if row_partition_types[0] == "FIRST_DIM_SIZE":
        counts = [int(parts[0]), *map(len, parts[1:])]
        parts = [
            np.searchsorted(ids, np.arange(n + 1))
            for n, ids in zip(counts, parts[1:], strict=False)
        ]
    rows, result = _nest(list(values), parts), np.full(shape, default)
    for place in np.ndindex(*shape[: len(parts) + 1]):
        item: Any = rows
        for index in place:
            item = item[index] if item is not None and index < len(item) else None
        result[place] = default if item is None else item
    return result


@row("SparseFillEmptyRows", case(_ENTRIES, normal(4), np.array([6, 5]), -1.0))
def fill_empty_rows(indices: Array, values: Array, shape: Array, default: Array) -> list[Array]:
    members: list[Any] = [
        np.flatnonzero(indices[:, 0] == line).tolist() for line in range(shape[0])
    ]
    order = [(line, entry) for line, entries in enumerate(members) for entry in entries or [None]]
    return [
        np.array([(line, 0) if entry is None else indices[entry] for line, entry in order]),
        np.array([default if entry is None else values[entry] for _, entry in order]),
        np.array([not entries for entries in members]),
        np.array([order.index((line, entry)) for entry, line in enumerate(indices[:, 0])]),
    ]


@row("SparseReshape", case(_ENTRIES, np.array([6, 5]), np.array([2, -1, 3])))
def sparse_reshape(indices: Array, old: Array, new: Array) -> list[Array]:
    numbered = np.arange(old.prod()).reshape(old)
    reshaped = numbered.reshape(new)
    moved = [np.argwhere(reshaped == numbered[*index])[0] for index in indices]
    return [np.array(moved), np.array(reshaped.shape)]
