"""Ops that measure, reshape, slice, pad and join. Most work alike on tensors and on arrays."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import Array
from ....common.errors import ArgumentError
from ....common.shapes import as_axes, as_axis, as_shape, broadcast_shapes, ceil_div, infer_shape
from ....common.symbols import is_symbol, largest
from ....engine import Tensor, backend, tensor
from ....ops.gathering import padded_with_copies
from ...runtime import HOST_SIZE, Value, is_small, needs_64_bits, scalar
from ...runtime.needs import Ints
from ...runtime.sizes import array_of
from ..nodes import OnnxNode
from .registry import EVERY, define, operation
from .windows import channels_first, channels_last

define({"Identity": lambda x: [x]}, containers=True)
define({"Size": lambda x: array_of([x.size], np.int64, ())})


@operation("Shape")
def shape_of(x: Value, *, start: int = 0, end: int | None = None) -> Any:
    return array_of(x.shape[start:end], np.int64)


@operation("Reshape")
def reshape(x: Value, shape: Ints, *, allowzero: int = 0) -> Any:
    sizes = list(shape)
    if not allowzero:  # 0 keeps the size that the axis has
        sizes = [size or x.shape[as_axis(i, x.ndim)] for i, size in enumerate(sizes)]
    return x.reshape(infer_shape(sizes, x.shape))


@operation("Flatten")
def flatten(x: Value, *, axis: int = 1) -> Any:
    place = axis if axis == x.ndim else as_axis(axis, x.ndim)
    return x.reshape(math.prod(x.shape[:place]), math.prod(x.shape[place:]))


@operation("Squeeze")
def squeeze(x: Value, axes: Ints | None = None) -> Any:
    places = as_axes(axes or [i for i, size in enumerate(x.shape) if size == 1], x.ndim)
    if any(x.shape[place] != 1 for place in places):
        raise ArgumentError(f"cannot squeeze the axes {places} of shape {x.shape}")
    return x.reshape(tuple(size for place, size in enumerate(x.shape) if place not in places))


@operation("Unsqueeze")
def unsqueeze(x: Value, axes: Ints) -> Any:
    shape = list(x.shape)
    for place in as_axes(axes, x.ndim + len(axes)):
        shape.insert(place, 1)
    return x.reshape(as_shape(shape))


@operation("Transpose", moves=(0,))
def transpose(x: Value, *, perm: Sequence[int] | None = None) -> Any:
    order = range(x.ndim)[::-1] if perm is None else perm
    if sorted(order) != list(range(x.ndim)):
        raise ArgumentError(f"perm {perm} does not order the axes of shape {x.shape}")
    return x.transpose(order) if is_small(x) else ops.transpose(x, order)


@operation("Expand", moves=(0,))
def expand(x: Value, shape: Ints) -> Any:
    sizes = broadcast_shapes(x.shape, as_shape(shape))
    stays = isinstance(x, np.ndarray) and is_small_shape(sizes)
    return np.broadcast_to(x, sizes) if stays else ops.broadcast_to(x, sizes)


@operation("Tile", moves=(0,))
def tile(x: Value, repeats: Ints) -> Any:
    counts = as_shape(repeats, "repeats")
    stays = isinstance(x, np.ndarray) and is_small_shape((*x.shape, *counts))
    return np.tile(x, counts) if stays and len(counts) == x.ndim else ops.tile(x, counts)


def is_small_shape(shape: Sequence[int]) -> bool:
    """Whether a result stays on the host. An empty one may still have axes too long for NumPy."""
    return not any(map(is_symbol, shape)) and math.prod(size or 1 for size in shape) <= HOST_SIZE


def _without_stray_empties(values: Sequence[Any], axis: int) -> list[Any]:
    """An empty cache is often given with other sizes than what it is joined to."""
    filled = [value for value in values if value.size]
    strays = [value for value in values if not value.size]
    add_nothing = all(value.ndim == 1 or 0 in value.shape[axis:][:1] for value in strays)
    return filled if filled and add_nothing else list(values)


def _concat_on_host(*values: Array, axis: int) -> Array:
    return np.concatenate(_without_stray_empties(values, axis), axis)


@operation("Concat", on_host=_concat_on_host)
def concat(first: Value, *rest: Value, axis: int) -> Any:
    return ops.concat(_without_stray_empties([first, *rest], axis), axis)


def along(x: Value, axis: int, index: Any) -> Any:
    """Index one axis. A large array goes to the GPU, and a small one stays an array."""
    source = x if isinstance(x, Tensor) or is_small(x) or needs_64_bits(x) else tensor(x)
    return source[(*[slice(None)] * axis, index, ...)]


def pieces(x: Value, sizes: Sequence[int], axis: int) -> list[Any]:
    if min(sizes, default=0) < 0 or sum(sizes) != x.shape[axis]:
        raise ArgumentError(f"cannot split axis {axis} of shape {x.shape} into {list(sizes)}")
    if isinstance(x, Tensor) and sizes:
        return list(ops.split(x, list(sizes), axis))
    ends = itertools.accumulate(sizes, initial=0)
    return [along(x, axis, slice(*pair)) for pair in itertools.pairwise(ends)]


@operation("Split")
def split(
    x: Value, split: Ints | None = None, *, axis: int = 0, num_outputs: int = 0, node: OnnxNode
) -> list[Any]:
    place, count = as_axis(axis, x.ndim), len(node.outputs)
    if num_outputs not in (0, count):
        raise ArgumentError(f"num_outputs is {num_outputs}, and there are {count} outputs")
    if split:
        if len(split) != count:
            raise ArgumentError(f"split has {len(split)} sizes, and there are {count} outputs")
        return pieces(x, split, place)
    extent, size = x.shape[place], ceil_div(x.shape[place], count)
    return pieces(x, [max(min(size, extent - i * size), 0) for i in range(count)], place)


@operation("Slice")
def slice_axes(
    x: Value, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None
) -> Any:
    places = range(len(starts)) if axes is None else axes
    strides = (1,) * len(starts) if steps is None else steps
    if not len(starts) == len(ends) == len(places) == len(strides) or 0 in strides:
        raise ArgumentError(f"cannot slice from {starts} to {ends} by {strides} on axes {places}")
    as_axes(places, x.ndim)  # refuses an axis that is named twice
    index: list[Any] = [slice(None)] * x.ndim
    for axis, start, end, step in zip(places, starts, ends, strides, strict=True):
        place = as_axis(axis, x.ndim)
        index[place] = _clamped(start, end, step, x.shape[place])
    return (tensor(x) if any(map(is_symbol, (*starts, *ends))) else x)[(*index, ...)]


def _clamped(start: int, end: int, step: int, extent: int) -> slice:
    """Python's rule, but a backward slice that starts before the axis still takes its first."""
    return slice(largest(start, -extent) if step < 0 else start, end, step)


@operation(
    "Pad", choices={"mode": ("constant", "reflect", "edge", "wrap")}, moves=(0, 2), fixed=EVERY[1:]
)
def pad(
    x: Value, pads: Ints, value: Any = None, axes: Ints | None = None, *, mode: str = "constant"
) -> Any:
    """A negative amount crops. As in PyTorch, reflections and edges are taken before that."""
    places = range(x.ndim) if axes is None else [as_axis(a, x.ndim) for a in axes]
    if len(pads) != 2 * len(places):
        raise ArgumentError(f"expected {2 * len(places)} pads for shape {x.shape}, got {pads}")
    pairs = [(0, 0)] * x.ndim
    for place, before, after in zip(places, pads, pads[len(places) :], strict=False):
        if x.shape[place] + before + after < 0:
            raise ArgumentError(f"the pads {pads} crop more than there is of shape {x.shape}")
        pairs[place] = (before, after)
    added = [(max(before, 0), max(after, 0)) for before, after in pairs]
    if not any(map(any, added)):
        return _cropped(x, pairs)
    if mode == "wrap":
        return _pad_from_itself(_cropped(x, pairs), added, mode)
    padded = _pad_with(x, added, value) if mode == "constant" else _pad_from_itself(x, added, mode)
    return _cropped(padded, pairs)


def _cropped(x: Value, pairs: Sequence[tuple[int, int]]) -> Any:
    for place, (before, after) in enumerate(pairs):
        if min(before, after) < 0:
            x = along(x, place, slice(max(-before, 0), max(x.shape[place] + min(after, 0), 0)))
    return x


def _pad_with(x: Value, pairs: Sequence[tuple[int, int]], value: Any) -> Any:
    if isinstance(value, Tensor) and value.size:  # it may depend on the inputs
        inside = ops.pad(ops.ones(x.shape, "bool"), pairs)
        return ops.where(inside, ops.pad(x, pairs), value.reshape(()))
    fill = scalar(np.asarray(value)) if np.size(value) and value is not None else 0
    shape = [size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)]
    if isinstance(x, np.ndarray) and is_small_shape(shape):
        return np.pad(x, pairs, constant_values=fill)
    return ops.pad(x, pairs, fill)


def _pad_from_itself(x: Value, pairs: Sequence[tuple[int, int]], mode: Any) -> Any:
    axes = list(zip(x.shape, pairs, strict=True))
    if any(not size and any(pair) for size, pair in axes):
        raise ArgumentError(f"cannot pad an empty axis of shape {x.shape} in mode {mode}")
    if mode == "reflect" and all(max(pair) < max(size, 1) for size, pair in axes):
        if x.ndim < 3 or any(pairs[1]):
            return ops.mirror_pad(x, pairs, "reflect")
        # Probably images. With their channels last, the transposes around this op cancel.
        moved = [pairs[0], *pairs[2:], pairs[1]]
        return channels_first(ops.mirror_pad(channels_last(x), moved, "reflect"))
    backend().check_size(*[size + sum(pair) for size, pair in axes])
    for axis, pair in enumerate(pairs):
        if any(pair):
            x = padded_with_copies(x, axis, pair, mode)
    return x
