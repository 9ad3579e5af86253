"""Host kernels that rearrange a sparse tensor: its indices, values and dense shape."""

from __future__ import annotations

import math

import numpy as np

from ..common.dtypes import ANY, BOOL, INT32, Array, promote
from ..common.errors import ArgumentError, LimitError
from ..common.shapes import Shape, as_shape, check_rank, check_shape, infer_shape, strides_of
from ..engine import Backend, Tensor, register_kernel
from .ragged import check_indices


@register_kernel("SparseFillEmptyRows", dtypes=ANY, indices=("indices", "dense_shape"), host=True)
def sparse_fill_empty_rows(
    backend: Backend, indices: Tensor, values: Tensor, dense_shape: Tensor, default_value: Tensor
) -> list[Tensor]:
    places, shape = _read_sparse(indices, dense_shape)
    if not shape:
        raise ArgumentError("dense_shape must have at least one entry")
    check_shape(values.shape, "values", (len(places),))
    check_shape(default_value.shape, "default_value", ())
    check_indices(places[:, :1], "indices", shape[0])
    backend.check_size(shape[0], len(shape))
    dtype = promote(values.dtype, default_value.dtype)

    is_empty = np.bincount(places[:, 0], minlength=shape[0]) == 0
    added = np.zeros((is_empty.sum(), len(shape)), np.int64)
    added[:, 0] = np.flatnonzero(is_empty)
    all_places = np.concatenate([places, added])
    all_values = np.concatenate([values.numpy(), default_value.numpy().repeat(len(added))])
    order = np.argsort(all_places[:, 0], kind="stable")
    return [
        backend.upload(all_places[order], INT32),
        backend.upload(all_values[order], dtype),
        backend.upload(is_empty, BOOL),
        backend.upload(np.argsort(order)[: len(places)], INT32),
    ]


@register_kernel("SparseReshape", dtypes=(INT32,), host=True)
def sparse_reshape(
    backend: Backend, input_indices: Tensor, input_shape: Tensor, new_shape: Tensor
) -> list[Tensor]:
    places, old = _read_sparse(input_indices, input_shape)
    check_rank(new_shape.shape, "new_shape", 1)
    new = infer_shape(new_shape.numpy(), old)
    if max(math.prod(filter(None, s)) for s in (old, new)) >= 2**63:
        raise LimitError(f"the dense shapes {old} and {new} must have fewer than 2^63 elements")
    check_indices(places, "input_indices", old)
    flat = places @ np.array(strides_of(old), np.int64)
    moved = flat[:, None] // np.array(strides_of(new), np.int64) % np.array(new, np.int64)
    return [backend.upload(moved, INT32), backend.upload(new, INT32)]


def _read_sparse(indices: Tensor, dense_shape: Tensor) -> tuple[Array, Shape]:
    check_rank(indices.shape, "the indices", 2)
    check_shape(dense_shape.shape, "the dense shape", indices.shape[1:])
    return indices.numpy().astype(np.int64), as_shape(dense_shape.numpy(), "the dense shape")
