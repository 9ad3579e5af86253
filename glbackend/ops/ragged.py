"""Ops on the layout of ragged and sparse tensors. They run on the host.

A ragged tensor is flat values and row splits: row i is `values[splits[i]:splits[i + 1]]`.
A sparse tensor is indices of [count, rank], values of [count] and a dense shape.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..engine import Tensor, TensorLike
from .base import op, run, run_many

__all__ = [
    "ragged_gather",
    "ragged_range",
    "ragged_tensor_to_tensor",
    "sparse_fill_empty_rows",
    "sparse_reshape",
]


@op
def ragged_gather(
    params_nested_splits: Sequence[TensorLike],
    params_dense_values: TensorLike,
    indices: TensorLike,
    output_ragged_rank: int | None = None,
) -> tuple[list[Tensor], Tensor]:
    """Pick outermost rows of a ragged tensor, giving (nested row splits, values).

    `output_ragged_rank` follows from the inputs, and is only checked. An index out of range is
    an error.
    """
    inputs = [params_nested_splits, params_dense_values, indices]
    *splits, values = run_many("RaggedGather", inputs, output_ragged_rank=output_ragged_rank)
    return splits, values


@op
def ragged_range(
    starts: TensorLike, limits: TensorLike, deltas: TensorLike = 1
) -> tuple[Tensor, ...]:
    """One range a row, as (row splits, values). Each argument is a scalar or a vector."""
    return run_many("RaggedRange", [starts, limits, deltas])


@op
def ragged_tensor_to_tensor(
    shape: TensorLike,
    values: TensorLike,
    default_value: TensorLike,
    row_partition_tensors: Sequence[TensorLike],
    row_partition_types: Sequence[str],
) -> Tensor:
    """Cut or pad a ragged tensor to `shape`. -1, for an entry or for all, means as large as needed.

    Each partition, outermost first, is "ROW_SPLITS" or "VALUE_ROWIDS" (the row of each item).
    A scalar "FIRST_DIM_SIZE" may go before them, and must if row ids come first.
    """
    inputs = [shape, values, default_value, row_partition_tensors]
    return run("RaggedTensorToTensor", inputs, row_partition_types=row_partition_types)


@op
def sparse_fill_empty_rows(
    indices: TensorLike, values: TensorLike, dense_shape: TensorLike, default_value: TensorLike
) -> tuple[Tensor, ...]:
    """Put `default_value` at the start of each empty row, and order the entries by row.

    Gives (indices, values, which rows were empty, where each given entry went).
    """
    return run_many("SparseFillEmptyRows", [indices, values, dense_shape, default_value])


@op
def sparse_reshape(
    input_indices: TensorLike, input_shape: TensorLike, new_shape: TensorLike
) -> tuple[Tensor, ...]:
    """(A sparse tensor's indices, its dense shape) after a reshape. One size may be -1."""
    return run_many("SparseReshape", [input_indices, input_shape, new_shape])
