"""Rules for the forms that work within one pixel."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...common.dtypes import BOOL, FLOAT32, INT32
from ...common.shapes import with_rank
from ...engine import forms
from ...engine.calls import Call
from ...tiling.tracing import Refusal
from .cells import Cell, apply
from .glsl import library_functions
from .routes import Step
from .translation import Translation, cell_rule, check_across_channels


@cell_rule.register
def _elementwise(form: forms.Elementwise, translation: Translation, call: Call) -> Cell:
    """The library's function takes the inputs, and then the attrs that its parameters name."""
    function, output = f"op{call.kernel.name}", call.outputs[0]
    operands = [(x, with_rank(x.shape, output.ndim)) for x in call.tensors]
    cells = translation.operands(operands, in_blocks=not form.shape_attr)
    if form.shape_attr:
        small = [1 if axis in cells[0].axes else size for axis, size in enumerate(output.shape)]
        return replace(cells[0], elements=np.broadcast_to(cells[0].elements, small))
    if (parameters := library_functions().get(function)) is None:
        raise Refusal(f"a shader cannot hold {forms.name_of(call)}")
    settings = [cells[0].number(call.attrs[name]) for name in parameters[len(cells) :]]
    result = apply(function, *cells, *settings)
    # Integers and booleans are held as floats, which must stay whole.
    if function == "opCast" and output.dtype is not FLOAT32:
        return apply("opTruth" if output.dtype is BOOL else "opTruncate", result)
    return apply("opRound", result) if function == "opPow" and output.dtype is INT32 else result


@cell_rule.register
def _reduction(form: forms.Reduction, translation: Translation, call: Call) -> Cell:
    cell, axes = translation.cell(call.tensors[0]), form.axes(call)
    check_across_channels(cell, *axes)
    if not form.combine or not cell.elements.size:
        raise Refusal(f"a shader cannot hold {forms.name_of(call)}")
    if call.outputs[0].dtype is BOOL:
        cell = apply("opTruth", cell)
    for axis in axes:
        cell = cell.folded(f"op{form.combine}", axis)
    return cell


@cell_rule.register
def _product(form: forms.MatrixProduct, translation: Translation, call: Call) -> Cell:
    """A dense layer over the channels is a convolution with one tap."""
    cell, matrix = translation.cell(call.inputs["a"]), translation.weights(call.inputs["b"])
    check_across_channels(cell, last := cell.elements.ndim - 1)
    if call.attrs["transpose_a"] or math.prod(matrix.shape[:-2]) > 1:
        raise Refusal("it is not a product of each pixel's channels with one matrix")
    matrix = matrix.reshape(matrix.shape[-2:])
    tap = (Step(cell.extent[0]),), (Step(cell.extent[1]),)
    weights = matrix.T if call.attrs["transpose_b"] else matrix
    return cell.convolved([tap], weights[None], cell.extent, last)
