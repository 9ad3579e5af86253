"""Where a pixel reads from. Pads, crops, strides and enlargements only change that place."""

from __future__ import annotations

from fractions import Fraction
from typing import Any, Literal, NamedTuple

Pair = tuple[int, int]  # along rows, then along columns
Edge = Literal["unreached", "zero", "clamp", "reflect", "symmetric"]  # what lies beyond a picture


class Length(int):
    """A number of places that grows by `slope` with each pixel of the video's side."""

    slope: Fraction

    def __new__(cls, value: int, slope: Fraction | int) -> Length:
        length = super().__new__(cls, value)
        length.slope = Fraction(slope)
        return length

    def __add__(self, other: int) -> Length:
        return Length(int(self) + int(other), self.slope + slope_of(other))

    def __sub__(self, other: int) -> Length:
        return Length(int(self) - int(other), self.slope - slope_of(other))

    def __mul__(self, factor: int) -> Length:
        return Length(int(self) * factor, self.slope * factor)

    __rmul__ = __mul__

    def resized(self, places: int, ratio: Fraction | int = 1) -> Length:
        """The length of a picture that has `ratio` places for each of this one's."""
        return Length(places, self.slope * ratio)


def slope_of(number: int) -> Fraction:
    return number.slope if isinstance(number, Length) else Fraction(0)


class Step(NamedTuple):
    """Place `p` reads place `(p * times + plus) // over` of a picture of `limit` places.

    The numbers are ints at one size of video, and `Measure`s once they hold for every size.
    """

    limit: Any
    times: Any = 1
    plus: Any = 0
    over: Any = 1
    edge: Edge = "unreached"


Steps = tuple[Step, ...]  # from the picture that is read to the one that reads it
Route = tuple[Steps, Steps]

HERE: Route = ((), ())


def joined(first: Route, second: Route) -> Route:
    return first[0] + second[0], first[1] + second[1]


def along(direction: int, *steps: Step) -> Route:
    return ((), steps) if direction else (steps, ())


def padding(limit: Length, before: int, places: int, edge: Edge) -> Steps:
    """Start a picture of `places` places `before` this one. That may only crop it."""
    if before > 0 or places - before > limit:
        return (Step(limit, plus=-before, edge=edge),)
    return (Step(limit, plus=-before),) if before else ()
