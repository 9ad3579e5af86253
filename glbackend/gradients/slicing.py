"""Gradients of the kernels that take parts of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import ops
from ..common.shapes import Axes, Shape, Span, ceil_div
from ..engine import Tensor
from ..kernels.slicing import slice_spans, strided_spans, subscripts
from .base import Gradients, register_gradient
from .picks import Cut, Picks


def put_back(dy: Tensor, spans: Sequence[Span], shape: Shape) -> Tensor:
    """Place `dy` among zeros of `shape`, at the coordinates `spans[i]` of each axis `i`."""
    dy = dy.reshape([kept.length for kept in spans])
    if backwards := [axis for axis, kept in enumerate(spans) if kept.step < 0]:
        dy = ops.reverse(dy, backwards)
    # Seen as rows of `step` elements, an axis has its kept coordinates in one column.
    split, paddings, rounded_up = [], [], []
    for kept, extent in zip(spans, shape, strict=True):
        step = abs(kept.step)
        rows = ceil_div(extent, step)
        row, column = divmod(kept.lowest, step)
        split += [kept.length, 1]
        paddings += [(row, rows - row - kept.length), (column, step - 1 - column)]
        rounded_up.append(rows * step)
    return ops.slice(ops.pad(dy.reshape(split), paddings).reshape(rounded_up), [], shape)


def _picks(dy: Tensor, spans: Sequence[Span], shape: Shape) -> Picks | None:
    if not dy.size:
        return None
    cut = Cut(shape, spans)
    return Picks(dy, cut.group, cut.positions, alone=lambda: put_back(dy, spans, shape))


@register_gradient("Slice", shapes_to_save=("x",))
def slice_grad(dy: Tensor, x_shape: Shape, begin: Any, size: Any) -> Gradients:
    return {"x": lambda: _picks(dy, slice_spans(x_shape, begin, size), x_shape)}


@register_gradient("StridedSlice", shapes_to_save=("x",))
def strided_slice_grad(dy: Tensor, x_shape: Shape, **attrs: Any) -> Gradients:
    return {"x": lambda: _picks(dy, strided_spans(x_shape, subscripts(**attrs))[0], x_shape)}


@register_gradient("Reverse")
def reverse_grad(dy: Tensor, dims: Axes) -> Gradients:
    return {"x": lambda: ops.reverse(dy, dims)}


@register_gradient("FlipLeftRight")
def flip_left_right_grad(dy: Tensor) -> Gradients:
    return {"image": lambda: ops.flip_left_right(dy)}


@register_gradient("SplitV")
def split_grad(dy: list[Tensor], axis: int) -> Gradients:
    return {"x": lambda: ops.concat(dy, axis)}


@register_gradient("Unpack")
def unpack_grad(dy: list[Tensor], axis: int) -> Gradients:
    return {"value": lambda: ops.stack(dy, axis)}
