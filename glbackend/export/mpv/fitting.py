"""Makes one graph that holds for every size of video, out of the graphs for some sizes.

The graphs must compute the same. Only their lengths and places may differ, and each of those must
grow steadily with the video's side, but for a part that repeats every `period` pixels.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from ...tiling.tracing import Refusal
from .routes import Pair, Route, Step, Steps, slope_of
from .vectors import Read, Vector, reached


class Measure(NamedTuple):
    """For a side of n pixels, `growth * (n // period) + values[n % period]`."""

    growth: int
    values: tuple[int, ...]

    def at(self, side: int) -> int:
        periods, rest = divmod(side, len(self.values))
        return self.growth * periods + self.values[rest]

    def as_stairs(self) -> tuple[int, int, int, int] | None:
        """(rise, shift, run, base), if it is `rise * ((n + shift) // run) + base`."""
        period = len(self.values)
        for run in range(1, period + 1):
            rise, spare = divmod(self.growth * run, period)
            for shift in () if spare or period % run else range(run):
                bases = {value - rise * ((n + shift) // run) for n, value in enumerate(self.values)}
                if len(bases) == 1:
                    return rise, shift, run, bases.pop()
        return None


class Misfit(Refusal):
    """Lengths or places do not repeat with the period. They may with a longer one."""


class Sample:
    """The graph for one size of video, as what must be the same at all sizes, and what need not."""

    def __init__(self, size: Pair, result: Vector) -> None:
        self.size = size
        vectors = reached(result)
        numbers = {vector: number for number, vector in enumerate(vectors)}
        self.recipes: list[Hashable] = [
            (type(v), v.recipe, len(v.taps), *map(numbers.get, v.inputs)) for v in vectors
        ]
        self.extents = [vector.extent for vector in vectors]
        self.reads = [[read.route for read in vector.reads] for vector in vectors]
        self.taps = [vector.taps for vector in vectors]


def periods_of(result: Vector) -> Pair:
    """The shortest shifts of the video that shift every picture by whole places."""
    vectors = reached(result)
    routes = {r for v in vectors for r in (*v.taps, *(read.route for read in v.reads))}
    rows, columns = (
        math.lcm(
            *{slope_of(vector.extent[direction]).denominator for vector in vectors},
            *{slope_of(step.limit).denominator for route in routes for step in route[direction]},
        )
        for direction in (0, 1)
    )
    return rows, columns


def generalise(result: Vector, samples: Sequence[Sample], periods: Pair) -> None:
    """Turn the numbers of the first sample's graph, which ends in `result`, into measures.

    The samples must have every remainder of the periods.
    """
    for other in samples[1:]:
        if other.recipes != samples[0].recipes:
            raise Refusal(_differs(samples[0], other))
    fitters = [_Fitter(samples, direction, periods[direction]) for direction in (0, 1)]

    def fitted(routes: Sequence[Route], extents: Sequence[Pair]) -> Route:
        rows, columns = (fitter.steps(routes, extents) for fitter in fitters)
        return rows, columns

    changes = []
    for n, vector in enumerate(reached(result)):
        extents = [sample.extents[n] for sample in samples]
        taps = [fitted(tap, extents) for tap in zip(*(s.taps[n] for s in samples), strict=True)]
        if vector.taps:  # its reads are of the picture that the taps slide over
            extents = [(s.taps[n][0][0][0].limit, s.taps[n][0][1][0].limit) for s in samples]
        routes = [fitted(r, extents) for r in zip(*(s.reads[n] for s in samples), strict=True)]
        extent = [f.measure([s.extents[n][d] for s in samples]) for d, f in enumerate(fitters)]
        changes.append((vector, extent, taps, routes))
    for vector, extent, taps, routes in changes:  # only now, so that a misfit changes nothing
        vector.extent, vector.taps = (extent[0], extent[1]), taps
        vector.reads = list(map(Read, vector.inputs, routes))


def _differs(first: Sample, other: Sample) -> str:
    sizes = (f"{sample.size[1]} x {sample.size[0]}" for sample in (first, other))
    return f"what it computes depends on the picture's size, as between {' and '.join(sizes)}"


class _Fitter:
    """Fits along the rows or the columns. Each list has an item for each sample."""

    def __init__(self, samples: Sequence[Sample], direction: int, period: int) -> None:
        self._samples, self._direction, self._period = samples, direction, period
        self._known: dict[Hashable, Steps] = {}

    def measure(self, numbers: Sequence[int]) -> Measure:
        growth = int(slope_of(numbers[0]) * self._period)
        found: dict[int, tuple[int, Sample]] = {}
        for number, sample in zip(numbers, self._samples, strict=True):
            periods, rest = divmod(sample.size[self._direction], self._period)
            value, witness = found.setdefault(rest, (int(number) - growth * periods, sample))
            if value + growth * periods != number:
                raise Misfit(_differs(witness, sample))
        return Measure(growth, tuple(found[rest][0] for rest in range(self._period)))

    def steps(self, routes: Sequence[Route], extents: Sequence[Pair]) -> Steps:
        """`extents` are those of the picture at the routes' ends."""
        chains = tuple(route[self._direction] for route in routes)
        if not any(chains):
            return ()
        lengths = tuple(extent[self._direction] for extent in extents)
        if (chains, lengths) not in self._known:
            kinds = _all_kinds(chains)
            full = [_completed(*pair, kinds) for pair in zip(chains, lengths, strict=True)]
            self._known[chains, lengths] = tuple(map(self._step, zip(*full, strict=True)))
        return self._known[chains, lengths]

    def _step(self, steps: Sequence[Step]) -> Step:
        ratios: list[tuple[int, ...]] = [step[1:4] for step in steps]
        # An enlargement by 2 is given as the ratio of two lengths, which need not be measured.
        lowest = [tuple(int(n) // math.gcd(*ratio) for n in ratio) for ratio in ratios]
        columns = zip(*(lowest if len(set(lowest)) == 1 else ratios), strict=True)
        times, plus, over = map(self.measure, columns)
        edge = steps[0].edge
        limit = None if edge == "unreached" else self.measure([step.limit for step in steps])
        return Step(limit, times, plus, over, edge)


def _kind(step: Step) -> tuple[Any, bool]:
    return step.edge, step.times == step.over


def _all_kinds(chains: Sequence[Steps]) -> list[tuple[Any, bool]]:
    """Kinds of step among which each chain's come in order. A pad by nothing leaves no step."""
    kinds: list[tuple[Any, bool]] = []
    for chain in sorted(chains, key=len, reverse=True):
        place = 0
        for kind in map(_kind, chain):
            if kind not in kinds[place:]:
                kinds.insert(place, kind)
            place = kinds.index(kind, place) + 1
    return kinds


def _completed(chain: Steps, length: int, kinds: list[tuple[Any, bool]]) -> list[Step]:
    """Add a step that changes nothing for each kind that the chain lacks."""
    steps, rest = [], list(chain)
    for kind in reversed(kinds):
        is_there = bool(rest) and _kind(rest[-1]) == kind
        steps.append(rest.pop() if is_there else Step(length, edge=kind[0]))
        length = steps[-1].limit
    return steps[::-1]
