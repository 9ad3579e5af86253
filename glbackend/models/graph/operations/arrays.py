"""Ops that measure, reshape, slice, join, gather and scatter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....common.errors import ArgumentError
from ....common.shapes import as_axes, as_axis, broadcast_shapes, fits_declared, infer_shape
from ...runtime import Value, host, int32, integer, integers, kernel, scalar
from ...runtime.needs import Int, Ints
from ...runtime.ranges import verify_indices
from ...runtime.sizes import array_of
from ..attributes import PartialShape
from .registry import define, operation


def _pairs(paddings: Value) -> list[list[int]]:
    pairs: list[list[int]] = host(paddings).reshape(-1, 2).tolist()
    return pairs


def _concat(values: Sequence[Value], axis: int) -> Any:
    # An empty constant may have been written with another rank than its neighbours'.
    rank = max(value.ndim for value in values)
    kept = [value for value in values if value.size or value.ndim == rank]
    return kernel("Concat", *kept, axis=axis)


define(
    {
        "Shape": lambda x: array_of(x.shape, np.int32),
        "ShapeN": lambda *values: [array_of(x.shape, np.int32) for x in values],
        "Rank": lambda x: int32(x.ndim),
        "Size": lambda x: array_of([x.size], np.int32, ()),
        "BroadcastArgs": lambda a, b: int32(broadcast_shapes(a, b)),
        "Reshape": lambda x, shape: x.reshape(infer_shape(shape, x.shape)),
        "Transpose": lambda x, perm: kernel("Transpose", x, perm=perm),
        "BroadcastTo": lambda x, shape: kernel("BroadcastTo", x, shape=shape),
        "Tile": lambda x, multiples: kernel("Tile", x, reps=multiples),
        "Concat": lambda axis, first, *rest: _concat([first, *rest], axis),
        "Pack": lambda first, *rest, axis=0: kernel("Pack", first, *rest, axis=axis),
        "Unpack": lambda x, *, axis=0: kernel("Unpack", x, axis=axis),
        "Split": lambda axis, x, *, num_split=1: kernel(
            "SplitV", x, num_or_size_splits=num_split, axis=axis
        ),
        "SplitV": lambda x, sizes, axis: kernel(
            "SplitV", x, num_or_size_splits=list(sizes), axis=axis
        ),
        "Slice": lambda x, begin, size: kernel("Slice", x, begin=begin, size=size),
        "Reverse": lambda x, flags: _reverse(x, flags.nonzero()[0].tolist()),
        "ReverseV2": lambda x, axes: _reverse(x, axes),
        "Pad": lambda x, paddings, *, constant_value=0: kernel(
            "PadV2", x, paddings=paddings, constant_value=constant_value
        ),
        "PadV2": lambda x, paddings, value: kernel(
            "PadV2", x, paddings=paddings, constant_value=value
        ),
        "MirrorPad": lambda x, paddings, *, mode: kernel(
            "MirrorPad", x, paddings=paddings, mode=mode.lower()
        ),
        "SpaceToBatchND": lambda x, block, paddings: kernel(
            "SpaceToBatchND", x, block_shape=block, paddings=paddings
        ),
        "BatchToSpaceND": lambda x, block, crops: kernel(
            "BatchToSpaceND", x, block_shape=block, crops=crops
        ),
        "DepthToSpace": lambda x, *, block_size, data_format="NHWC": kernel(
            "DepthToSpace", x, block_size=block_size, data_format=data_format.upper()
        ),
    },
    takes={
        **dict.fromkeys(["a", "b", "axes", "begin", "block", "multiples"], integers),
        **dict.fromkeys(["perm", "shape", "size", "sizes"], integers),
        **dict.fromkeys(["crops", "paddings"], _pairs),
        "axis": integer,
        "flags": host,
        "value": scalar,
    },
)
define(
    {"ConcatV2": lambda first, *rest: _concat([first, *rest[:-1]], rest[-1])}, takes={-1: integer}
)


def _reverse(x: Value, axes: Sequence[int]) -> Any:
    return kernel("Reverse", x, dims=axes) if axes else x


@operation("Gather GatherV2")
def gather(x: Value, indices: Value, axis: Int = 0, *, batch_dims: int = 0, node_name: str) -> Any:
    place = as_axis(axis, x.ndim)
    verify_indices(indices, x.shape[place], node_name)
    return kernel("GatherV2", x, indices, axis=place, batch_dims=batch_dims)


def _verify_coordinates(indices: Value, shape: Sequence[int], node_name: str) -> None:
    """The last axis holds coordinates. If it has too many, the kernel says so."""
    if (depth := indices.shape[-1] if indices.ndim else 1) <= len(shape):
        verify_indices(indices, shape[:depth], node_name)


@operation("GatherNd")
def gather_nd(x: Value, indices: Value, *, node_name: str) -> Any:
    _verify_coordinates(indices, x.shape, node_name)
    return kernel("GatherNd", x, indices)


@operation("ScatterNd")
def scatter_nd(indices: Value, updates: Value, shape: Ints, *, node_name: str) -> Any:
    rows = indices.reshape(indices.size, 1) if indices.ndim < 2 else indices
    _verify_coordinates(rows, shape, node_name)
    return kernel("ScatterNd", indices, updates, shape=shape)


@operation("TensorScatterUpdate")
def scatter_update(x: Value, indices: Value, updates: Value, *, node_name: str) -> Any:
    rows = indices.reshape(indices.size, 1) if indices.ndim < 2 else indices
    _verify_coordinates(rows, x.shape, node_name)
    return kernel("TensorScatterUpdate", x, indices, updates)


@operation("ExpandDims")
def expand_dims(x: Value, axis: Int) -> Any:
    place = as_axis(axis, x.ndim + 1)
    return x.reshape((*x.shape[:place], 1, *x.shape[place:]))


@operation("Squeeze")
def squeeze(x: Value, *, squeeze_dims: Sequence[int] = (), axis: Sequence[int] = ()) -> Any:
    ones = [place for place, size in enumerate(x.shape) if size == 1]
    axes = as_axes(axis or squeeze_dims or ones, x.ndim)
    if math.prod(x.shape[place] for place in axes) != 1:
        raise ArgumentError(f"cannot squeeze the axes {axes} of shape {x.shape}")
    return x.reshape(tuple(size for place, size in enumerate(x.shape) if place not in axes))


@operation("EnsureShape")
def ensure_shape(x: Value, sizes: Ints | None = None, *, shape: PartialShape = None) -> Any:
    if sizes is not None:
        shape = tuple(None if size < 0 else size for size in sizes)
    if not fits_declared(x.shape, shape):
        raise ArgumentError(f"expected shape {shape}, got {x.shape}")
    return x


@operation("StridedSlice")
def strided_slice(
    x: Value,
    begin: Ints,
    end: Ints,
    strides: Ints,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Any:
    """The masks spell out a NumPy index, which arrays and tensors both take."""
    index: list[Any] = []
    bounds = zip(begin, end, strides, strict=True)
    for place, (start, stop, step) in enumerate(bounds):
        bit = 1 << place
        if ellipsis_mask & bit:
            index.append(...)
        elif new_axis_mask & bit:
            index.append(None)
        elif shrink_axis_mask & bit:
            index.append(start)
        else:
            index.append(
                slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step)
            )
    # With an ellipsis, NumPy gives an array even where one element is left.
    return x[tuple(index) if ... in index else (*index, ...)]
