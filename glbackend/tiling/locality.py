"""Finds out how a function's results follow its picture, by trying it at other sizes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from .. import ops
from ..common.dtypes import DType
from ..common.errors import ArgumentError, LimitError
from ..common.shapes import Shape
from ..common.trees import tree_leaves
from ..engine import tensor
from ..picture_calls import PictureFunction, Refusal, record_calls
from . import rules  # noqa: F401 - importing it fills the rules
from .survey import Survey

# Before its period is known, a function is tried at a size that leaves the same remainder as the
# picture's when divided by this. That suits strides and blocks of 2, 3, 4, ... 64.
_USUAL_PERIODS = 192
# A function may pad its picture to a multiple of some power of two that its strides do not show.
_LARGEST_HIDDEN_PERIOD = 64
_LARGEST_GUESSED_PERIOD = 32  # for a function whose calls cannot be followed
_MOST_LEADING_CHANNELS = 4  # RGBA; a longer axis there is taken for the rows


class Reach(NamedTuple):
    """For n pixels, a result has `n * scale + extra` places on `axis`, with some spoiled."""

    axis: int
    scale: Fraction
    extra: Fraction
    spoiled: tuple[int, int] = (0, 0)

    def extent(self, pixels: int) -> int:
        return int(pixels * self.scale + self.extra)


class Locality(NamedTuple):
    """For each direction, the period and each result's reach."""

    periods: Sequence[int]
    reaches: list[list[Reach]]
    depth: float = 0  # the most values that any one tensor holds for a pixel, if that is known
    shortest: Sequence[int] = (1, 1)  # the fewest pixels that a tile may have


class Subject:
    """A function and the shape of its picture, to be tried at other sizes."""

    def __init__(self, function: PictureFunction, shape: Shape, dtype: DType) -> None:
        if not 2 <= len(shape) <= 4 or 0 in shape:
            raise ArgumentError(f"expected [batch, height, width, channels], got shape {shape}")
        self._call, self._shape, self._dtype = function.call, shape, dtype
        channels_first = len(shape) == 2 or shape[-3] <= _MOST_LEADING_CHANNELS < shape[-1]
        rows = len(shape) - (2 if channels_first else 3)
        self.axes = rows, rows + 1
        declared = function.shape if len(function.shape or ()) == len(shape) else None
        self.fixed = [declared[axis] if declared else None for axis in self.axes]
        self._sides = [shape[axis] for axis in self.axes]

    def surveyed(self) -> Locality:
        """Follow the function's kernel calls at a few sizes, without running them."""
        try:
            return self._surveyed_from(self._near([_USUAL_PERIODS] * 2, [_USUAL_PERIODS] * 2))
        except ArgumentError as error:
            first_error = error
        try:  # it may need multiples of something else, which the picture's own sides are
            return self._surveyed_from(self._near(self._sides, [1, 1]))
        except ArgumentError as error:
            raise (first_error if isinstance(first_error, Refusal) else error) from None

    def _surveyed_from(self, shape: Shape) -> Locality:
        periods = self._survey(shape).periods
        try:
            return self._surveyed_at(periods)
        except Refusal:
            if any(_USUAL_PERIODS % period for period in periods):  # the trials would be huge
                raise
        return self._surveyed_at([math.lcm(period, _LARGEST_HIDDEN_PERIOD) for period in periods])

    def _surveyed_at(self, periods: Sequence[int]) -> Locality:
        """Refuse the function unless it does the same at sizes that are whole periods apart."""
        least = [max(_USUAL_PERIODS, 2 * period) for period in periods]
        # Only the picture's own size shows all, such as a crop to the first thousand columns.
        rows, columns = map(max, self._sides, [2 * side for side in least])
        try:
            survey = self._survey(self._near(least, periods))
            one_period_on = [side + period for side, period in zip(least, periods, strict=True)]
            larger = [self._survey(self._near(one_period_on, periods))]
            try:
                larger.append(self._survey(self._near([rows, columns], periods)))
            except LimitError:
                strips = [rows, least[1]], [least[0], columns]
                larger += [self._survey(self._near(sides, periods)) for sides in strips]
        except Refusal:
            raise
        except ArgumentError as error:
            raise Refusal(f"it fails at another size ({error})") from None
        for other in larger:
            survey.check_same(other)
        reaches = [
            [Reach(t.axis, t.scale, t.places - t.scale * size, t.spoiled) for t in tracks]
            for size, tracks in zip(survey.size, zip(*survey.results, strict=True), strict=True)
        ]
        periods = list(map(math.lcm, periods, survey.periods))
        return Locality(periods, reaches, survey.depth, survey.shortest)

    def measured(self, tile: int, overlap: int) -> Locality:
        """Run the function on small blank pictures, and see how its results grow with them."""
        # A power of two, up to a quarter of a tile, is taken to be a multiple of its strides.
        guess = min(_LARGEST_GUESSED_PERIOD, 1 << max(tile.bit_length() - 3, 0))
        shape = self._near([2 * (overlap + _LARGEST_GUESSED_PERIOD)] * 2, [guess] * 2)
        results, reaches = self._result_shapes(shape), []
        for axis, fixed in zip(self.axes, self.fixed, strict=True):
            if fixed:  # only one size can be tried, so the results are taken to be in proportion
                growth, befores, afters = fixed, [_resized(r, axis, 0) for r in results], results
            else:
                growth, befores = guess, results
                afters = self._result_shapes(_resized(shape, axis, shape[axis] + guess))
            triples = zip(results, befores, afters, strict=True)
            reaches.append(
                [_grown(*shapes, pixels=shape[axis], growth=growth) for shapes in triples]
            )
        periods = [
            math.lcm(1 if fixed else guess, *(reach.scale.denominator for reach in found))
            for fixed, found in zip(self.fixed, reaches, strict=True)
        ]
        return Locality(periods, reaches)

    def _survey(self, shape: Shape) -> Survey:
        return Survey(record_calls(self._call, shape, self._dtype), self.axes)

    def _result_shapes(self, shape: Shape) -> list[Shape]:
        if not (results := tree_leaves(self._call(ops.zeros(shape, self._dtype)))):
            raise ArgumentError("the function returns nothing, so it has no tiles")
        return [tensor(result).shape for result in results]

    def _near(self, least: Sequence[int], periods: Sequence[int]) -> Shape:
        """The picture's shape, with sides of at least these lengths wherever they are free."""
        shape = self._shape
        for axis, fixed, side, period in zip(self.axes, self.fixed, least, periods, strict=True):
            shape = _resized(shape, axis, fixed or at_least(side, like=shape[axis], period=period))
        return shape


def _grown(result: Shape, before: Shape, after: Shape, *, pixels: int, growth: int) -> Reach:
    """The reach of a result that went from `before` to `after` as `growth` pixels were added."""
    changed = [
        axis for axis, pair in enumerate(zip(before, after, strict=False)) if pair[0] < pair[1]
    ]
    if len(changed) != 1 or len(before) != len(after):
        raise ArgumentError(f"a result of shape {result} is no picture, so it has no tiles")
    (axis,) = changed
    scale = Fraction(after[axis] - before[axis], growth)
    return Reach(axis, scale, result[axis] - scale * pixels)


def _resized(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])


def at_least(least: int, *, like: int, period: int) -> int:
    """With the same remainder, strided windows fall on a tile as they do on the picture."""
    return least + (like - least) % period
