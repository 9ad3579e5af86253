"""NumPy-style indexing: what `tensor[key]` does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..common.dtypes import BOOL, INT32
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_int, broadcast_shapes
from ..common.symbols import type_of
from ..engine import Tensor, tensor
from .base import op, run
from .gathering import IndexingError, gather, gather_nd
from .joining import stack
from .shape import broadcast_to, transpose
from .slicing import strided_slice, unstack

__all__: list[str] = []

_WHOLE = slice(None)
_ONLY_SLICES = {slice}


class _Lookup(NamedTuple):
    """Coordinates along one axis of the sliced tensor."""

    axis: int
    coordinates: Tensor


@op
def index(x: Tensor, key: Any) -> Tensor:
    """Index with ints, slices, None, Ellipsis, integer arrays and boolean masks.

    Ints and arrays are checked. A tensor of indices stays on the GPU, so one out of range gives 0.
    A mask that is a tensor is read back, since it decides the result's shape.
    """
    given = key if isinstance(key, tuple) else (key,)
    if len(given) <= x.ndim and _ONLY_SLICES.issuperset(map(type, given)):
        return _slice(x, given)
    items = [as_subscript(item) for item in given]
    basic, lookups = _resolve(items, x.shape)
    x = _slice(x, basic)
    if not lookups:
        return x
    # As in NumPy, the arrays' axes stand where the arrays did, or first if those stand apart.
    advanced = [i for i, item in enumerate(items) if isinstance(item, int) or is_array(item)]
    together = advanced[-1] - advanced[0] < len(advanced)
    return _look_up(x, lookups, lookups[0].axis if together else 0)


def is_array(item: Any) -> bool:
    return isinstance(item, (Tensor, np.ndarray))


def is_mask(item: Any) -> bool:
    return is_array(item) and item.dtype == np.dtype(bool)


def as_subscript(item: Any) -> Any:
    """Return None, Ellipsis, a slice, an int, or an array or tensor of ints or bools."""
    if item is None or item is ... or type_of(item) is int or isinstance(item, slice):
        return item
    if isinstance(item, (list, tuple)) and any(isinstance(part, Tensor) for part in item):
        item = stack(item)
    if isinstance(item, Tensor):
        if item.dtype not in (INT32, BOOL):
            raise IndexingError(f"a tensor in a subscript must be int32 or bool, got {item.dtype}")
        return item
    try:
        array = np.asarray(item)
    except ValueError:
        raise IndexingError("the lists in a subscript are ragged") from None
    if not array.size and not isinstance(item, np.ndarray):
        return array.astype(int)
    if array.dtype.kind not in "iub":
        raise IndexingError(
            "subscripts are ints, slices, None, Ellipsis and arrays of ints or bools; got "
            f"{type(item).__name__} of {array.dtype}"
        )
    return array if array.ndim or is_mask(array) else int(array)


def _resolve(items: list[Any], shape: Shape) -> tuple[list[Any], list[_Lookup]]:
    """Split subscripts into ints, slices and None, and the lookups that follow those."""
    if sum(item is ... for item in items) > 1:
        raise IndexingError("a subscript may have only one Ellipsis")
    named = sum(i.ndim if is_mask(i) else i is not None and i is not ... for i in items)
    if named > len(shape):
        raise IndexingError(f"{named} indices are too many for shape {shape}")
    basic: list[Any] = []
    lookups: list[_Lookup] = []
    axis = sliced_axis = 0
    for item in items:
        parts: list[Any]
        arrays: list[Tensor] = []
        if item is ...:
            parts = [_WHOLE] * (len(shape) - named)
        elif is_mask(item):
            arrays = _true_coordinates(item, shape, axis)
            parts = [_WHOLE] * item.ndim or [None]  # a lone bool picks from a new axis
        elif is_array(item):
            parts, arrays = [_WHOLE], [_wrapped(item, shape, axis)]
        else:
            parts = [item]
            if isinstance(item, int):
                _check_range(item, shape, axis)
        lookups += [_Lookup(*pair) for pair in enumerate(arrays, sliced_axis)]
        basic += parts
        axis += sum(part is not None for part in parts)
        sliced_axis += sum(not isinstance(part, int) for part in parts)
    return basic, lookups


def _check_range(position: int, shape: Shape, axis: int) -> None:
    if not -shape[axis] <= position < shape[axis]:
        raise IndexingError(f"index {position} is out of range for axis {axis} of shape {shape}")


def _wrapped(indices: Any, shape: Shape, axis: int) -> Tensor:
    """Count negative indices from the end of the axis."""
    if isinstance(indices, Tensor):
        return run("Select", [indices < 0, indices + shape[axis], indices])
    if indices.size:
        _check_range(int(indices.min()), shape, axis)
        _check_range(int(indices.max()), shape, axis)
    places = indices.astype(np.int64)
    return tensor(places % shape[axis] if (places < 0).any() else places)


def _true_coordinates(mask: Any, shape: Shape, axis: int) -> list[Tensor]:
    if mask.shape != shape[axis : axis + mask.ndim]:
        raise IndexingError(f"a mask of shape {mask.shape} does not fit {shape} at axis {axis}")
    mask = mask.reshape(mask.shape or (1,))
    if isinstance(mask, Tensor):
        return unstack(run("Where", [mask]), 1)
    return [tensor(coordinates) for coordinates in np.nonzero(mask)]


def _slice(x: Tensor, items: Sequence[Any]) -> Tensor:
    """Apply ints, slices and None."""
    begin, end, strides = [], [], []
    no_begin = no_end = new_axis = shrink = 0
    for bit, item in enumerate(items):
        part = item if isinstance(item, slice) else slice(item, None)
        begin.append(0 if part.start is None else as_int(part.start, "a slice's start"))
        end.append(0 if part.stop is None else as_int(part.stop, "a slice's stop"))
        strides.append(1 if part.step is None else as_int(part.step, "a slice's step"))
        no_begin |= (part.start is None) << bit
        no_end |= (part.stop is None) << bit
        new_axis |= (item is None) << bit
        shrink |= isinstance(item, int) << bit
    if (
        no_begin == no_end == 2 ** len(items) - 1
        and not new_axis
        and strides.count(1) == len(items)
    ):
        return x  # the gradient of a slice would cost a whole copy of x
    return strided_slice(x, begin, end, strides, no_begin, no_end, 0, new_axis, shrink)


def _look_up(x: Tensor, lookups: list[_Lookup], place: int) -> Tensor:
    """Replace the lookups' axes by their common shape, which starts at axis `place`."""
    if len(lookups) == 1 and lookups[0].axis == place:
        return gather(x, lookups[0].coordinates, place)
    try:
        shape = broadcast_shapes(*[lookup.coordinates.shape for lookup in lookups])
    except ArgumentError as error:
        raise IndexingError(f"the index arrays' {error}") from None
    coordinates = stack([broadcast_to(lookup.coordinates, shape) for lookup in lookups], -1)
    axes = [lookup.axis for lookup in lookups]
    others = [axis for axis in range(x.ndim) if axis not in axes]
    found = gather_nd(transpose(x, axes + others), coordinates)
    new, old = range(len(shape)), range(len(shape), found.ndim)
    return transpose(found, [*old[:place], *new, *old[place:]])
