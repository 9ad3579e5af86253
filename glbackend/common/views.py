"""Affine ways to read a tensor: slices, pads, transposes, reversals and broadcasts.

A view maps the flat index of an element of its own to a flat index of its source. Since both are
flat, reshapes need no view.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from .dtypes import Array
from .shapes import Shape, broadcast_strides, strides_of
from .symbols import largest, smallest
from .templates import Parts


class Axis(NamedTuple):
    """An axis of a view. Coordinate `c` moves `(c - start) * stride` elements through the source.

    Coordinates outside `start <= c < stop` are padding; by default there are none.
    """

    extent: int
    stride: int
    start: int = 0
    stop: int = 2**30  # past the end of any axis

    @property
    def is_padded(self) -> bool:
        return self.start > 0 or self.stop < self.extent

    @property
    def inside(self) -> int:
        """How many coordinates are not padding."""
        return min(self.stop, self.extent) - max(self.start, 0)


class View:
    """Make one with `view_of`. Equal views are one object, so they are quick to compare.

    `offset` is the source of the first element that is not padding, and `origin` is where index 0
    maps to, even if that is padding.
    """

    __slots__ = (
        "__weakref__", "axes", "is_all_padding", "is_identity", "is_padded", "keeps_places",
        "offset", "origin", "repeats", "shape", "size",
    )  # fmt: skip

    def __init__(self, axes: tuple[Axis, ...], offset: int) -> None:
        self.axes, self.offset = axes, offset
        self.shape: Shape = tuple([axis.extent for axis in axes])
        self.is_all_padding = axes[0].stop <= axes[0].start
        self.is_padded = False
        self.repeats = False  # it broadcasts along some axis
        self.origin, self.size, first, keeps_places = offset, 1, 0, True
        for extent, stride, start, stop in reversed(axes):
            self.is_padded = self.is_padded or stop - start < extent
            self.repeats = self.repeats or (not stride and stop - start > 1)
            keeps_places = keeps_places and (stride == self.size or stop - start == 1)
            self.origin -= start * stride
            first += start * self.size
            self.size *= extent
        # Every element that is not padding maps to its own index.
        self.keeps_places = keeps_places and offset == first
        self.is_identity = self.keeps_places and not self.is_padded

    def taken_apart(self) -> Parts:
        return _from_parts, (self.axes, self.offset)

    def __repr__(self) -> str:
        return f"View({self.axes}, {self.offset})"


_VIEWS: WeakValueDictionary[frozenset[Any], View] = WeakValueDictionary()

Chain = tuple[View, ...]  # an index goes through each view in turn; the last gives the source


def view_of(axes: Iterable[Axis], offset: int = 0) -> View:
    """Join neighbours that run on from each other, which saves a shader a division each."""
    return _view_of(tuple(axes), offset)


@lru_cache(maxsize=8192)
def _view_of(axes: tuple[Axis, ...], offset: int) -> View:
    merged: list[Axis] = []
    for extent, stride, start, stop in axes:
        offset += max(-start, 0) * stride
        start, stop = max(start, 0), min(stop, extent)
        if stop <= start:
            merged, offset = [Axis(math.prod(axis.extent for axis in axes), 0, 0, 0)], 0
            break
        if extent == 1:
            continue
        if merged and stop - start == extent:
            outer = merged[-1]
            if outer.stop - outer.start == 1 or outer.stride == stride * extent:
                merged.pop()
                start, stop = outer.start * extent, outer.stop * extent
                extent *= outer.extent
        merged.append(Axis(extent, stride, start, stop))
    parts = tuple(merged) or (Axis(1, 1, 0, 1),), offset
    key = frozenset([parts])  # so that its symbols are hashed here, by the library, and only once
    return _VIEWS.get(key) or _VIEWS.setdefault(key, View(*parts))


def _from_parts(parts: Sequence[Any]) -> View:
    return _view_of(*parts)


@lru_cache(maxsize=4096)
def broadcast_view(shape: Shape, target: Shape) -> View:
    return view_of(map(Axis, target, broadcast_strides(shape, target)))


def transposed_view(shape: Shape, perm: Iterable[int]) -> View:
    return _transposed_view(shape, tuple(perm))


@lru_cache(maxsize=4096)
def _transposed_view(shape: Shape, perm: tuple[int, ...]) -> View:
    strides = strides_of(shape)
    return view_of([Axis(shape[axis], strides[axis]) for axis in perm])


def padded_view(source: Shape, shape: Shape, before: Sequence[int] | None = None) -> View:
    """Place `source` at `before` in `shape`. What sticks out at either end is cut off."""
    parts = zip(shape, strides_of(source), before or (0,) * len(shape), source, strict=True)
    return view_of(Axis(extent, stride, at, at + size) for extent, stride, at, size in parts)


def read_through(view: View, source: Array, fill: Any = 0) -> Array:
    """What `view` reads from a contiguous vector on the host, as a new vector."""
    result = np.full(view.shape, fill, source.dtype)
    if not view.is_all_padding:
        inside = result[tuple(slice(axis.start, axis.stop) for axis in view.axes)]
        strides = [axis.stride * source.itemsize for axis in view.axes]
        offset = view.offset * source.itemsize
        inside[...] = np.ndarray(inside.shape, source.dtype, source.data, offset, strides)
    return result.reshape(-1)


def join(outer: Chain, inner: Chain) -> Chain:
    """The chain that goes through `outer` and then `inner`, with neighbours composed."""
    joined = list(outer)
    for view in inner:
        while joined and (composed := compose(joined[-1], view)):
            joined.pop()
            view = composed
        joined.append(view)
    return tuple(joined)


@lru_cache(maxsize=8192)
def compose(outer: View, inner: View) -> View | None:
    """The one view that does what `outer` does to the result of `inner`, if there is one.

    It is padding wherever either of them is. There is none if a reshape between the two cuts
    across the axes that they move.
    """
    if not any(axis.stride for axis in inner.axes) and not (outer.is_padded or inner.is_padded):
        return view_of([Axis(outer.size, 0)], inner.offset)  # it reads one element throughout
    if outer.is_all_padding or inner.is_all_padding:
        return view_of([Axis(outer.size, 0, 0, 0)])
    if not 0 <= outer.offset < inner.size or (walks := walks_along(outer, inner.shape)) is None:
        return None
    axes = [
        Axis(extent, step * inner.axes[along].stride, start, stop)
        for (extent, _, start, stop), along, step in walks
    ]
    offset = inner.offset
    for along, (target, unit) in enumerate(zip(inner.axes, strides_of(inner.shape), strict=True)):
        corner = outer.offset // unit % target.extent
        offset += (corner - target.start) * target.stride
        movers = [place for place, walk in enumerate(walks) if walk.step and walk.along == along]
        movers.sort(key=lambda place: abs(walks[place].step))
        low, high = _reach(corner, [walks[place] for place in movers])
        if low < 0 or high >= target.extent:
            return None  # it would carry into the next axis
        if high < target.start or low >= target.stop:
            return view_of([Axis(outer.size, 0, 0, 0)])
        if low < target.start or high >= target.stop:
            # The padding becomes that of the axis with the longest step, if it splits no step.
            major, (low, high) = movers[-1], _reach(0, [walks[place] for place in movers[:-1]])
            kept = _steps_within(corner, walks[major], target.start - low, target.stop - high)
            if kept != _steps_within(corner, walks[major], target.start - high, target.stop - low):
                return None
            axis = axes[major]
            axes[major] = axis._replace(start=axis.start + kept[0], stop=axis.start + kept[1])
            offset += kept[0] * axis.stride
    return view_of(axes, offset)


class Walk(NamedTuple):
    """An axis of a view, each step of which goes `step` places along one axis of the source."""

    axis: Axis
    along: int
    step: int


def walks_along(view: View, source: Shape) -> list[Walk] | None:
    """Split a view's axes until each moves along a single axis of `source`."""
    units = strides_of(source)
    walks: list[Walk] = []
    pending = list(view.axes)
    while pending:
        extent, stride, start, stop = axis = pending.pop()
        if not stride or axis.inside == 1:
            walks.append(Walk(axis, 0, 0))
            continue
        along = next(place for place, unit in enumerate(units) if unit <= abs(stride))
        step, rest = divmod(stride, units[along])
        if rest or abs(step) >= source[along]:
            return None
        if (axis.inside - 1) * abs(step) >= source[along]:
            lap, rest = divmod(source[along], abs(step))
            if rest or extent % lap or start % lap or stop % lap:
                return None
            pending.append(Axis(extent // lap, stride * lap, start // lap, stop // lap))
            axis = Axis(lap, stride, 0, lap)
        walks.append(Walk(axis, along, step))
    return walks[::-1]


def _reach(corner: int, walks: list[Walk]) -> tuple[int, int]:
    """The lowest and the highest coordinate that these walks can come to from `corner`."""
    ends = [(walk.axis.inside - 1) * walk.step for walk in walks]
    return corner + sum(min(end, 0) for end in ends), corner + sum(max(end, 0) for end in ends)


def _steps_within(corner: int, walk: Walk, start: int, stop: int) -> tuple[int, int]:
    """The range of the numbers of steps from `corner` that end at `start <= coordinate < stop`."""
    near, far = (start, stop - 1) if walk.step > 0 else (stop - 1, start)
    first, last = -((corner - near) // walk.step), (far - corner) // walk.step
    first, end = largest(first, 0), smallest(last + 1, walk.axis.inside)
    return (first, end) if first < end else (0, 0)


def split_axes(view: View, shape: Shape) -> list[list[Axis]] | None:
    """Cut a view's axes where those of `shape`, which has its size, end. One list for each."""
    pending, groups = list(view.axes), []
    for wanted in reversed(shape):
        group: list[Axis] = []
        while wanted > 1:
            extent, stride, start, stop = axis = pending.pop()
            if wanted % extent:
                if extent % wanted or start % wanted or stop % wanted:
                    return None
                pending.append(
                    Axis(extent // wanted, stride * wanted, start // wanted, stop // wanted)
                )
                axis = Axis(wanted, stride, 0, wanted)
            group.insert(0, axis)
            wanted //= axis.extent
        groups.append(group)
    return groups[::-1]


def source_order(axes: Sequence[Axis]) -> list[int]:
    """The order of `axes` in which a view would walk through its source from front to back."""
    return sorted(range(len(axes)), key=lambda place: -abs(axes[place].stride))
