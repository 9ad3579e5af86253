"""Finds out how a function's results follow its picture: from its trace, or else by trial."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from .. import ops
from ..common.dtypes import DType
from ..common.errors import ArgumentError
from ..common.shapes import Shape
from ..common.trees import tree_leaves
from ..engine import tensor
from .functions import PictureFunction
from .rules import track_rule
from .survey import Survey
from .tracing import PictureTrace

_LARGEST_GUESSED_PERIOD = 32  # for a function whose calls cannot be followed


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

    @classmethod
    def of(cls, survey: Survey) -> Locality:
        reaches = [
            [Reach(t.axis, t.scale, t.places - t.scale * size, t.spoiled) for t in tracks]
            for size, tracks in zip(survey.size, zip(*survey.results, strict=True), strict=True)
        ]
        return cls(survey.periods, reaches, survey.depth, survey.shortest)


class Subject:
    """A function and the shape of its picture, to be tried at other sizes."""

    def __init__(
        self, function: PictureFunction, shape: Shape, dtype: DType, channels_first: bool
    ) -> None:
        if not 2 <= len(shape) <= 4 or 0 in shape:
            raise ArgumentError(f"expected [batch, height, width, channels], got shape {shape}")
        self._call, self._shape, self._dtype = function.call, shape, dtype
        declared = function.shape if len(function.shape or ()) == len(shape) else None
        rows = len(shape) - (2 if channels_first or len(shape) == 2 else 3)
        self.axes = rows, rows + 1
        self.fixed = [declared[axis] if declared else None for axis in self.axes]
        self.sides = [shape[axis] for axis in self.axes]

    def survey(self, sides: Sequence[int]) -> Survey:
        """Follow the function's calls for a picture of that size, or of the one that it takes."""
        trace = PictureTrace(self._call, self._shape_for(sides), self._dtype)
        return Survey(trace, self.axes, track_rule)

    def measured(self, tile: int, overlap: int) -> Locality:
        """Run the function on small blank pictures, and see how its results grow with them."""
        # A power of two, up to a quarter of a tile, is taken to be a multiple of its strides.
        guess = min(_LARGEST_GUESSED_PERIOD, 1 << max(tile.bit_length() - 3, 0))
        least = 2 * (overlap + _LARGEST_GUESSED_PERIOD)
        shape = self._shape_for([at_least(least, like=side, period=guess) for side in self.sides])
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

    def _result_shapes(self, shape: Shape) -> list[Shape]:
        if not (results := tree_leaves(self._call(ops.zeros(shape, self._dtype)))):
            raise ArgumentError("the function returns nothing, so it has no tiles")
        return [tensor(result).shape for result in results]

    def _shape_for(self, sides: Sequence[int]) -> Shape:
        shape = self._shape
        for axis, fixed, side in zip(self.axes, self.fixed, sides, strict=True):
            shape = _resized(shape, axis, fixed or side)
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
