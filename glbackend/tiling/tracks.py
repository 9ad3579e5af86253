"""Follows a picture's rows, or its columns, through the tensors that are made from it.

A tile is cut out of the picture, so near its ends it lacks neighbours. A track counts how many
places at each end of a tensor are spoiled by that: all others have the untiled value.
"""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

from ..common.shapes import Shape, ceil_div, strides_of
from .tracing import Refusal


class Track(NamedTuple):
    axis: int
    places: int
    scale: Fraction = Fraction(1)  # places for each pixel of the picture
    spoiled: tuple[int, int] = (0, 0)
    step: int = 1  # along the axis, which after a reshape may hold more than the track

    def slid(self, places: int, *, span: int = 1, stride: int = 1, pad: int = 0) -> Track:
        """New place `p` reads `span` old ones, from `p * stride - pad` on."""
        before, after = self.spoiled
        last_good = (self.places - after - span + pad) // stride
        spoiled = max(0, ceil_div(before + pad, stride)), max(0, places - 1 - last_good)
        return Track(self.axis, places, self.scale / stride, spoiled)

    def spread(self, places: int, *, span: int, stride: int, pad: int = 0) -> Track:
        """Old place `p` goes into `span` new ones, from `p * stride - pad` on."""
        before, after = self.spoiled
        first_good = (before - 1) * stride - pad + span
        spoiled = max(0, first_good), max(0, places - (self.places - after) * stride + pad)
        return Track(self.axis, places, self.scale * stride, spoiled)


Tracks = tuple[Track, ...]  # the rows', and the columns'


def reshaped(tracks: Tracks, old: Shape, new: Shape) -> Tracks:
    moved = tracks if old == new else tuple(_moved(track, old, new) for track in tracks)
    # Where a track has an axis to itself, each element of that is a place: a pixel shuffle ends so.
    return tuple(
        track.spread(new[track.axis], span=track.step, stride=track.step)
        if has_own_axis(track, moved, new)
        else track
        for track in moved
    )


def has_own_axis(track: Track, tracks: Tracks, shape: Shape) -> bool:
    is_alone = [other.axis for other in tracks].count(track.axis) == 1
    return is_alone and track.places * track.step == shape[track.axis]


def _moved(track: Track, old: Shape, new: Shape) -> Track:
    """A reshape keeps the distance in memory from one place to the next."""
    distance = strides_of(old)[track.axis] * track.step
    length = distance * track.places
    for axis, stride in enumerate(strides_of(new)):
        if stride >= length or stride * new[axis] % length:
            continue
        if distance % stride == 0:
            return track._replace(axis=axis, step=distance // stride)
        if stride % distance == 0 == length % stride:  # the axis is cut into blocks
            block = stride // distance
            return track.slid(length // stride, span=block, stride=block)._replace(axis=axis)
    raise Refusal(f"a Reshape to {new} loses track of the picture's rows or columns")
