"""Rules for kernels that only move elements."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...common.dtypes import Array, to_array
from ...common.shapes import as_axis, as_ints, with_rank
from ...kernels.padding import as_pairs
from ...kernels.shape import depth_to_space_plan
from ...picture_calls import KernelCall, Refusal
from ...picture_calls.kinds import SLICES, edge_padding, kept_ranges, resize_pattern
from .cells import Border, Cell, convolve
from .translation import Translation, check_across_channels, rule
from .vectors import Pair


@rule("Transpose")
def transpose(translation: Translation, call: KernelCall) -> Cell:
    x = call.inputs["x"]
    order = [as_axis(axis, x.ndim) for axis in as_ints(call.attrs["perm"], "perm")]
    return translation.cell(x, waiting=True).transposed(order)


@rule("DepthToSpace")
def depth_to_space(translation: Translation, call: KernelCall) -> Cell:
    x = call.inputs["x"]
    split, order, _ = depth_to_space_plan(x.shape, **call.attrs)
    return translation.cell(x, split).transposed(order)


@rule(*SLICES)
def slices(translation: Translation, call: KernelCall) -> list[Cell]:
    cell, parts = translation.cell(call.tensors[0]), []
    for ranges in kept_ranges(call):
        cut = [axis for axis, kept in enumerate(ranges) if kept != range(cell.shape[axis])]
        check_across_channels(cell, *cut)
        elements = cell.elements
        for axis in cut:
            elements = elements.take(np.array(ranges[axis], int), axis)
        parts.append(replace(cell, elements=elements))
    return parts


@rule("GatherV2")
def gather(translation: Translation, call: KernelCall) -> Cell:
    x, axis = call.inputs["x"], as_axis(call.attrs["axis"], call.inputs["x"].ndim)
    indices = translation.weights(call.inputs["indices"]).astype(int).ravel()
    cell = translation.cell(x, waiting=True)
    if axis in cell.axes and (margins := edge_padding(call)):
        return _with_repeated_edge(cell, cell.axes.index(axis), margins)
    cell = translation.cell(x)
    if axis in cell.axes and not call.attrs["batch_dims"] and call.inputs["indices"].ndim:
        pattern = resize_pattern(indices.reshape(call.inputs["indices"].shape), x.shape[axis])
        if pattern is not None and call.outputs[0].shape[axis] == len(pattern) * x.shape[axis]:
            return _neighbours(cell, axis, pattern)
    check_across_channels(cell, axis)
    if call.attrs["batch_dims"] or not all(0 <= index < cell.shape[axis] for index in indices):
        raise Refusal("it has batch_dims, or an index out of range")
    return replace(cell, elements=cell.elements.take(indices, axis))


def _neighbours(cell: Cell, axis: int, pattern: Array) -> Cell:
    """Give each place on `axis` a new place for each row of offsets, and an axis of taps."""
    planes = np.moveaxis(cell.elements, cell.axes, (0, 1))
    flat = replace(cell, elements=planes.reshape(*cell.scale, -1), axes=(0, 1))
    shifted = {}
    for offset in np.unique(pattern).tolist():
        tap = (offset, 0) if axis == cell.axes[0] else (0, offset)
        moved = (
            convolve(flat, {tap: np.eye(flat.elements.shape[2])}, "clamp", 2) if offset else flat
        )
        shifted[offset] = np.moveaxis(moved.elements.reshape(planes.shape), (0, 1), cell.axes)
    shape = cell.elements.shape
    elements = np.stack([shifted[offset] for offset in pattern.flat], axis + 1)
    elements = elements.reshape(*shape[:axis], -1, pattern.shape[1], *shape[axis + 1 :])
    rows, columns = (other + (other > axis) for other in cell.axes)
    return replace(cell, elements=elements, axes=(rows, columns))


def _with_repeated_edge(cell: Cell, direction: int, margins: Pair) -> Cell:
    border = cell.border or Border((0, 0), (0, 0), "clamp")
    if border.edge != "clamp" or cell.dilation:
        raise Refusal("it pads a picture that is padded already")
    sides = np.array([border.before, border.after])
    sides[:, direction] += margins
    before, after = map(tuple, sides.tolist())
    return replace(cell, border=Border(before, after, "clamp"))


@rule("Concat", "Pack")
def join(translation: Translation, call: KernelCall) -> Cell:
    axis = as_axis(call.attrs["axis"], call.outputs[0].ndim)
    parts, new = [x for x in call.tensors if x.size], (1,) if call.kernel == "Pack" else ()
    cells = translation.operands(parts, [(*x.shape[:axis], *new, *x.shape[axis:]) for x in parts])
    check_across_channels(cells[0], axis)
    return replace(cells[0], elements=np.concatenate([cell.elements for cell in cells], axis))


@rule("Tile", "BroadcastTo")
def repeat(translation: Translation, call: KernelCall) -> Cell:
    x, shape = call.inputs["x"], call.outputs[0].shape
    cell = translation.cell(x, with_rank(x.shape, len(shape)))
    counts = [new // old for new, old in zip(shape, cell.shape, strict=True)]
    check_across_channels(cell, *(axis for axis, count in enumerate(counts) if count > 1))
    return replace(cell, elements=np.tile(cell.elements, counts))


@rule("PadV2", "MirrorPad")
def pad(translation: Translation, call: KernelCall) -> Cell:
    cell = translation.cell(call.inputs["x"])
    pairs = as_pairs(call.attrs["paddings"], "paddings", cell.elements.ndim)
    across = [(0, 0) if axis in cell.axes else pair for axis, pair in enumerate(pairs)]
    constant, _ = to_array(call.attrs.get("constant_value", 0), call.outputs[0].dtype)
    value, mode = float(constant), call.attrs.get("mode")
    # Numbers from 1 on stand for the elements, so that NumPy can pad them. 0 is the constant.
    places = np.arange(1, cell.elements.size + 1).reshape(cell.elements.shape)
    choices = np.array([value, *cell.elements.flat], object)
    cell = replace(cell, elements=choices[np.pad(places, np.array(across), mode or "constant")])
    (top, bottom), (left, right) = (pairs[axis] for axis in cell.axes)
    if not any((top, bottom, left, right)):
        return cell
    if value:
        raise Refusal(f"it surrounds the picture with {value}, not with zeros")
    return replace(cell, border=Border((top, left), (bottom, right), mode or "zero"))
