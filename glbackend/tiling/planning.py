"""Decides where to cut a picture into tiles, and where to join their results."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import NamedTuple

from ..common.dtypes import DType
from ..common.errors import ArgumentError, ModelError
from ..common.picture_axes import CHANNEL_COUNTS, has_channels_first
from ..common.shapes import Shape, ceil_div, round_up
from .functions import PictureFunction
from .locality import Locality, Reach, Subject, at_least
from .patterns import LONGEST_PATTERN
from .tracing import Refusal

# A function that holds more values than this for each pixel gets smaller tiles, so that a tile
# takes about as much memory whatever the function.
_DEPTH_OF_A_FULL_TILE = 16


class Direction(NamedTuple):
    """How the picture's rows, or its columns, are cut. All tiles have one length."""

    axis: int
    size: int
    length: int
    starts: list[int]
    reaches: list[Reach]  # one for each result

    def kept(self, number: int, result: int) -> tuple[slice, slice]:
        """The part of a tile's result to keep, and where that goes in the whole result."""
        first, last = self._cut(number, result), self._cut(number + 1, result)
        shift = int(self.starts[number] * self.reaches[result].scale)
        return slice(first - shift, last - shift), slice(first, last)

    def _cut(self, number: int, result: int) -> int:
        """Where a tile takes over from the one before: midway between their spoiled ends."""
        reach = self.reaches[result]
        if number in (0, len(self.starts)):
            return reach.extent(self.size) if number else 0
        start = int(self.starts[number] * reach.scale)
        stop = reach.extent(self.starts[number - 1] + self.length)
        return min(max((start + reach.spoiled[0] + stop - reach.spoiled[1]) // 2, start), stop)


def plan_tiles(
    function: PictureFunction,
    shape: Shape,
    dtype: DType,
    *,
    tile: int,
    overlap: int | None,
    any_layout: bool = False,
) -> list[Direction]:
    """Raises `Refusal` if the function is not local, unless there is an `overlap`.

    With `any_layout`, a shape that could have its channels at either end is tried both ways.
    """
    is_first = len(shape) > 2 and has_channels_first(shape, function.prefers_channels_first)
    subject = Subject(function, shape, dtype, is_first)
    try:
        return _proven_tiles(subject, tile, overlap)
    except Refusal:
        if any_layout and len(shape) > 2 and not shape[-1] <= max(CHANNEL_COUNTS) < shape[-3]:
            with suppress(ArgumentError):
                return _proven_tiles(Subject(function, shape, dtype, not is_first), tile, overlap)
        if overlap is None:
            raise
        return _tiles(subject, subject.measured(tile, overlap), tile, overlap)


def _proven_tiles(subject: Subject, tile: int, overlap: int | None) -> list[Direction]:
    """Tiles for which the function makes the same calls as for the whole picture."""
    whole = subject.survey(subject.sides)

    def checked(locality: Locality) -> list[Direction]:
        directions = _tiles(subject, locality, tile, overlap)
        sides = [direction.length for direction in directions]
        if sides == subject.sides:  # one tile proves nothing of the scale, which callers may use
            sides = [side + period for side, period in zip(sides, locality.periods, strict=True)]
        try:
            part = subject.survey(sides)
        except Refusal:
            raise
        except (ArgumentError, ModelError) as error:
            raise Refusal(f"it fails at another size ({error})") from None
        whole.check_same(part)
        return directions

    locality = Locality.of(whole)
    try:
        return checked(locality)
    except Refusal:
        # It may pad its picture to a multiple of some power of two that its strides do not show.
        pairs = zip(locality.periods, subject.fixed, strict=True)
        periods = [
            period if fixed else math.lcm(period, LONGEST_PATTERN) for period, fixed in pairs
        ]
    return checked(locality._replace(periods=periods))


def _tiles(subject: Subject, locality: Locality, tile: int, overlap: int | None) -> list[Direction]:
    slimming = math.sqrt(_DEPTH_OF_A_FULL_TILE / max(locality.depth, _DEPTH_OF_A_FULL_TILE))
    directions = []
    for which, axis in enumerate(subject.axes):
        size, fixed = subject.sides[which], subject.fixed[which]
        period, reaches = locality.periods[which], locality.reaches[which]
        # Neighbours share enough pixels to leave no gap between their unspoiled results.
        gaps = [((sum(r.spoiled) if overlap is None else 0) - r.extra) / r.scale for r in reaches]
        shared = max(math.ceil(max(gaps)), 2 * (overlap or 0))
        side = min(tile, max(math.ceil(tile * slimming), 2 * shared))  # never mostly margin
        length = fixed or _tile_length(size, side, shared, period, locality.shortest[which])
        starts = _starts(size, length, shared, period)
        directions.append(Direction(axis, size, length, starts, reaches))
    return directions


def _tile_length(size: int, tile: int, shared: int, period: int, least: int) -> int:
    """The shortest, of at least `least` pixels, that needs no more tiles than `tile` would."""
    stride = round_up(ceil_div(max(size - shared, 1), ceil_div(size, tile)), period)
    return min(size, at_least(max(stride + shared, least), like=size, period=period))


def _starts(size: int, length: int, shared: int, period: int) -> list[int]:
    """The last tile moves back to end with the picture, where the function pads as it should."""
    stride = (length - shared) // period * period
    if size != length and (size < length or stride < 1 or (size - length) % period):
        raise ArgumentError(
            f"the model takes a side of {length} pixels, of which neighbouring tiles share {shared}"
            f", and tiles start at multiples of {period}; those cannot cover a side of {size}"
        )
    return [*range(0, size - length, max(stride, 1)), size - length]
