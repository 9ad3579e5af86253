"""Follows the trace of a function, and turns each value into a cell."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...common.dtypes import COMPLEX64, Array
from ...common.shapes import Shape
from ...engine import Tensor, forms
from ...engine.calls import Call
from ...tiling.patterns import pattern_in, without_repeats
from ...tiling.tracing import PictureTrace, Refusal
from .cells import Cell

_IN_BLOCKS = "only a convolution can come between SpaceToBatchND and BatchToSpaceND"


class TooSmall(Exception):
    """At this size, a picture on the way has too few pixels to show what the function does."""


@functools.singledispatch
def cell_rule(form: forms.Form | None, translation: Translation, call: Call) -> Cell | list[Cell]:
    """A rule's result needs the right order of elements, but not the output's very shape."""
    raise Refusal(f"a shader cannot hold {forms.name_of(call)}")


class Translation:
    def __init__(self, trace: PictureTrace, picture: Cell) -> None:
        self._made = {trace.picture.id: picture}
        self._reshaped: dict[tuple[Cell, Shape], Cell] = {}  # so that no shuffle is made twice
        for call in trace.calls:
            with trace.blaming(call):
                if any(item.dtype is COMPLEX64 for item in call.outputs):
                    raise Refusal("it has complex values")
                made = cell_rule(forms.form_of(call), self, call)
            cells = made if isinstance(made, list) else [made]
            for output, cell in zip(call.outputs, cells, strict=True):
                if min(cell.extent) < 2:
                    raise TooSmall
                self._made[output.id] = cell

    def is_constant(self, value: Tensor) -> bool:
        return value.id not in self._made

    def as_made(self, value: Tensor) -> Cell:
        """The cell of `value` before any reshapes, which may lose the picture and find it again."""
        if self.is_constant(value):
            raise Refusal("the picture must be its first operand")
        return self._made[value.id]

    def cell(self, value: Tensor, shape: Shape | None = None, *, in_blocks: bool = False) -> Cell:
        """The cell of `value`, or of `value` reshaped. With `in_blocks`, it may have a dilation."""
        cell, shape = self.as_made(value), value.shape if shape is None else shape
        if cell.dilation:
            if not in_blocks or len(shape) != 4:
                raise Refusal(_IN_BLOCKS)
            return cell
        if (cell, shape) not in self._reshaped:
            self._reshaped[cell, shape] = cell.reshaped(shape)
        return self._reshaped[cell, shape]

    def operands(
        self, values: Sequence[tuple[Tensor, Shape]], in_blocks: bool = False
    ) -> list[Cell]:
        """Cells for pictures and constants alike, under shapes of one rank."""
        cells = [
            None if self.is_constant(value) else self.cell(value, shape, in_blocks=in_blocks)
            for value, shape in values
        ]
        like, *others = filter(None, cells)
        if any(cell.dilation != like.dilation for cell in others):
            raise Refusal(_IN_BLOCKS)
        if any((cell.axes, cell.extent) != (like.axes, like.extent) for cell in others):
            raise Refusal("its operands have the picture's rows and columns on different axes")
        return [cell or _spread(*pair, like) for cell, pair in zip(cells, values, strict=True)]

    def weights(self, value: Tensor) -> Array:
        if not self.is_constant(value):
            raise Refusal("its weights depend on the picture")
        return _values(value)


def _values(constant: Tensor) -> Array:
    if not constant.storage.has_value:
        raise Refusal("an enclosing transform has yet to compute one of its constants")
    return constant.numpy()


def _spread(constant: Tensor, shape: Shape, like: Cell) -> Cell:
    """The cell of a constant that is the same at every pixel, or repeats every few."""
    values = without_repeats(_values(constant).reshape(shape))
    for axis in like.axes:
        if values.shape[axis] > 1:
            pattern = pattern_in(np.moveaxis(values, axis, 0))
            if not pattern or pattern.before or pattern.after or like.dilation:
                raise Refusal(f"a constant of shape {constant.shape} varies across the picture")
            values = values.take(range(pattern.length), axis)
    small = [values.shape[axis] if axis in like.axes else size for axis, size in enumerate(shape)]
    elements = np.broadcast_to(values, small).astype(float).astype(object)
    return replace(like, elements=elements).patterned()


def check_across_channels(cell: Cell, *axes: int) -> None:
    if set(axes) & set(cell.axes):
        raise Refusal("it works along the picture's rows or columns")
