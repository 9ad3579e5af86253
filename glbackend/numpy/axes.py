"""Functions that change a tensor's shape, or the order of its axes or elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops
from ..common.errors import ArgumentError
from ..common.shapes import (
    Axes,
    as_axes,
    as_axis,
    as_choice,
    as_int,
    as_ints,
    as_shape,
    broadcast_shapes,
    ceil_div,
)
from ..engine import Tensor, TensorLike, as_tensor
from .base import check_least_rank, counting, flat_or_along, holds_tensor, on_host, public, sliced

__all__ = [
    "broadcast_arrays", "broadcast_to", "expand_dims", "flip", "fliplr", "flipud",
    "matrix_transpose", "moveaxis", "permute_dims", "ravel", "repeat", "reshape", "resize", "roll",
    "rot90", "squeeze", "swapaxes", "tile", "transpose",
]  # fmt: skip


@public
def reshape(a: TensorLike, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Tensor:
    extents = as_ints(on_host(shape, "shape") if holds_tensor(shape) else shape, "shape")
    if as_choice(order, "order", ("C", "F", "A")) == "F":
        return ops.reshape(ops.transpose(a), extents[::-1]).T
    return ops.reshape(a, extents)


@public
def ravel(a: TensorLike, order: str = "C") -> Tensor:
    x = as_tensor(a)
    return reshape(x, x.size, "C" if order == "K" else order)


@public
def transpose(a: TensorLike, axes: Sequence[int] | None = None) -> Tensor:
    return ops.transpose(a, axes)


permute_dims = transpose


@public
def swapaxes(a: TensorLike, axis1: int, axis2: int) -> Tensor:
    x = as_tensor(a)
    first, second, order = as_axis(axis1, x.ndim), as_axis(axis2, x.ndim), list(range(x.ndim))
    order[first], order[second] = second, first
    return x.transpose(order)


@public
def matrix_transpose(x: TensorLike, /) -> Tensor:
    check_least_rank(x := as_tensor(x), 2)
    return swapaxes(x, -1, -2)


@public
def moveaxis(
    a: TensorLike, source: int | Sequence[int], destination: int | Sequence[int]
) -> Tensor:
    x = as_tensor(a)
    sources = [as_axis(axis, x.ndim, "source") for axis in as_ints(source, "source")]
    places = [as_axis(axis, x.ndim, "destination") for axis in as_ints(destination, "destination")]
    if not len(set(sources)) == len(sources) == len(places) == len(set(places)):
        raise ArgumentError(
            f"source {source} and destination {destination} must name equally many distinct axes"
        )
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return x if order == sorted(order) else x.transpose(order)


@public
def expand_dims(a: TensorLike, axis: int | Sequence[int] = 0) -> Tensor:
    x = as_tensor(a)
    shape = list(x.shape)
    for place in as_axes(axis, x.ndim + len(as_ints(axis, "axis"))):
        shape.insert(place, 1)
    return x.reshape(shape)


@public
def squeeze(a: TensorLike, axis: Axes = None) -> Tensor:
    return ops.squeeze(a, axis) if axis is None or as_ints(axis, "axis") else as_tensor(a)


@public
def broadcast_to(array: TensorLike, shape: Any) -> Tensor:
    return ops.broadcast_to(array, as_shape(shape))


@public
def broadcast_arrays(*args: TensorLike) -> tuple[Tensor, ...]:
    tensors = [as_tensor(item) for item in args]
    shape = broadcast_shapes(*[item.shape for item in tensors])
    return tuple(ops.broadcast_to(item, shape) for item in tensors)


@public
def flip(m: TensorLike, axis: Axes = None) -> Tensor:
    x = as_tensor(m)
    axes = as_axes(axis, x.ndim)
    return ops.reverse(x, axes) if axes else x


@public
def flipud(m: TensorLike) -> Tensor:
    return flip(m, 0)


@public
def fliplr(m: TensorLike) -> Tensor:
    return flip(m, 1)


@public
def rot90(m: TensorLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    x = as_tensor(m)
    first, second = as_ints(axes, "axes", 2)
    as_axes((first, second), x.ndim, "axes")
    turns = as_int(k, "k") % 4
    flipped = flip(x, [[], [second], [first, second], [first]][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


@public
def roll(a: TensorLike, shift: Any, axis: Axes = None) -> Tensor:
    """`shift` may be a tensor, also under `jit`."""
    x = as_tensor(a)
    if axis is None:
        return roll(x.reshape(x.size), shift, 0).reshape(x.shape)
    if holds_tensor(shift):
        shifts: list[Any] = list(as_tensor(shift).reshape(-1))
    else:
        shifts = list(as_ints(shift, "shift"))
    axes = [as_axis(index, x.ndim) for index in as_ints(axis, "axis")]
    (count,) = broadcast_shapes((len(shifts),), (len(axes),))
    for place in range(count if x.size else 0):
        steps, index = shifts[place % len(shifts)], axes[place % len(axes)]
        extent = x.shape[index]
        if isinstance(steps, Tensor):
            x = ops.gather(x, (counting(extent) - steps % extent) % extent, index)
        elif cut := -steps % extent:
            x = ops.concat([sliced(x, index, cut), sliced(x, index, 0, cut)], index)
    return x


@public
def tile(A: TensorLike, reps: int | Sequence[int]) -> Tensor:
    x, counts = as_tensor(A), as_ints(on_host(reps, "reps"), "reps")
    x = x.reshape((1,) * (len(counts) - x.ndim) + x.shape)
    return ops.tile(x, (1,) * (x.ndim - len(counts)) + counts)


@public
def repeat(
    a: TensorLike, repeats: Any, axis: int | None = None, *, total_repeat_length: int | None = None
) -> Tensor:
    """Under `jit`, a tensor of `repeats` needs JAX's `total_repeat_length`.

    That cuts the result short, or fills it up with the last element.
    """
    x, axis = flat_or_along(a, axis)
    extent = x.shape[axis]
    if total_repeat_length is not None:
        length = as_int(total_repeat_length, "total_repeat_length", minimum=0)
        ends = ops.cumsum(ops.broadcast_to(repeats, (extent,)))
    else:
        given = on_host(repeats, "repeats", "pass total_repeat_length= to repeat")
        if given.size and (given.dtype.kind not in "iub" or given.min() < 0):
            raise ArgumentError(f"repeats must be integers of at least 0, got {given}")
        if given.size == 1:
            before, after, count = x.shape[:axis], x.shape[axis + 1 :], int(given.item())
            copies = ops.broadcast_to(expand_dims(x, axis + 1), (*before, extent, count, *after))
            return copies.reshape((*before, extent * count, *after))
        if given.shape != (extent,):
            raise ArgumentError(f"repeats has shape {given.shape}, but the axis has size {extent}")
        length, ends = int(given.sum()), as_tensor(np.cumsum(given, dtype=np.int64))
    sources = ops.search_sorted(ends, counting(length), "right")
    return ops.gather(x, ops.minimum(sources, extent - 1), axis)


@public
def resize(a: TensorLike, new_shape: Any) -> Tensor:
    x, shape = ravel(a), as_shape(new_shape, "new_shape")
    size = int(np.prod(shape))
    if not x.size:
        return ops.zeros(shape, x.dtype)
    return ops.tile(x, ceil_div(size, x.size))[:size].reshape(shape)
