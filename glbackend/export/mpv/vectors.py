"""A shader as a graph of vectors: pictures of four channels, as one texture holds them."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Literal

from ...common.dtypes import Array

Pair = tuple[int, int]  # along rows, then along columns
Edge = Literal["zero", "clamp", "reflect", "symmetric"]  # what lies beyond a picture

LANES = 4
MAX_BINDS = 15  # mpv states 16 textures a pass, but the last one fails on OpenGL

_serials = itertools.count()


@dataclass(eq=False)
class Vector:
    """On its own, the video. `scale` is its size as a multiple of the video's."""

    scale: Pair
    serial: int = field(default_factory=_serials.__next__, init=False)  # inputs have lower ones

    @property
    def inputs(self) -> list[Vector]:
        return []


@dataclass(frozen=True)
class Lane:
    """One channel of a vector. A pixel of the video covers `vector.scale` of its pixels, and
    `phase` picks among those wherever the scale changes."""

    vector: Vector
    index: int
    phase: Pair = (0, 0)


Operand = Lane | float
Operands = tuple[Operand, ...]  # one for each lane


@dataclass(eq=False)
class Formula(Vector):
    """Calls a function of shaders/mpv/library.glsl on channels of the same pixel."""

    function: str
    arguments: tuple[Operands, ...]

    @property
    def inputs(self) -> list[Vector]:
        return vectors_in(*self.arguments)


@dataclass(eq=False)
class WeightedSum(Vector):
    """A convolution. For each offset, a matrix of [input lane, output lane] for each vector."""

    taps: dict[Pair, dict[Vector, Array]]
    edge: Edge

    @property
    def inputs(self) -> list[Vector]:
        return list({vector: None for matrices in self.taps.values() for vector in matrices})


@dataclass(eq=False)
class Weave(Vector):
    """A pixel shuffle or an enlargement. Each phase takes its channels from a place of its own."""

    phases: dict[Pair, Operands]

    @property
    def inputs(self) -> list[Vector]:
        return vectors_in(*self.phases.values())


def vectors_in(*groups: Operands) -> list[Vector]:
    return list({item.vector: None for group in groups for item in group if isinstance(item, Lane)})


def lanes_of(vector: Vector) -> Operands:
    return tuple(Lane(vector, index) for index in range(LANES))


def filled(operands: Operands) -> Operands:
    """Fill the spare lanes with copies of the last, which are finite whenever it is."""
    return operands + operands[-1:] * (LANES - len(operands))


def total(terms: list[Vector]) -> Vector:
    result = terms[0]
    for term in terms[1:]:
        result = Formula(term.scale, "opAdd", (lanes_of(result), lanes_of(term)))
    return result


def in_batches(vectors: list[Vector]) -> list[set[Vector]]:
    """Split evenly, so that a pass can bind one batch and the sum of those before it."""
    count = 1 if len(vectors) <= MAX_BINDS else -(-len(vectors) // (MAX_BINDS - 1))
    ends = [len(vectors) * number // count for number in range(count + 1)]
    return [set(vectors[start:stop]) for start, stop in itertools.pairwise(ends)]
