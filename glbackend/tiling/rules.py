"""What each local kernel does to the tracks of a picture. Any other kernel stops `tiled`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ..common.shapes import Shape, as_axis, as_ints, ceil_div, reduced_shape, with_rank
from ..kernels.equations import parse_equation
from ..kernels.padding import as_pairs
from ..kernels.shape import depth_to_space_plan
from ..picture_calls import KernelCall, Refusal, kinds
from .survey import Survey, Tracked, rule
from .tracks import Track, Tracks

_LAST_AXIS = ("LRN", "LayerNorm", "TopK")
_ONE_AXIS = {"Softmax": "dim", "Cumsum": "axis", "Cumprod": "axis"}
# How many old places a new one reads, to each side of those that it covers.
_RESIZE_REACH = {
    "ResizeNearestNeighbor": 0,
    "ResizeArea": 0,
    "ResizeBilinear": 1,
    "ResizeBicubic": 2,
}


@rule(*kinds.ELEMENTWISE)
def elementwise(survey: Survey, call: KernelCall) -> Tracked:
    shape = call.outputs[0].shape
    tracks = survey.aligned([(x, with_rank(x.shape, len(shape))) for x in call.tensors])
    return tracks, shape


@rule(*_LAST_AXIS, *_ONE_AXIS)
def along_one_axis(survey: Survey, call: KernelCall) -> Tracked:
    x, *others = call.tensors
    survey.weights(*others)
    axis = call.attrs[_ONE_AXIS[call.kernel]] if call.kernel in _ONE_AXIS else -1
    return survey.tracks(x, mixed=[as_axis(axis, x.ndim)]), call.outputs[0].shape


@rule("Sum", "Mean", "Prod", "Max", "Min", "All", "Any", "ArgMax", "ArgMin")
def reduction(survey: Survey, call: KernelCall) -> Tracked:
    x, axes = call.inputs["x"], kinds.reduced_axes(call)
    return survey.tracks(x, mixed=axes), reduced_shape(x.shape, axes, keep_dims=True)


@rule("OneHot")
def one_hot(survey: Survey, call: KernelCall) -> Tracked:
    return survey.tracks(call.inputs["indices"]), call.outputs[0].shape


@rule("BatchMatMul", "_FusedMatMul")
def product(survey: Survey, call: KernelCall) -> Tracked:
    shape = call.outputs[0].shape
    rows, columns = len(shape) - 2, len(shape) - 1
    found, constants = [], []
    # Each operand has one of the result's last two axes, and the axis that is summed over.
    for name, kept, summed in (("a", rows, columns), ("b", columns, rows)):
        x = call.inputs[name]
        mixed, own = (kept, summed) if call.attrs[f"transpose_{name}"] else (summed, kept)
        if survey.is_constant(x):
            survey.weights(x)
            constants.append(with_rank(x.shape, len(shape)))
        else:
            tracks = survey.tracks(x, with_rank(x.shape, len(shape)), mixed=[mixed])
            found.append(tuple(t._replace(axis=kept) if t.axis == own else t for t in tracks))
    if not found or any(t.axis < rows and c[t.axis] > 1 for t in found[0] for c in constants):
        raise Refusal("its matrices vary across the picture")
    return survey.aligned(
        [(x, with_rank(x.shape, len(shape))) for x in call.tensors[2:]], *found
    ), shape


@rule("Einsum")
def einsum(survey: Survey, call: KernelCall) -> Tracked:
    equation = parse_equation(call.attrs["equation"], [x.shape for x in call.tensors])
    output, found, in_constants = equation.output, [], ""
    for x, term in zip(call.tensors, equation.terms, strict=True):
        if survey.is_constant(x):
            survey.weights(x)
            in_constants += term
            continue
        mixed = [axis for axis, c in enumerate(term) if c not in output or term.count(c) > 1]
        tracks = survey.tracks(x, equation.shape_of(term), mixed=mixed)
        found.append(tuple(track._replace(axis=output.index(term[track.axis])) for track in tracks))
    if any(output[track.axis] in in_constants for track in found[0]):
        raise Refusal("a constant varies across the picture")
    return survey.aligned([], *found), equation.shape_of(output)


@rule(*kinds.CONVOLUTIONS, *kinds.TRANSPOSED_CONVOLUTIONS, "MaxPool", "AvgPool", "Dilation2D")
def sliding_window(survey: Survey, call: KernelCall) -> Tracked:
    (x, *others), shape = call.tensors, call.outputs[0].shape
    window, spatial_axes, channel_axis = kinds.sliding_of(call)
    move = Track.spread if call.kernel in kinds.TRANSPOSED_CONVOLUTIONS else Track.slid
    survey.tracks(x, mixed=[channel_axis])
    survey.note(window.pad_before)

    def slide(track: Track) -> Track | None:
        if track.axis not in spatial_axes:
            return None
        side = spatial_axes.index(track.axis)
        span = (window.filter_size[side] - 1) * window.dilations[side] + 1
        stride, pad = window.strides[side], window.pad_before[side]
        return move(track, shape[track.axis], span=span, stride=stride, pad=pad)

    # After the filter come a bias and slopes, which broadcast unless they are vectors.
    survey.weights(*others[:1], *(item for item in others[1:] if item.ndim == 1))
    broadcast = [(item, with_rank(item.shape, 4)) for item in others[1:] if item.ndim != 1]
    return survey.aligned(broadcast, survey.changed(x, slide)), shape


@rule(*_RESIZE_REACH)
def resize(survey: Survey, call: KernelCall) -> Tracked:
    shape = call.outputs[0].shape
    if call.attrs.get("align_corners"):
        raise Refusal("with align_corners, it depends on the picture's size")

    def stretch(track: Track) -> Track | None:
        if track.axis not in (1, 2):
            return None
        places, reach = shape[track.axis], _RESIZE_REACH[call.kernel]
        if call.attrs.get("convention") == "pillow":  # its filter widens as the picture shrinks
            reach *= ceil_div(track.places, places)
        return _stretched(track, places, reach)

    return survey.changed(call.inputs["images"], stretch), shape


@rule("Transpose")
def transpose(survey: Survey, call: KernelCall) -> Tracked:
    x = call.inputs["x"]
    order = [as_axis(axis, x.ndim) for axis in as_ints(call.attrs["perm"], "perm")]
    return _transposed(survey.tracks(x), x.shape, order)


@rule("DepthToSpace")
def depth_to_space(survey: Survey, call: KernelCall) -> Tracked:
    x = call.inputs["x"]
    split, order, _ = depth_to_space_plan(x.shape, **call.attrs)
    return _transposed(survey.tracks(x, split), split, order)


@rule(*kinds.SLICES)
def slices(survey: Survey, call: KernelCall) -> list[Tracked]:
    x = call.tensors[0]

    def part(ranges: list[range]) -> Tracked:
        def cut(track: Track) -> Track | None:
            if (kept := ranges[track.axis]) == range(x.shape[track.axis]):
                return None
            if kept.step < 0:
                raise Refusal("it flips the picture")
            survey.note(kept.start)
            return track.slid(len(kept), stride=kept.step, pad=-kept.start)

        return survey.changed(x, cut), tuple(map(len, ranges))

    return list(map(part, kinds.kept_ranges(call)))


@rule("PadV2", "MirrorPad")
def pad(survey: Survey, call: KernelCall) -> Tracked:
    x, shape = call.inputs["x"], call.outputs[0].shape
    pairs = as_pairs(call.attrs["paddings"], "paddings", x.ndim)
    if call.kernel == "MirrorPad":  # what it copies must lie clear of the tile's far, spoiled end
        for direction, track in enumerate(survey.tracks(x)):
            before, after = pairs[track.axis]
            if before or after:
                mirrored = max(before + track.spoiled[1], after + track.spoiled[0])
                survey.needs(mirrored + 1, track, direction)

    def widen(track: Track) -> Track | None:
        pair = pairs[track.axis]
        return track.slid(shape[track.axis], pad=pair[0]) if any(pair) else None

    return survey.changed(x, widen), shape


@rule("SpaceToBatchND", "BatchToSpaceND")
def blocks(survey: Survey, call: KernelCall) -> Tracked:
    x, shape = call.inputs["x"], call.outputs[0].shape
    block = as_ints(call.attrs["block_shape"], "block_shape")
    move, name = (Track.slid, "paddings") if "paddings" in call.attrs else (Track.spread, "crops")
    pairs = as_pairs(call.attrs[name], name, len(block))
    survey.tracks(x, mixed=[0])

    def regroup(track: Track) -> Track | None:
        if track.axis > len(block):
            return None
        size, (before, _) = block[track.axis - 1], pairs[track.axis - 1]
        return move(track, shape[track.axis], span=size, stride=size, pad=before)

    return survey.changed(x, regroup), shape


@rule("Concat", "Pack")
def join(survey: Survey, call: KernelCall) -> Tracked:
    shape = call.outputs[0].shape
    axis, new = as_axis(call.attrs["axis"], len(shape)), (1,) if call.kernel == "Pack" else ()
    parts = [(x, (*x.shape[:axis], *new, *x.shape[axis:])) for x in call.tensors if x.size]
    for part in parts:
        if not survey.is_constant(part[0]):
            survey.tracks(*part, mixed=[axis])
    return survey.aligned(parts), shape


@rule("Tile")
def tile(survey: Survey, call: KernelCall) -> Tracked:
    x, shape = call.inputs["x"], call.outputs[0].shape
    repeated = [axis for axis, extent in enumerate(x.shape) if extent != shape[axis]]
    return survey.tracks(x, mixed=repeated), shape


@rule("GatherV2")
def gather(survey: Survey, call: KernelCall) -> Tracked:
    x, indices, shape = call.inputs["x"], call.inputs["indices"], call.outputs[0].shape
    axis = as_axis(call.attrs["axis"], x.ndim)
    if call.attrs["batch_dims"]:
        raise Refusal("it has batch_dims")
    if survey.is_constant(x):  # a lookup table
        survey.weights(x)
        return tuple(t._replace(axis=t.axis + axis) for t in survey.tracks(indices)), shape
    if all(track.axis != axis for track in survey.tracks(x)):
        survey.weights(indices)
    tracks = survey.changed(x, lambda t: _resampled(survey, call, t) if t.axis == axis else None)
    shift = indices.ndim - 1
    return tuple(t._replace(axis=t.axis + shift) if t.axis > axis else t for t in tracks), shape


def _resampled(survey: Survey, call: KernelCall, track: Track) -> Track:
    """ONNX's repeated edges and cubic resizes are gathers along the picture."""
    indices = call.inputs["indices"]
    if margins := kinds.edge_padding(call):
        return track.slid(indices.size, pad=margins[0])
    if not survey.is_constant(indices) or not indices.storage.has_value or not indices.ndim:
        raise Refusal("it picks rows or columns from anywhere")
    if (pattern := kinds.resize_pattern(indices.numpy(), track.places)) is None:
        raise Refusal("it picks rows or columns from anywhere")
    survey.note(pattern)
    return _stretched(track, len(indices), int(np.abs(pattern).max()))


def _stretched(track: Track, places: int, reach: int) -> Track:
    """Each new place reads at most `reach` old ones to each side of the one under it."""
    ratio = Fraction(places, track.places)
    before, after = (math.ceil((count + reach) * ratio) for count in track.spoiled)
    rounding = int(ratio.denominator > 1)
    return Track(track.axis, places, track.scale * ratio, (before + rounding, after + rounding))


def _transposed(tracks: Tracks, shape: Shape, order: Sequence[int]) -> Tracked:
    moved = tuple(track._replace(axis=order.index(track.axis)) for track in tracks)
    return moved, tuple(shape[axis] for axis in order)
