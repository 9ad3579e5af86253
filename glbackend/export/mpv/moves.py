"""Rules for the forms that only move elements."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np

from ...common.dtypes import to_array
from ...engine import Tensor, forms
from ...engine.calls import Call
from ...tiling.assignments import assignment_of
from ...tiling.patterns import lookup_in
from ...tiling.tracing import Refusal
from .cells import Cell, apply
from .routes import Step, padding
from .translation import Translation, cell_rule, check_across_channels


@cell_rule.register
def _reshaping(form: forms.Reshaping, translation: Translation, call: Call) -> Cell:
    x, cell = call.tensors[0], translation.as_made(call.tensors[0])
    return translation.cell(x) if cell.dilation and x.shape != call.outputs[0].shape else cell


@cell_rule.register
def _transposition(form: forms.Transposition, translation: Translation, call: Call) -> Cell:
    return translation.cell(call.tensors[0], form.split).transposed(form.order)


@cell_rule.register
def _slices(form: forms.Slices, translation: Translation, call: Call) -> list[Cell]:
    whole, parts = translation.cell(call.tensors[0]), []
    for ranges in form.ranges:
        cell = whole
        for axis, kept in enumerate(ranges):
            if axis not in cell.axes:
                cell = replace(cell, elements=cell.elements.take(np.array(kept, int), axis))
            elif kept.step < 0 or len(kept) == 1:
                raise Refusal("it flips the picture, or picks one row or column")
            elif kept != range(old := cell.extent[direction := cell.axes.index(axis)]):
                steps = [Step(old, kept.step, kept.start)] if kept.start or kept.step > 1 else []
                new = old.resized(len(kept), Fraction(1, kept.step))
                cell = cell.moved_along(direction, new, *steps)
        parts.append(cell)
    return parts


@cell_rule.register
def _gathering(form: forms.Gathering, translation: Translation, call: Call) -> Cell:
    (x, indices), axis = call.tensors, form.axis
    cell, places = translation.cell(x), translation.weights(indices)
    if form.batch_dims or ((places < 0) | (places >= x.shape[axis])).any():
        raise Refusal("it has batch_dims, or an index out of range")
    if axis in cell.axes:
        return _looked_up(cell, axis, indices)
    return replace(cell, elements=cell.elements.take(places.ravel(), axis))


def _looked_up(cell: Cell, axis: int, indices: Tensor) -> Cell:
    """Gives the rows or columns new places, and the axis after them a place for each tap."""
    old = cell.extent[direction := cell.axes.index(axis)]
    if (found := lookup_in(indices, old)) is None:
        raise Refusal("it picks rows or columns from anywhere")
    new = old.resized(len(indices), Fraction(found.over, found.times))
    taps = [
        cell.moved_along(direction, new, *padding(old, -plus, new, "clamp"))
        if found.times == found.over
        else cell.moved_along(direction, new, Step(old, found.times, plus, found.over, "clamp"))
        for plus in found.pluses
    ]
    rows, columns = (other + (other > axis) for other in cell.axes)
    elements = np.stack([tap.elements for tap in taps], axis + 1)
    return replace(taps[0], elements=elements, axes=(rows, columns))


@cell_rule.register
def _join(form: forms.Join, translation: Translation, call: Call) -> Cell:
    (axis,), parts = form.axes(call), form.parts(call)
    for x, shape in parts:
        if not translation.is_constant(x):
            check_across_channels(translation.cell(x, shape), axis)
    cells = translation.operands(parts)
    return replace(cells[0], elements=np.concatenate([cell.elements for cell in cells], axis))


@cell_rule.register(forms.Coordinates)
@cell_rule.register(forms.DynamicBlock)
def _assignment(form: forms.Form, translation: Translation, call: Call) -> Cell:
    known = translation.as_made(next(x for x in call.tensors if not translation.is_constant(x)))
    old, new, axis, places = assignment_of(form, call, known.shape, known.axes)
    for x, shape in (old, new):
        if not translation.is_constant(x):
            check_across_channels(translation.cell(x, shape), axis)
    before, after = translation.operands([old, new])
    elements = before.elements.copy()
    np.moveaxis(elements, axis, 0)[places] = np.moveaxis(after.elements, axis, 0)
    return replace(before, elements=elements)


@cell_rule.register
def _repeated(form: forms.Repeated, translation: Translation, call: Call) -> Cell:
    cell = translation.cell(call.tensors[0])
    check_across_channels(cell, *(axis for axis, count in enumerate(form.counts) if count != 1))
    return replace(cell, elements=np.tile(cell.elements, form.counts))


@cell_rule.register
def _padded(form: forms.Padded, translation: Translation, call: Call) -> Cell:
    cell = translation.cell(call.tensors[0])
    value = float(to_array(form.value, call.outputs[0].dtype)[0])
    across = [(0, 0) if axis in cell.axes else pair for axis, pair in enumerate(form.pairs)]
    # Numbers from 1 on stand for the elements, so that NumPy can pad them. 0 is the constant.
    places = np.arange(1, cell.elements.size + 1).reshape(cell.elements.shape)
    choices = np.array([value, *cell.elements.flat], object)
    cell = replace(
        cell, elements=choices[np.pad(places, np.array(across), form.mirror or "constant")]
    )

    def surrounded(part: Cell) -> Cell:
        for direction, (old, axis) in enumerate(zip(part.extent, part.axes, strict=True)):
            new, before = old + sum(form.pairs[axis]), form.pairs[axis][0]
            part = part.moved_along(
                direction, new, *padding(old, before, new, form.mirror or "zero")
            )
        return part

    if not value or across == list(form.pairs):
        return surrounded(cell)
    is_inside = surrounded(cell.number(1).as_lanes())
    return apply("opSelect", is_inside, surrounded(cell), is_inside.number(value))
