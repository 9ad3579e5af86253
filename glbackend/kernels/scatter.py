"""Scatters, segment sums and bincounts. An update whose index is out of range is dropped."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..common.dtypes import BOOL, INT32, NUMBER, NUMERIC, promote
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import Shape, as_int, as_shape, check_rank, check_shape
from ..engine import Backend, Tensor, forms, register_kernel, run_kernel
from ..engine.calls import Call
from .gathering import gather
from .primitives.elementwise import IDENTITY, TexelFunction, cast, elementwise, fill
from .primitives.scatter import scatter, slots_of

_MEAN = TexelFunction("opSegmentMean", "scatter/mean.glsl")


def _slots_for(backend: Backend, indices: Tensor, updates: Tensor, shape: Shape) -> Tensor:
    """The last axis of `indices` holds coordinates; a vector of indices has one each."""
    if not indices.ndim:
        raise ArgumentError("indices must have at least one axis, got a scalar")
    *batch, depth = indices.shape if indices.ndim > 1 else (*indices.shape, 1)
    if depth > len(shape):
        raise ArgumentError(f"indices of shape {indices.shape} name more axes than {shape} has")
    check_shape(updates.shape, "updates for these indices", (*batch, *shape[depth:]))
    return slots_of(backend, indices, math.prod(batch), shape[:depth])


def _check_same_dtype(name: str, value: Tensor, other_name: str, other: Tensor) -> None:
    if value.dtype is not other.dtype:
        raise DTypeError(f"{name} is {value.dtype}, but {other_name} is {other.dtype}")


@register_kernel("ScatterNd", dtypes=NUMERIC, indices=("indices",), form=forms.Coordinates("shape"))
def scatter_nd(
    backend: Backend, indices: Tensor, updates: Tensor, *, shape: Sequence[int]
) -> Tensor:
    shape = as_shape(shape)
    return scatter(backend, _slots_for(backend, indices, updates, shape), updates, shape)


@register_kernel(
    "TensorScatterUpdate", dtypes=NUMERIC, indices=("indices",), form=forms.Coordinates()
)
def tensor_scatter_update(
    backend: Backend, tensor: Tensor, indices: Tensor, updates: Tensor
) -> Tensor:
    _check_same_dtype("updates", updates, "tensor", tensor)
    slots = _slots_for(backend, indices, updates, tensor.shape)
    return scatter(backend, slots, updates, tensor.shape, base=tensor)


def _as_update(
    sparse_indices: Tensor, sparse_values: Tensor, default_value: Tensor, output_shape: Any
) -> Any:
    count, depth = (*sparse_indices.shape, 1, 1)[:2]
    base = run_kernel("BroadcastTo", [default_value], {"shape": output_shape})
    values = run_kernel("BroadcastTo", [sparse_values], {"shape": [count]})
    return run_kernel("TensorScatterUpdate", [base, sparse_indices.reshape(count, depth), values])


def _as_scatter(x: Tensor, segment_ids: Tensor, num_segments: int) -> Any:
    count, rest = segment_ids.size, x.shape[segment_ids.ndim :]
    updates = x.astype(promote(x.dtype, INT32)).reshape(count, *rest)
    shape = (num_segments, *rest)
    return run_kernel("ScatterNd", [segment_ids.reshape(count), updates], {"shape": shape})


def _as_dense_bincount(x: Tensor, size: int, weights: Tensor | None = None) -> Any:
    flat = [None if item is None else item.reshape(item.size) for item in (x, weights)]
    return run_kernel("DenseBincount", flat, {"size": size})


def _bincount_form(call: Call) -> forms.Form:
    return forms.LastAxes() if call.inputs["x"].ndim == 1 else forms.LeadingBatch()


@register_kernel("SparseToDense", indices=("sparse_indices",), form=forms.Composite(_as_update))
def sparse_to_dense(
    backend: Backend,
    sparse_indices: Tensor,
    sparse_values: Tensor,
    default_value: Tensor,
    *,
    output_shape: Sequence[int],
) -> Tensor:
    shape, dtype = as_shape(output_shape, "output_shape"), sparse_values.dtype
    check_rank(sparse_indices.shape, "sparse_indices", 0, 1, 2)
    check_rank(default_value.shape, "default_value", 0)
    _check_same_dtype("default_value", default_value, "sparse_values", sparse_values)
    count, depth = (*sparse_indices.shape, 1, 1)[:2]
    if depth != len(shape):
        raise ArgumentError(
            f"sparse_indices of shape {sparse_indices.shape} do not index output_shape {shape}"
        )
    if sparse_values.ndim:
        check_shape(sparse_values.shape, "sparse_values", (count,))
    else:
        sparse_values = elementwise(backend, IDENTITY, [sparse_values], dtype, shape=(count,))
    base = elementwise(backend, IDENTITY, [default_value], dtype, shape=shape)
    slots = slots_of(backend, sparse_indices, count, shape)
    return scatter(backend, slots, sparse_values, shape, base)


@register_kernel(
    "UnsortedSegmentSum",
    dtypes=NUMERIC,
    indices=("segment_ids",),
    form=forms.Composite(_as_scatter),
)
def unsorted_segment_sum(
    backend: Backend, x: Tensor, segment_ids: Tensor, *, num_segments: int
) -> Tensor:
    if x.shape[: segment_ids.ndim] != segment_ids.shape:
        raise ArgumentError(
            f"the shape of x, {x.shape}, must start with that of segment_ids, {segment_ids.shape}"
        )
    shape = (as_int(num_segments, "num_segments", minimum=0), *x.shape[segment_ids.ndim :])
    return scatter(backend, segment_ids, cast(backend, x, promote(x.dtype, INT32)), shape)


@register_kernel(
    "Bincount", dtypes=NUMBER, indices=("x",), form=forms.Composite(_as_dense_bincount)
)
def bincount(backend: Backend, x: Tensor, weights: Tensor | None = None, *, size: int) -> Tensor:
    if weights is not None and weights.size == x.size:
        weights = weights.read_as((x.size,))
    return dense_bincount(backend, x.read_as((x.size,)), weights, size=size)


@register_kernel("DenseBincount", dtypes=NUMBER, indices=("x",), form=_bincount_form)
def dense_bincount(
    backend: Backend,
    x: Tensor,
    weights: Tensor | None = None,
    *,
    size: int,
    binary_output: bool = False,
) -> Tensor:
    check_rank(x.shape, "x", 1, 2)
    shape = (*x.shape[:-1], as_int(size, "size", minimum=0))
    dtype = INT32 if weights is None else weights.dtype
    if weights is not None and weights.size:
        check_shape(weights.shape, "weights, unless empty,", x.shape)
    slots = slots_of(backend, x, x.size, shape[-1:], batches=math.prod(shape[:-1]))
    if weights is None or not weights.size or binary_output:
        weights = fill(backend, x.shape, 1, BOOL if binary_output else INT32)
    return cast(backend, scatter(backend, slots, weights, shape), dtype)


@register_kernel("SparseSegmentSum", dtypes=NUMBER, indices=("indices", "segment_ids"), host=True)
def sparse_segment_sum(
    backend: Backend, data: Tensor, indices: Tensor, segment_ids: Tensor
) -> Tensor:
    """Only the ids are read back, since the highest one sets the result's size."""
    if not data.ndim:
        raise ArgumentError("data must have at least one axis, got a scalar")
    check_rank(indices.shape, "indices", 1)
    check_shape(segment_ids.shape, "segment_ids", indices.shape)
    count = int(segment_ids.numpy().max(initial=-1)) + 1
    return scatter(backend, segment_ids, gather(backend, data, indices), (count, *data.shape[1:]))


@register_kernel("SparseSegmentMean", dtypes=NUMBER, indices=("indices", "segment_ids"), host=True)
def sparse_segment_mean(
    backend: Backend, data: Tensor, indices: Tensor, segment_ids: Tensor
) -> Tensor:
    totals = sparse_segment_sum(backend, data, indices, segment_ids)
    counts = bincount(backend, segment_ids, size=len(totals))
    counts = counts.read_as(counts.shape + (1,) * (totals.ndim - 1))
    return elementwise(backend, _MEAN, [totals, counts], totals.dtype)
