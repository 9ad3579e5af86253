"""Rules for the forms that read neighbouring pixels: convolutions, pools and resizes."""

from __future__ import annotations

import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ...common.dtypes import Array
from ...common.windows import Geometry
from ...engine import forms
from ...engine.calls import Call
from ...tiling.tracing import Refusal
from .cells import Cell, Extent, apply, combine
from .routes import Edge, Route, Step, Steps, padding
from .translation import Translation, cell_rule
from .vectors import Remainder, formula, lanes_of

_SHARES = {2: "linearShares", 4: "cubicShares"}  # by the number of taps


@cell_rule.register
def _convolution(form: forms.Convolution, translation: Translation, call: Call) -> Cell:
    if form.role == "filter":
        raise Refusal("it sums over the whole picture")
    cell = translation.cell(call.tensors[0], in_blocks=form.role == "result")
    _check_axes(cell, form.spatial_axes)
    window, filters = form.window, translation.weights(call.tensors[1])
    channels = (call.outputs if form.role == "image" else call.tensors)[0].shape[form.channel_axis]
    # [height, width, in, out], with zeros between the groups of channels
    in_groups = filters.reshape(*window.filter_size, channels // form.groups, form.groups, -1)
    dense = np.einsum("yxigo,gh->yxhigo", in_groups, np.eye(form.groups, dtype=np.float32))
    dense = dense.reshape(*window.filter_size, channels, -1)
    if form.role == "image":
        return _transposed(cell, window, dense.swapaxes(2, 3), form.channel_axis)
    if cell.dilation:
        if window.strides != (1, 1) or window.reach != window.input_size:
            raise Refusal("between SpaceToBatchND and BatchToSpaceND, it strides or pads")
        gaps, sizes = (
            np.multiply(n, cell.dilation) for n in (window.dilations, window.output_size)
        )
        window = replace(window, dilations=tuple(gaps.tolist()), output_size=tuple(sizes.tolist()))
    taps, extent = _taps(cell, window, "zero")
    return cell.convolved(taps, dense.reshape(len(taps), channels, -1), extent, form.channel_axis)


def _transposed(cell: Cell, window: Geometry, filters: Array, channel_axis: int) -> Cell:
    """A convolution that gives all the outputs over an input pixel, and then a pixel shuffle.

    Padding only says where the crop after that starts, since it may vary with the size.
    """
    strides, (inputs, outputs) = window.strides, filters.shape[2:]
    backs = (np.subtract(window.filter_size, 1) * window.dilations // strides).tolist()
    weights = np.zeros((backs[0] + 1, backs[1] + 1, inputs, *strides, outputs))
    for tap in np.ndindex(window.filter_size):
        shift, phase = divmod(np.multiply(tap, window.dilations), strides)
        weights[backs[0] - shift[0], backs[1] - shift[1], :, phase[0], phase[1]] += filters[tap]
    # One more block than the taps fill, for an output that is longer than it needs to be.
    blocks = [int(old) + back + 1 for old, back in zip(cell.extent, backs, strict=True)]
    plain = Geometry((), weights.shape[:2], (1, 1), (1, 1), tuple(backs), tuple(blocks))
    taps, extent = _taps(cell, plain, "zero")
    cell = cell.convolved(taps, weights.reshape(len(taps), inputs, -1), extent, channel_axis)
    spread = np.moveaxis(cell.elements.reshape(1, *strides, outputs), 3, channel_axis)
    cell = replace(cell, elements=spread).shuffled()
    for direction, old in enumerate(cell.extent):
        start, places = window.pad_before[direction], window.input_size[direction]
        steps = padding(old, -start, places, "zero")
        cell = cell.moved_along(direction, old.resized(places), *steps)
    return cell


@cell_rule.register
def _pool(form: forms.Pool, translation: Translation, call: Call) -> Cell:
    cell, window = translation.cell(call.tensors[0]), form.window
    _check_axes(cell, form.spatial_axes)
    if not form.is_maximum:
        taps, extent = _taps(cell, window, "zero")
        total, count = (
            combine("opAdd", [part.moved(tap, extent) for tap in taps])
            for part in (cell, cell.number(1).as_lanes())
        )
        return apply("opRealDiv", total, count)
    # Repeating the edge changes no maximum, if the edge is in the window anyway.
    after = np.subtract(window.reach, window.pad_before) - window.input_size
    most = np.where(np.greater(window.dilations, 1), 0, np.subtract(window.filter_size, 1))
    if (np.maximum(window.pad_before, after) > most).any():
        raise Refusal("it has padding with dilations, or windows that lie wholly in the padding")
    taps, extent = _taps(cell, window, "clamp")
    return combine("opMaximum", [cell.moved(tap, extent) for tap in taps])


def _taps(cell: Cell, window: Geometry, edge: Edge) -> tuple[list[Route], Extent]:
    """The route of each tap, in row-major order, and the extent of the result."""
    ways: list[list[Steps]] = []
    lengths = []
    for direction, old in enumerate(cell.extent):
        stride, gap = window.strides[direction], window.dilations[direction]
        pad = padding(old, window.pad_before[direction], window.reach[direction], edge)
        limit = old.resized(window.reach[direction]) if pad else old
        taps = range(window.filter_size[direction])
        ways.append([(*pad, Step(limit, stride, tap * gap)) for tap in taps])
        lengths.append(old.resized(window.output_size[direction], Fraction(1, stride)))
    return list(itertools.product(ways[0], ways[1])), (lengths[0], lengths[1])


@cell_rule.register
def _blocks(form: forms.Blocks, translation: Translation, call: Call) -> Cell:
    """TensorFlow writes a dilated convolution as a plain one between two of these."""
    cell = translation.cell(call.tensors[0], in_blocks=not form.to_batch)
    _check_axes(cell, tuple(range(1, len(form.block) + 1)))
    if not form.to_batch and cell.dilation != form.block:
        raise Refusal("it does not end a dilated convolution")
    for direction, (old, margins) in enumerate(zip(cell.extent, form.margins, strict=True)):
        before, after = margins if form.to_batch else (-margin for margin in margins)
        new = old + before + after
        cell = cell.moved_along(direction, new, *padding(old, before, new, "zero"))
    return replace(cell, dilation=(form.block[0], form.block[1]) if form.to_batch else None)


@cell_rule.register
def _resize(form: forms.Resize, translation: Translation, call: Call) -> Cell:
    cell = translation.cell(call.tensors[0])
    _check_axes(cell, (1, 2))
    if form.ratio is None:
        raise Refusal("only nearest, bilinear and PyTorch's bicubic resizes can be exported")
    sizes = zip(cell.extent, call.outputs[0].shape[1:3], strict=True)
    rows, columns = extent = tuple(old.resized(new, Fraction(new, old)) for old, new in sizes)
    if min(extent) < 2:
        raise Refusal("it leaves only one row or column")
    down, across = (
        Step(old, *form.ratio(old, new)) for old, new in zip(cell.extent, extent, strict=True)
    )
    if not form.reach:
        return cell.moved(((down,), (across,)), (rows, columns))
    fractions = lanes_of(Remainder((rows, columns), taps=[((down,), (across,))]))
    shares = [
        lanes_of(formula((rows, columns), _SHARES[2 * form.reach], [fraction]))
        for fraction in fractions[:2]
    ]
    offsets = range(1 - form.reach, form.reach + 1)

    def mixed(cells: list[Cell], direction: int) -> Cell:
        weights = (cells[0].holding([share], (1, 1, 1, 1)) for share in shares[direction])
        return combine(
            "opAdd", [apply("opMultiply", *p) for p in zip(cells, weights, strict=False)]
        )

    def tap(step: Step, offset: int) -> Steps:
        return Step(step.limit, plus=offset, edge="clamp"), step

    lines = [
        mixed([cell.moved((tap(down, y), tap(across, x)), (rows, columns)) for x in offsets], 1)
        for y in offsets
    ]
    return mixed(lines, 0)


def _check_axes(cell: Cell, spatial_axes: tuple[int, ...]) -> None:
    if cell.axes != spatial_axes:
        raise Refusal("it does not slide along the picture's rows and columns")
