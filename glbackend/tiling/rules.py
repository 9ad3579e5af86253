"""What each local form of kernel does to the tracks of a picture. Any other stops `tiled`."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import replace
from fractions import Fraction

from ..common.shapes import ceil_div, reduced_shape, with_rank
from ..engine import forms
from ..engine.calls import Call
from .assignments import assignment_of
from .patterns import lookup_in
from .survey import Survey, Tracked
from .tracing import Refusal
from .tracks import Track


@functools.singledispatch
def track_rule(form: forms.Form | None, survey: Survey, call: Call) -> Tracked | list[Tracked]:
    raise Refusal(f"{forms.name_of(call)} is not known to be local")


@track_rule.register
def _elementwise(form: forms.Elementwise, survey: Survey, call: Call) -> Tracked:
    shape = call.outputs[0].shape
    survey.note({name: value for name, value in call.attrs.items() if name != form.shape_attr})
    return survey.aligned([(x, with_rank(x.shape, len(shape))) for x in call.tensors]), shape


@track_rule.register
def _along_axes(form: forms.AlongAxes, survey: Survey, call: Call) -> Tracked:
    (x,), axes, shape = call.tensors, form.axes(call), call.outputs[0].shape
    survey.note(call.attrs)
    if isinstance(form, forms.Reduction):
        shape = reduced_shape(x.shape, axes, keep_dims=True)
    return survey.tracks(x, mixed=axes), shape


@track_rule.register
def _last_axes(form: forms.LastAxes, survey: Survey, call: Call) -> Tracked:
    x, *others = call.tensors
    survey.weights(*others)
    survey.note(call.attrs)
    if any(name not in form.shared for name in call.kernel.inputs[1:] if name in call.inputs):
        raise Refusal("its other operands vary across the picture")
    return survey.tracks(x, mixed=range(x.ndim - form.count, x.ndim)), call.outputs[0].shape


@track_rule.register
def _product(form: forms.MatrixProduct, survey: Survey, call: Call) -> Tracked:
    shape = call.outputs[0].shape
    rows, columns = len(shape) - 2, len(shape) - 1
    survey.note(call.attrs)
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
    if any(t.axis < rows and c[t.axis] > 1 for t in found[0] for c in constants):
        raise Refusal("its matrices vary across the picture")
    return survey.aligned([], *found), shape


@track_rule.register
def _contraction(form: forms.Contraction, survey: Survey, call: Call) -> Tracked:
    output, found, in_constants = form.output, [], ""
    survey.note(call.attrs)
    for x, term, shape in zip(call.tensors, form.terms, form.shapes, strict=True):
        if survey.is_constant(x):
            survey.weights(x)
            in_constants += term
            continue
        mixed = [axis for axis, c in enumerate(term) if c not in output or term.count(c) > 1]
        tracks = survey.tracks(x, shape, mixed=mixed)
        found.append(tuple(track._replace(axis=output.index(term[track.axis])) for track in tracks))
    if any(output[track.axis] in in_constants for track in found[0]):
        raise Refusal("a constant varies across the picture")
    sizes = dict(zip("".join(form.terms), itertools.chain(*form.shapes), strict=True))
    return survey.aligned([], *found), tuple(sizes[letter] for letter in output)


@track_rule.register(forms.Convolution)
@track_rule.register(forms.Pool)
@track_rule.register(forms.Morphology)
def _sliding(form: forms.Sliding, survey: Survey, call: Call) -> Tracked:
    (x, *filters), shape, window = call.tensors, call.outputs[0].shape, form.window
    role = form.role if isinstance(form, forms.Convolution) else "result"
    if role == "filter":
        raise Refusal("it sums over the whole picture")
    survey.tracks(x, mixed=[form.channel_axis])
    survey.weights(*filters)
    survey.note(replace(form, window=replace(window, input_size=(), output_size=())))
    move = Track.spread if role == "image" else Track.slid

    def slide(track: Track) -> Track | None:
        if track.axis not in form.spatial_axes:
            return None
        side = form.spatial_axes.index(track.axis)
        span = (window.filter_size[side] - 1) * window.dilations[side] + 1
        stride, pad = window.strides[side], window.pad_before[side]
        return move(track, shape[track.axis], span=span, stride=stride, pad=pad)

    return survey.changed(x, slide), shape


@track_rule.register
def _resize(form: forms.Resize, survey: Survey, call: Call) -> Tracked:
    shape = call.outputs[0].shape
    if call.attrs.get("align_corners"):
        raise Refusal("with align_corners, it depends on the picture's size")
    survey.note({**call.attrs, "size": None})

    def stretch(track: Track) -> Track | None:
        if track.axis not in (1, 2):
            return None
        widening = ceil_div(track.places, shape[track.axis]) if form.widens else 1
        return _stretched(track, shape[track.axis], form.reach * widening)

    return survey.changed(call.tensors[0], stretch), shape


@track_rule.register
def _reshaping(form: forms.Reshaping, survey: Survey, call: Call) -> Tracked:
    return survey.as_made(call.tensors[0])


@track_rule.register
def _transposition(form: forms.Transposition, survey: Survey, call: Call) -> Tracked:
    survey.note(form.order)
    tracks = survey.tracks(call.tensors[0], form.split)
    moved = tuple(track._replace(axis=form.order.index(track.axis)) for track in tracks)
    return moved, tuple(form.split[axis] for axis in form.order)


@track_rule.register
def _slices(form: forms.Slices, survey: Survey, call: Call) -> list[Tracked]:
    x = call.tensors[0]

    def part(ranges: list[range]) -> Tracked:
        def cut(track: Track) -> Track | None:
            if (kept := ranges[track.axis]) == range(x.shape[track.axis]):
                return None
            if kept.step < 0:
                raise Refusal("it flips the picture")
            return track.slid(len(kept), stride=kept.step, pad=-kept.start)

        survey.note([(kept.start, kept.step) for kept in ranges])
        return survey.changed(x, cut), tuple(map(len, ranges))

    return list(map(part, form.ranges))


@track_rule.register
def _padded(form: forms.Padded, survey: Survey, call: Call) -> Tracked:
    x, shape = call.tensors[0], call.outputs[0].shape
    survey.note(call.attrs)
    for direction, track in enumerate(survey.tracks(x)):
        before, after = form.pairs[track.axis]
        if form.mirror and (before or after):  # it must not copy the tile's far, spoiled end
            mirrored = max(before + track.spoiled[1], after + track.spoiled[0])
            survey.needs(mirrored + 1, track, direction)

    def widen(track: Track) -> Track | None:
        pair = form.pairs[track.axis]
        return track.slid(shape[track.axis], pad=pair[0]) if any(pair) else None

    return survey.changed(x, widen), shape


@track_rule.register
def _blocks(form: forms.Blocks, survey: Survey, call: Call) -> Tracked:
    x, shape = call.tensors[0], call.outputs[0].shape
    move = Track.slid if form.to_batch else Track.spread
    survey.tracks(x, mixed=[0])
    survey.note(form)

    def regroup(track: Track) -> Track | None:
        if track.axis > len(form.block):
            return None
        size, (before, _) = form.block[track.axis - 1], form.margins[track.axis - 1]
        return move(track, shape[track.axis], span=size, stride=size, pad=before)

    return survey.changed(x, regroup), shape


@track_rule.register
def _join(form: forms.Join, survey: Survey, call: Call) -> Tracked:
    (axis,), parts = form.axes(call), form.parts(call)
    survey.note(axis)
    for part in parts:
        if not survey.is_constant(part[0]):
            survey.tracks(*part, mixed=[axis])
        else:
            survey.note(part[1][axis])
    return survey.aligned(parts), call.outputs[0].shape


@track_rule.register
def _repeated(form: forms.Repeated, survey: Survey, call: Call) -> Tracked:
    repeated = [axis for axis, count in enumerate(form.counts) if count != 1]
    return survey.tracks(call.tensors[0], mixed=repeated), call.outputs[0].shape


@track_rule.register
def _gathering(form: forms.Gathering, survey: Survey, call: Call) -> Tracked:
    (x, indices), axis, shape = call.tensors, form.axis, call.outputs[0].shape
    if form.batch_dims:
        raise Refusal("it has batch_dims")
    survey.note(axis)
    if survey.is_constant(x):  # a lookup table
        survey.weights(x)
        return tuple(t._replace(axis=t.axis + axis) for t in survey.tracks(indices)), shape
    if all(track.axis != axis for track in survey.tracks(x)):
        survey.weights(indices)

    def resample(track: Track) -> Track | None:
        if track.axis != axis:
            return None
        if not survey.is_constant(indices) or not (found := lookup_in(indices, track.places)):
            raise Refusal("it picks rows or columns from anywhere")
        survey.note(found)
        first, last = min(found.pluses), max(found.pluses)
        if found.times == found.over:
            return track.slid(len(indices), span=last - first + 1, pad=-first)
        return _stretched(track, len(indices), ceil_div(max(-first, last), found.over))

    tracks, shift = survey.changed(x, resample), indices.ndim - 1
    return tuple(t._replace(axis=t.axis + shift) if t.axis > axis else t for t in tracks), shape


@track_rule.register(forms.Coordinates)
@track_rule.register(forms.DynamicBlock)
def _assignment(form: forms.Form, survey: Survey, call: Call) -> Tracked:
    """Some channels of a picture are replaced."""
    known = next(x for x in call.tensors if not survey.is_constant(x))
    tracks, shape = survey.as_made(known)
    old, new, axis, places = assignment_of(form, call, shape, [t.axis for t in tracks])
    for value, layout in (old, new):
        if not survey.is_constant(value):
            survey.tracks(value, layout, mixed=[axis])
    survey.note(axis, places)
    return survey.aligned([old, new]), old[1]


def _stretched(track: Track, places: int, reach: int) -> Track:
    """Each new place reads at most `reach` old ones to each side of the one under it."""
    ratio = Fraction(places, track.places)
    before, after = (math.ceil((count + reach) * ratio) for count in track.spoiled)
    rounding = int(ratio.denominator > 1)
    return Track(track.axis, places, track.scale * ratio, (before + rounding, after + rounding))
