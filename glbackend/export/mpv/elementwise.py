"""Rules for kernels that work within one pixel."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ...common.dtypes import BOOL, INT32
from ...common.shapes import with_rank
from ...picture_calls import KernelCall
from ...picture_calls.kinds import ELEMENTWISE, reduced_axes
from .cells import Cell, apply
from .glsl import library_functions
from .translation import Translation, check_across_channels, number, rule

# The attrs that a kernel's function takes after its inputs.
_SETTINGS = {
    "ClipByValue": ("clip_value_min", "clip_value_max"),
    "LeakyRelu": ("alpha",),
    "Step": ("alpha",),
}
_FOLDS = {"Sum": "opAdd", "Mean": "opAdd", "Max": "opMaximum", "Min": "opMinimum"}


def _broadcast(translation: Translation, call: KernelCall) -> list[Cell]:
    rank = call.outputs[0].ndim
    return translation.operands(call.tensors, [with_rank(x.shape, rank) for x in call.tensors])


@rule(*(name for name in ELEMENTWISE if f"op{name}" in library_functions()))
def formula(translation: Translation, call: KernelCall) -> Cell:
    cells = _broadcast(translation, call)
    settings = [number(call.attrs[name], cells[0]) for name in _SETTINGS.get(call.kernel, ())]
    result = apply(f"op{call.kernel}", *cells, *settings)
    # Integers are held as floats, and a float's power is only nearly whole.
    is_integer_power = call.kernel == "Pow" and call.outputs[0].dtype is INT32
    return apply("opRound", result) if is_integer_power else result


@rule("AddN")
def add_n(translation: Translation, call: KernelCall) -> Cell:
    return reduce(partial(apply, "opAdd"), _broadcast(translation, call))


@rule("Cast")
def cast(translation: Translation, call: KernelCall) -> Cell:
    """Integers and booleans are held as floats."""
    (cell,), dtype = _broadcast(translation, call), call.outputs[0].dtype
    if dtype is BOOL:
        return apply("opNotEqual", cell, number(0, cell))
    return apply("opTruncate", cell) if dtype.is_integer else cell


@rule("FusedBatchNorm")
def batch_norm(translation: Translation, call: KernelCall) -> Cell:
    cells = dict(zip(call.inputs, _broadcast(translation, call), strict=True))
    x = cells["x"]
    # The compiler of the shader works out the part that is constant.
    variance = apply("opAdd", cells["variance"], number(call.attrs["variance_epsilon"], x))
    x = apply("opMultiply", apply("opSub", x, cells["mean"]), apply("opRsqrt", variance))
    x = apply("opMultiply", x, cells["scale"]) if "scale" in cells else x
    return apply("opAdd", x, cells["offset"]) if "offset" in cells else x


@rule(*_FOLDS)
def fold_channels(translation: Translation, call: KernelCall) -> Cell:
    cell, axes = translation.cell(call.tensors[0]), reduced_axes(call)
    check_across_channels(cell, *axes)
    for axis in axes:
        parts = np.split(cell.elements, cell.elements.shape[axis], axis)
        cells = [replace(cell, elements=part) for part in parts]
        cell = reduce(partial(apply, _FOLDS[call.kernel]), cells)
    count = call.tensors[0].size // call.outputs[0].size
    return apply("opRealDiv", cell, number(count, cell)) if call.kernel == "Mean" else cell
