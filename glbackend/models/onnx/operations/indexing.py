"""Gathers and scatters. A negative index counts from the end, and one out of range is an error."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import BOOL, FLOAT32
from ....common.errors import ArgumentError
from ....common.shapes import Shape, as_axis, check_shape, strides_of
from ....compiler.capture import is_fixed
from ....engine import Tensor, tensor
from ....engine.checks import check
from ...runtime import Value, dtype_of, host, inspected, is_small, needs_64_bits
from ...runtime.ranges import ends_of, verify_indices
from ..nodes import OnnxNode
from .registry import operation
from .shapes import along

_COMBINE: dict[str, Callable[..., Any]] = {"mul": ops.mul, "max": ops.maximum, "min": ops.minimum}
_FEW_INDICES = 4096
_REDUCTIONS = {"reduction": ("none", "add", "mean", *_COMBINE)}


def from_front(indices: Value, extents: int | Sequence[int], node: OnnxNode) -> Any:
    """Check indices against the sizes of their axes, and make the negative ones positive."""
    if indices.dtype.kind not in "iu":
        raise ArgumentError(f"the indices of {node} must be integers, got {indices.dtype}")
    indices = _on_host_if_fixed(indices)
    verify_indices(indices, extents, str(node), wraps=True)
    sizes = ends_of(extents)
    if isinstance(indices, np.ndarray) and (isinstance(sizes, np.ndarray) or (indices >= 0).all()):
        return np.where(indices < 0, indices + sizes, indices) if (indices < 0).any() else indices
    return ops.where(indices < 0, indices + sizes, indices)


def _on_host_if_fixed(indices: Value) -> Value:
    """Checking them on the GPU would wait for it too, and compile shaders."""
    is_known = isinstance(indices, Tensor) and is_fixed(indices) and indices.size <= _FEW_INDICES
    return inspected(indices) if is_known else indices


def as_lengths(lengths: Value, batch: int, longest: int, node: OnnxNode) -> Tensor:
    """Check the lengths of a batch's sequences, and return them as a column."""
    check_shape(lengths.shape, "sequence_lens", (batch,))
    message = f"the lengths of {node} must be from 0 to {longest}, got "
    check((lengths < 0) | (lengths > longest), ArgumentError, message, lengths, "")
    return tensor(lengths).reshape(batch, 1)


def _take(x: Value, indices: Value, axis: int) -> Any:
    if isinstance(x, np.ndarray) and (needs_64_bits(x) or (is_small(x) and is_small(indices))):
        return np.asarray(x.take(host(indices), axis), x.dtype)
    return ops.gather(x, indices, axis)


@operation("Gather")
def gather(x: Value, indices: Value, *, axis: int = 0, node: OnnxNode) -> Any:
    place = as_axis(axis, x.ndim)
    checked = from_front(indices := _on_host_if_fixed(indices), x.shape[place], node)
    if isinstance(indices, np.ndarray) and indices.size == 1:  # a slice, which jit can fold away
        shape = (*x.shape[:place], *indices.shape, *x.shape[place + 1 :])
        return along(x, place, slice(indices.item(), indices.item() + 1 or None)).reshape(shape)
    return _take(x, checked, place)


def _flat_elements(shape: Shape, indices: Value, axis: int, node: OnnxNode) -> Any:
    """Where each index points in the flattened data, its other coordinates being its own."""
    place, strides = as_axis(axis, len(shape)), strides_of(shape)
    others = [other for other in range(len(shape)) if other != place]
    if indices.ndim != len(shape) or any(indices.shape[a] > shape[a] for a in others):
        raise ArgumentError(f"indices of shape {indices.shape} do not fit data of shape {shape}")
    count = np.arange if is_small(indices) else partial(ops.range, dtype="int32")
    offsets: Any = 0
    for other in (other for other in others if indices.shape[other] > 1):
        steps = count(indices.shape[other]) * strides[other]
        offsets = offsets + steps.reshape(-1, *[1] * (len(shape) - other - 1))
    return from_front(indices, shape[place], node) * strides[place] + offsets


@operation("GatherElements")
def gather_elements(x: Value, indices: Value, *, axis: int = 0, node: OnnxNode) -> Any:
    return _take(x.reshape(x.size), _flat_elements(x.shape, indices, axis, node), 0)


def _flat_rows(shape: Shape, indices: Value, node: OnnxNode) -> tuple[Any, int]:
    """The number of the row that each tuple of coordinates names, and the tuples' length."""
    if not indices.ndim or indices.shape[-1] > len(shape):
        raise ArgumentError(f"indices of shape {indices.shape} do not fit data of shape {shape}")
    extents = shape[: indices.shape[-1]]
    weighted = from_front(indices, extents, node) * ends_of(strides_of(extents))
    rows = np.asarray(weighted.sum(-1)) if is_small(weighted) else ops.sum(weighted, -1)
    return rows, len(extents)


@operation("GatherND", moves=(0,))
def gather_nd(x: Value, indices: Value, *, batch_dims: int = 0, node: OnnxNode) -> Any:
    if not 0 <= batch_dims < min(x.ndim, indices.ndim):
        raise ArgumentError(f"batch_dims {batch_dims} does not fit {x.shape} and {indices.shape}")
    batch, rest = x.shape[:batch_dims], x.shape[batch_dims:]
    rows, depth = _flat_rows(rest, indices, node)
    table = x.reshape(*batch, math.prod(rest[:depth]), *rest[depth:])
    return ops.gather(table, rows, batch_dims, batch_dims) if batch else _take(table, rows, 0)


@operation("ScatterElements Scatter", choices=_REDUCTIONS, grows=(0, 2), moves=(0, 2))
def scatter_elements(
    x: Value,
    indices: Value,
    updates: Value,
    *,
    axis: int = 0,
    reduction: str = "none",
    node: OnnxNode,
) -> Any:
    check_shape(updates.shape, "updates", indices.shape)
    places = _flat_elements(x.shape, indices, axis, node)
    return _scatter(x.reshape(x.size, 1), places, updates, reduction).reshape(x.shape)


@operation("ScatterND", choices=_REDUCTIONS, grows=(0, 2), moves=(0, 2))
def scatter_nd(
    x: Value, indices: Value, updates: Value, *, reduction: str = "none", node: OnnxNode
) -> Any:
    rows, depth = _flat_rows(x.shape, indices, node)
    check_shape(updates.shape, "updates", (*indices.shape[:-1], *x.shape[depth:]))
    table = x.reshape(math.prod(x.shape[:depth]), math.prod(x.shape[depth:]))
    return _scatter(table, rows, updates, reduction).reshape(x.shape)


def _scatter(table: Value, rows: Value, updates: Value, reduction: str) -> Any:
    """Combine `updates` with the rows of a matrix."""
    rows, updates = rows.reshape(rows.size), updates.reshape(rows.size, table.shape[1])
    if not updates.size:
        return table
    if reduction == "none":
        if all(map(is_small, (table, rows, updates))):
            result = host(table).copy()
            result[host(rows)] = updates
            return result
        return ops.tensor_scatter_update(table, rows, updates)
    if reduction in _COMBINE:
        combined = _fold_repeats(table, tensor(rows), tensor(updates), _COMBINE[reduction])
        return tensor(combined, dtype_of(table))
    total = ops.unsorted_segment_sum(updates, rows, table.shape[0]) + table
    if reduction == "add":
        return tensor(total, BOOL) if dtype_of(table) is BOOL else total
    counts = ops.unsorted_segment_sum(ops.ones((rows.size, 1), "int32"), rows, table.shape[0]) + 1
    return total / counts if dtype_of(table) is FLOAT32 else total // counts


def _fold_repeats(table: Value, rows: Tensor, updates: Tensor, combine: Callable[..., Any]) -> Any:
    """Sort the updates by row, and scan each run by doubling: its last then holds the whole."""
    order = ops.argsort(rows)
    rows, updates = ops.gather(rows, order), ops.gather(updates, order)
    for distance in (1 << power for power in range((rows.size - 1).bit_length())):
        is_same = (rows[distance:] == rows[:-distance]).reshape(-1, 1)
        later, earlier = updates[distance:], updates[:-distance]
        merged = ops.where(is_same, combine(later, earlier), later)
        updates = ops.concat([updates[:distance], tensor(merged, updates.dtype)])
    is_last = rows != ops.pad(rows[1:], [(0, 1)], -1)
    results = tensor(combine(ops.gather(table, rows), updates), updates.dtype)
    return ops.tensor_scatter_update(table, ops.where(is_last, rows, -1), results)


@operation("TensorScatter", choices={"mode": ("linear", "circular")})
def write_cache(
    cache: Value,
    update: Value,
    starts: Value | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
    node: OnnxNode,
) -> Any:
    """Write `update` into `cache` along `axis`, at a place of its own for each batch item."""
    place = as_axis(axis, cache.ndim)
    if not place or update.ndim != cache.ndim:
        raise ArgumentError(f"cannot write {update.shape} into {cache.shape} along axis {axis}")
    places = ops.range(update.shape[place], dtype="int32")
    if starts is not None:
        places = places + starts.reshape(starts.size, *[1] * place)
    if mode == "circular":
        places = places % cache.shape[place]
    places = ops.broadcast_to(places, update.shape[: place + 1])
    outer, inner = cache.shape[: place + 1], cache.shape[place + 1 :]
    check_shape(update.shape, "update", (*outer[:-1], update.shape[place], *inner))
    rows = _flat_elements(outer, places, place, node)
    table = cache.reshape(math.prod(outer), math.prod(inner))
    return _scatter(table, rows, update, "none").reshape(cache.shape)


@operation("ReverseSequence", moves=(0,))
def reverse_sequence(
    x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0, node: OnnxNode
) -> Any:
    if {batch_axis, time_axis} != {0, 1} or x.ndim < 2:
        raise ArgumentError(f"batch and time must be the first two axes of shape {x.shape}")
    ends = as_lengths(lengths, x.shape[batch_axis], x.shape[time_axis], node)
    order = [batch_axis, time_axis, *range(2, x.ndim)]
    times = ops.range(x.shape[time_axis], dtype="int32")
    sources = ops.where(times < ends, ends - 1 - times, times)
    return ops.transpose(ops.gather(ops.transpose(x, order), sources, 1, 1), order)
