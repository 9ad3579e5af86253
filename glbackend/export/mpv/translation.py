"""Follows a record of kernel calls, and turns each value into a cell. Rules register here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...common.dtypes import COMPLEX64, Array
from ...common.shapes import Shape
from ...engine import Tensor
from ...picture_calls import KernelCall, PictureRecord, Refusal, without_repeats
from .cells import Cell

Rule = Callable[["Translation", KernelCall], Cell | list[Cell]]

RULES: dict[str, Rule] = {}

_WAITING = "padding and SpaceToBatchND can only lead straight into a convolution"


def rule(*kernels: str) -> Callable[[Rule], Rule]:
    """A rule's result needs the right order of elements, but not the output's very shape."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(kernels, function))
        return function

    return register


class Translation:
    def __init__(self, record: PictureRecord, picture: Cell) -> None:
        if unknown := dict.fromkeys(c.kernel for c in record.calls if c.kernel not in RULES):
            raise Refusal(f"it uses {', '.join(unknown)}")
        self._values = {record.picture.storage: (picture, record.picture.shape)}
        for call in record.calls:
            try:
                if any(item.dtype is COMPLEX64 for item in call.outputs):
                    raise Refusal("it has complex values")
                made = RULES[call.kernel](self, call)
            except Refusal as error:
                raise Refusal(f"{call.kernel}: {error}") from None
            cells = made if isinstance(made, list) else [made]
            for output, cell in zip(call.outputs, cells, strict=True):
                if output.size:
                    self._values[output.storage] = cell, output.shape

    def cell(self, value: Tensor, shape: Shape | None = None, *, waiting: bool = False) -> Cell:
        """The cell of `value`, or of `value` reshaped. With `waiting`, it may have a border."""
        if value.storage not in self._values:
            raise Refusal("the picture must be its first operand")
        cell, made_as = self._values[value.storage]
        shape = value.shape if shape is None else shape
        if not (cell.border or cell.dilation):
            return cell.reshaped(shape)
        if not waiting or shape != made_as:
            raise Refusal(_WAITING)
        return cell

    def operands(self, values: Sequence[Tensor], shapes: Iterable[Shape]) -> list[Cell]:
        """Cells for pictures and constants alike, under shapes of one rank."""
        pairs = list(zip(values, shapes, strict=True))
        cells = {
            place: self.cell(value, shape, waiting=True)
            for place, (value, shape) in enumerate(pairs)
            if value.storage in self._values
        }
        like = next(iter(cells.values()))
        if any(cell.border or cell.dilation != like.dilation for cell in cells.values()):
            raise Refusal(_WAITING)
        if any(cell.axes != like.axes for cell in cells.values()):
            raise Refusal("its operands have the picture's rows and columns on different axes")
        return [cells.get(place) or spread(*pair, like) for place, pair in enumerate(pairs)]

    def weights(self, value: Tensor) -> Array:
        if value.storage in self._values:
            raise Refusal("its weights depend on the picture")
        return value.numpy().astype(np.float64)


def spread(constant: Tensor, shape: Shape, like: Cell) -> Cell:
    """The cell of a constant that is the same over every pixel of the video."""
    values = without_repeats(constant.reshape(shape))
    scales = dict(zip(like.axes, like.scale, strict=True))
    for axis, scale in scales.items():
        rows = np.moveaxis(values, axis, 0)
        if not np.allclose(rows[scale:], rows[:-scale], rtol=1e-6, atol=0):
            raise Refusal(f"a constant of shape {constant.shape} varies across the picture")
        values = np.moveaxis(rows[:scale], 0, axis)
    small = [scales.get(axis, extent) for axis, extent in enumerate(shape)]
    return replace(like, elements=np.broadcast_to(values, small).astype(float).astype(object))


def number(value: float, like: Cell) -> Cell:
    return replace(like, elements=np.full((1,) * like.elements.ndim, float(value), object))


def check_across_channels(cell: Cell, *axes: int) -> None:
    if set(axes) & set(cell.axes):
        raise Refusal("it works along the picture's rows or columns")
