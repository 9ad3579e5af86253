"""Functions that take, insert or delete elements by index.

Indices on the host are checked. Those in a tensor stay on the GPU, where one out of range reads 0.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ops
from ..common.dtypes import BOOL, INT32, INT32_MIN
from ..common.errors import ArgumentError
from ..common.shapes import as_choice, as_shape, broadcast_shapes, strides_of
from ..engine import Tensor, TensorLike, as_tensor, tensor
from ..ops.gathering import IndexingError, as_indices
from .axes import broadcast_arrays, moveaxis
from .base import flat_or_along, holds_tensor, on_host, public

__all__ = [
    "choose", "delete", "insert", "ravel_multi_index", "take", "take_along_axis", "unravel_index",
]  # fmt: skip


def _positions(
    indices: TensorLike, extent: int, mode: str | None = None, *, from_end: bool = True
) -> Tensor:
    """Indices counted from the front of an axis, under one of `take`'s modes.

    `from_end` says whether mode "raise" lets a negative index count from the end.
    """
    mode = as_choice("raise" if mode is None else mode, "mode", ("raise", "wrap", "clip", "fill"))
    if not (places := as_indices(indices)).dtype.is_integer:
        raise IndexingError(f"indices must be integers, got {places.dtype}")
    places = tensor(places, INT32)
    if places.size and not extent and mode != "fill":
        raise IndexingError("an empty axis has nothing to take")
    if mode == "wrap":
        return places % extent
    if mode == "clip":
        return ops.clip_by_value(places, 0, max(extent - 1, 0))
    if mode == "raise" and places.size and not holds_tensor(indices):
        lowest, highest = int(np.min(indices)), int(np.max(indices))
        if highest >= extent or lowest < (-extent if from_end else 0):
            index = highest if highest >= extent else lowest
            raise IndexingError(f"index {index} is out of range for an axis of size {extent}")
        if lowest >= 0:
            return places
    return ops.where(places < 0, places + extent, places)


def _filled(found: Tensor, places: Tensor, extent: int, fill_value: Any) -> Tensor:
    """JAX's mode "fill". Its default is a value that stands out."""
    if fill_value is None:
        fill_value = {INT32: INT32_MIN, BOOL: True}.get(found.dtype, math.nan)
    return ops.where((places >= 0) & (places < extent), found, tensor(fill_value, found.dtype))


def _check_fill(mode: str | None, fill_value: Any) -> str | None:
    if fill_value is not None and mode not in (None, "fill"):
        raise ArgumentError(f'fill_value goes with mode "fill", not {mode!r}')
    return mode if fill_value is None else "fill"


@public
def take(
    a: TensorLike,
    indices: TensorLike,
    axis: int | None = None,
    *,
    mode: str | None = None,
    fill_value: Any = None,
) -> Tensor:
    """`mode` is NumPy's "raise", "wrap" or "clip", or JAX's "fill"."""
    (x, axis), mode = flat_or_along(a, axis), _check_fill(mode, fill_value)
    places = _positions(indices, x.shape[axis], mode)
    found = ops.gather(x, places, axis)
    if mode != "fill":
        return found
    places = places.reshape(places.shape + (1,) * (x.ndim - 1 - axis))
    return _filled(found, places, x.shape[axis], fill_value)


@public
def take_along_axis(
    arr: TensorLike,
    indices: TensorLike,
    axis: int | None = -1,
    *,
    mode: str | None = None,
    fill_value: Any = None,
) -> Tensor:
    """`mode` is as in `take`."""
    (x, axis), mode = flat_or_along(arr, axis), _check_fill(mode, fill_value)
    extent = x.shape[axis]
    places = _positions(indices, extent, mode)
    if places.ndim != x.ndim:
        raise ArgumentError(f"indices of shape {places.shape} must have the rank of {x.shape}")
    rows, picks = moveaxis(x, axis, -1), moveaxis(places, axis, -1)
    batch = broadcast_shapes(rows.shape[:-1], picks.shape[:-1])
    picks = ops.broadcast_to(picks, (*batch, picks.shape[-1]))
    found = ops.gather(ops.broadcast_to(rows, (*batch, extent)), picks, -1, len(batch))
    found = moveaxis(found, -1, axis)
    return _filled(found, places, extent, fill_value) if mode == "fill" else found


@public
def choose(a: TensorLike, choices: Sequence[TensorLike] | Tensor, *, mode: str = "raise") -> Tensor:
    mode = as_choice(mode, "mode", ("raise", "wrap", "clip"))
    places = _positions(a, len(choices), mode, from_end=False)
    places, *options = broadcast_arrays(places, *choices)
    return take_along_axis(ops.stack(options, -1), places[..., None], -1)[..., 0]


def _rearranged(name: str, extent: int, obj: Any, *values: Any) -> Any:
    """NumPy's `delete` or `insert` applied to the positions of an axis."""
    if not isinstance(obj, slice):
        obj = on_host(obj, f"obj of {name}")
        obj = obj if obj.size else obj.astype(int)
    try:
        return getattr(np, name)(np.arange(extent), obj, *values)
    except (IndexError, ValueError, TypeError) as error:
        raise IndexingError(str(error)) from None


@public
def delete(arr: TensorLike, obj: Any, axis: int | None = None) -> Tensor:
    x, axis = flat_or_along(arr, axis)
    return ops.gather(x, _rearranged("delete", x.shape[axis], obj), axis)


@public
def insert(arr: TensorLike, obj: Any, values: TensorLike, axis: int | None = None) -> Tensor:
    x, axis = flat_or_along(arr, axis)
    extent, new = x.shape[axis], tensor(values, x.dtype)
    new = new.reshape((1,) * (x.ndim - new.ndim) + new.shape)
    if not isinstance(obj, slice) and not np.ndim(obj):
        new = moveaxis(new, 0, axis)  # NumPy reads the values for a lone index as whole slices
    count = len(_rearranged("insert", extent, obj, 0)) - extent
    count = new.shape[axis] if count == 1 else count
    new = ops.broadcast_to(new, (*x.shape[:axis], count, *x.shape[axis + 1 :]))
    order = _rearranged("insert", extent, obj, extent + np.arange(count))
    return ops.gather(ops.concat([x, new], axis), order, axis)


def _strides(shape: tuple[int, ...], order: str) -> tuple[int, ...]:
    is_row_major = as_choice(order, "order", ("C", "F")) == "C"
    return strides_of(shape) if is_row_major else strides_of(shape[::-1])[::-1]


@public
def unravel_index(indices: TensorLike, shape: Any, order: str = "C") -> tuple[Tensor, ...]:
    extents = as_shape(shape)
    places = _positions(indices, math.prod(extents), from_end=False)
    pairs = zip(_strides(extents, order), extents, strict=True)
    return tuple(places // stride % extent for stride, extent in pairs)


@public
def ravel_multi_index(
    multi_index: Sequence[TensorLike] | Tensor, dims: Any, mode: Any = "raise", order: str = "C"
) -> Tensor:
    extents = as_shape(dims, "dims")
    modes = [mode] * len(extents) if isinstance(mode, str) else mode
    if not len(multi_index) == len(modes) == len(extents):
        raise ArgumentError(f"expected an index and a mode for each axis of {extents}")
    if math.prod(extents) > 2**31:
        raise ArgumentError(f"the positions in shape {extents} do not fit in int32")
    total = as_tensor(0)
    for axis, (index, stride) in enumerate(zip(multi_index, _strides(extents, order), strict=True)):
        total = total + _positions(index, extents[axis], modes[axis], from_end=False) * stride
    return total
