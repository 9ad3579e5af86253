"""A shader as a graph of vectors: pictures of four channels, as one texture holds them."""

from __future__ import annotations

import itertools
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...common.dtypes import Array
from .routes import HERE, Route

LANES = 4

_serials = itertools.count()


@dataclass(eq=False)
class Vector:
    """On its own, the video. `extent` is its rows and columns."""

    extent: tuple[Any, Any]
    reads: list[Read] = field(default_factory=list, kw_only=True)
    taps: list[Route] = field(default_factory=list, kw_only=True)
    serial: int = field(default_factory=_serials.__next__, init=False)  # inputs have lower ones

    @property
    def inputs(self) -> list[Vector]:
        return [read.vector for read in self.reads]

    @property
    def recipe(self) -> Hashable:
        """What it computes from its reads. This must be the same at every size of video."""
        return None


class Read(NamedTuple):
    vector: Vector
    route: Route = HERE


@dataclass(frozen=True, slots=True)
class Lane:
    """One channel of a vector."""

    read: Read
    index: int


Operand = Lane | float


@dataclass(eq=False)
class Uniform(Vector):
    """One number everywhere. Unlike a plain number, it can be padded with zeros."""

    value: float

    @property
    def recipe(self) -> Hashable:
        return repr(self.value)


@dataclass(eq=False)
class Remainder(Vector):
    """In its first two lanes, the fractions that its one tap drops: down, and across."""


@dataclass(eq=False)
class LaneFunction(Vector):
    """Calls a function of shaders/mpv/library.glsl. A lane is (which read, which of its lanes)."""

    function: str
    arguments: tuple[tuple[tuple[int, int] | float, ...], ...]

    @property
    def recipe(self) -> Hashable:
        return self.function, repr(self.arguments)  # as text, in which NaN equals NaN


@dataclass(eq=False)
class WeightedSum(Vector):
    """A convolution. `weights` is [tap, read, input lane, output lane]."""

    weights: Array
    partial_sum: Vector | None = None  # of further reads, for which the pass has no room

    @property
    def inputs(self) -> list[Vector]:
        return super().inputs + ([self.partial_sum] if self.partial_sum else [])

    @property
    def recipe(self) -> Hashable:
        return hash(self.weights.tobytes())


def formula(extent: tuple[Any, Any], function: str, *arguments: Sequence[Operand]) -> LaneFunction:
    """Spare lanes get copies of the last, which are finite whenever it is."""
    reads: dict[Read, int] = {}

    def encoded(item: Operand) -> tuple[int, int] | float:
        return (reads.setdefault(item.read, len(reads)), item.index) if type(item) is Lane else item  # type: ignore[return-value]

    lanes = [tuple(map(encoded, operands)) for operands in arguments]
    filled = tuple(items + items[-1:] * (LANES - len(items)) for items in lanes)
    return LaneFunction(extent, function, filled, reads=list(reads))


def lanes_of(vector: Vector, count: int = LANES) -> list[Lane]:
    read = Read(vector)
    return [Lane(read, index) for index in range(count)]


def reached(last: Vector, stop_at: Container[Vector] = ()) -> list[Vector]:
    """`last` and what it depends on, inputs first, without looking past `stop_at`."""
    found, pending = {last}, [last]
    while pending:
        new = set(pending.pop().inputs) - found
        found |= new
        pending += [vector for vector in new if vector not in stop_at]
    return sorted(found, key=lambda vector: vector.serial)
