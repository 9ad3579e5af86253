"""Kernels that take evenly spaced parts of a tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from ..common.dtypes import ANY
from ..common.errors import ArgumentError
from ..common.shapes import (
    Axes,
    Shape,
    Span,
    as_axes,
    as_axis,
    as_int,
    as_ints,
    check_rank,
    strides_of,
)
from ..engine import Backend, Tensor, forms, register_kernel
from ..engine.calls import Call
from .primitives.remap import Axis, SliceProgram, remap


def take_spans(backend: Backend, x: Tensor, spans: Sequence[Span]) -> Tensor:
    """Keep the coordinates `spans[i]` of each axis `i`."""
    return remap(backend, x, *_axes_of(x.shape, spans), program=SliceProgram)


def _axes_of(shape: Shape, spans: Sequence[Span]) -> tuple[list[Axis], int]:
    """The axes and the offset of a view that reads these spans."""
    pairs = list(zip(spans, strides_of(shape), strict=True))
    axes = [Axis(kept.length, kept.step * stride) for kept, stride in pairs]
    return axes, sum(kept.start * stride for kept, stride in pairs)


def _slices(spans_of: Callable[..., list[Span]]) -> Callable[[Call], forms.Form]:
    """The form of a kernel with one output, given its spans by the input's shape and the attrs."""
    return lambda call: _form_of([spans_of(call.tensors[0].shape, **call.attrs)])


def _parts(call: Call) -> forms.Form:
    """The form of a kernel that cuts an axis into consecutive parts."""
    shape = call.tensors[0].shape
    axis = as_axis(call.attrs["axis"], len(shape))
    sizes = [part.shape[axis] if part.ndim == len(shape) else 1 for part in call.outputs]
    return _form_of(_part_spans(shape, axis, sizes))


def _form_of(outputs: list[list[Span]]) -> forms.Form:
    return forms.Slices([[kept.as_range() for kept in spans] for spans in outputs])


def _part_spans(shape: Shape, axis: int, sizes: list[int]) -> list[list[Span]]:
    whole = [Span(0, extent) for extent in shape]
    return [
        [*whole[:axis], Span(stop - size, size), *whole[axis + 1 :]]
        for size, stop in zip(sizes, accumulate(sizes), strict=True)
    ]


def _reversed_spans(shape: Shape, dims: Axes = -2) -> list[Span]:
    axes = as_axes(dims, len(shape))
    return [Span(n - 1, n, -1) if axis in axes else Span(0, n) for axis, n in enumerate(shape)]


@register_kernel(
    "Slice", dtypes=ANY, form=_slices(lambda shape, begin, size: slice_spans(shape, begin, size))
)
def slice_kernel(
    backend: Backend, x: Tensor, *, begin: int | Sequence[int], size: Axes = None
) -> Tensor:
    return take_spans(backend, x, slice_spans(x.shape, begin, size))


def slice_spans(shape: Shape, begin: Any, size: Any) -> list[Span]:
    """The coordinates that Slice keeps. Axes that `begin` and `size` leave out are kept whole."""
    starts = as_ints(begin, "begin", minimum=0)
    sizes = () if size is None else as_ints(size, "size", minimum=-1)
    if max(len(starts), len(sizes)) > len(shape):
        raise ArgumentError(f"begin {begin} and size {size} have too many entries for {shape}")
    spans = []
    for axis, extent in enumerate(shape):
        start = starts[axis] if axis < len(starts) else 0
        stop = start + sizes[axis] if axis < len(sizes) and sizes[axis] >= 0 else extent
        if not start <= stop <= extent:
            raise ArgumentError(
                f"begin {begin} and size {size} run past the end of axis {axis} of shape {shape}"
            )
        spans.append(Span(start, stop - start))
    return spans


@register_kernel(
    "StridedSlice",
    dtypes=ANY,
    form=_slices(lambda shape, **attrs: strided_spans(shape, subscripts(**attrs))[0]),
)
def strided_slice(
    backend: Backend,
    x: Tensor,
    *,
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int] | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    starts = as_ints(begin, "begin")
    stops = as_ints(end, "end", len(starts))
    steps = as_ints(1 if strides is None else strides, "strides", len(starts))
    axes, offset, shape = _strided_axes(x.shape, starts, stops, steps, as_ints(masks, "the masks"))
    return remap(backend, x, axes, offset, program=SliceProgram).read_as(shape)


@lru_cache(maxsize=4096)
def _strided_axes(
    shape: Shape, starts: Shape, stops: Shape, steps: Shape, masks: Shape
) -> tuple[list[Axis], int, Shape]:
    spans, result = strided_spans(shape, subscripts(starts, stops, steps, *masks))
    return *_axes_of(shape, spans), result


def subscripts(
    begin: Any,
    end: Any,
    strides: Any,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> list[Any]:
    """Spell StridedSlice's attrs as Python does: with slices, ints, None and Ellipsis."""
    starts = as_ints(begin, "begin")
    stops = as_ints(end, "end", len(starts))
    steps = as_ints(1 if strides is None else strides, "strides", len(starts))
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    masks_as_ints = as_ints(masks, "the masks")
    items: list[Any] = []
    for bit, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        no_start, no_stop, ellipsis, new_axis, shrink = (mask >> bit & 1 for mask in masks_as_ints)
        if ellipsis or new_axis:
            items.append(... if ellipsis else None)
        elif not step:
            raise ArgumentError(f"strides must not be 0, got {list(steps)}")
        elif shrink:
            items.append(start)
        else:
            items.append(slice(None if no_start else start, None if no_stop else stop, step))
    return items


def strided_spans(shape: Shape, items: list[Any]) -> tuple[list[Span], Shape]:
    """The coordinates that `subscripts` keep on each axis, and the shape of the result."""
    if items.count(...) > 1:
        raise ArgumentError("ellipsis_mask may have only one bit set")
    named = len(items) - items.count(None) - items.count(...)
    if named > len(shape):
        raise ArgumentError(f"cannot slice {named} axes of shape {shape}")
    gap = items.index(...) if ... in items else len(items)
    spans: list[Span] = []
    result = []
    for item in [*items[:gap], *[slice(None)] * (len(shape) - named), *items[gap + 1 :]]:
        if item is None:
            result.append(1)
            continue
        extent = shape[len(spans)]
        if isinstance(item, slice):
            kept = Span.of_slice(extent, item.start, item.stop, item.step or 1)
            result.append(kept.length)
        elif -extent <= item < extent:
            kept = Span(item + extent if item < 0 else item, 1)
        else:
            raise ArgumentError(f"index {item} is out of range for axis {len(spans)} of {shape}")
        spans.append(kept)
    return spans, tuple(result)


@register_kernel("Reverse", dtypes=ANY, form=_slices(_reversed_spans))
def reverse(backend: Backend, x: Tensor, *, dims: Axes = None) -> Tensor:
    return take_spans(backend, x, _reversed_spans(x.shape, dims))


@register_kernel("FlipLeftRight", dtypes=ANY, form=_slices(_reversed_spans))
def flip_left_right(backend: Backend, image: Tensor) -> Tensor:
    check_rank(image.shape, "image", 3, 4)
    return reverse(backend, image, dims=-2)


@register_kernel("SplitV", dtypes=ANY, form=_parts)
def split(
    backend: Backend, x: Tensor, *, num_or_size_splits: int | Sequence[int], axis: int = 0
) -> list[Tensor]:
    axis = as_axis(axis, x.ndim)
    sizes = _split_sizes(num_or_size_splits, x.shape[axis])
    return [take_spans(backend, x, spans) for spans in _part_spans(x.shape, axis, sizes)]


def _split_sizes(wanted: Any, extent: int) -> list[int]:
    if not isinstance(wanted, (list, tuple)) and not np.ndim(wanted):
        count = as_int(wanted, "num_or_size_splits", minimum=1)
        if extent % count:
            raise ArgumentError(f"an axis of size {extent} does not split into {count} equal parts")
        return [extent // count] * count
    given = as_ints(wanted, "num_or_size_splits", minimum=-1)
    sizes = list(given)
    if -1 in sizes:
        sizes[sizes.index(-1)] = extent - sum(size for size in given if size > 0)
    if min(sizes, default=-1) < 0 or sum(sizes) != extent:
        raise ArgumentError(
            f"sizes {list(given)} must add up to the axis's size {extent}; one of them may be -1"
        )
    return sizes


@register_kernel("Unpack", dtypes=ANY, form=_parts)
def unpack(backend: Backend, value: Tensor, *, axis: int = 0) -> list[Tensor]:
    axes = list(map(Axis, value.shape, strides_of(value.shape)))
    along = axes.pop(as_axis(axis, value.ndim))
    offsets = [index * along.stride for index in range(along.extent)]
    return [remap(backend, value, axes, offset, program=SliceProgram) for offset in offsets]
