"""Decides which vectors get a pass and a texture of their own. The rest are computed in passing."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from .routes import HERE
from .vectors import LaneFunction, Read, Remainder, Uniform, Vector, WeightedSum, reached

# mpv states 16 textures a pass, but the last fails on OpenGL, and one gives the video's size.
_MOST_TEXTURES = 14
_MOST_FETCHES_TO_REPEAT = 4  # a formula that takes more is saved, if several passes need it
_TALLEST = 4  # in heights of the video; a texture may have 16384 rows


@dataclass(eq=False)
class HookPass:
    """Draws one texture. That holds one vector, or a few on shelves, one below the other.

    A shelf lists the vectors that are computed for it, and ends with the one that is saved.
    """

    shelves: list[list[Vector]]
    reads: set[Vector] = field(default_factory=set)  # saved ones

    @property
    def saves(self) -> list[Vector]:
        return [shelf[-1] for shelf in self.shelves]


def plan_passes(video: Vector, upright: Vector, result: Vector) -> list[HookPass]:
    """`upright` is the video, or a copy of it. It gives passes their size and their place."""
    vectors = reached(result)
    saved = {video, result}
    for vector in vectors:
        # To read another pixel takes a texture.
        elsewhere = [r.vector for r in vector.reads if vector.taps or r.route != HERE]
        saved.update(source for source in elsewhere if not isinstance(source, Uniform))
    if any(v.taps or v.extent != video.extent or _is_moved(v.reads) for v in vectors):
        saved.add(upright)
    _save_shared(vectors, saved)
    planner = _Planner(video)
    for vector in vectors:
        if vector in saved and vector is not video:
            planner.save(vector)
    return planner.passes[1:]


def _is_moved(reads: list[Read]) -> bool:
    return any(read.route != HERE for read in reads)


def _save_shared(vectors: list[Vector], saved: set[Vector]) -> None:
    """Save what is costly, if several passes would otherwise each compute it."""
    fetches: dict[Vector, set[Read] | None] = {}  # None if it is costly
    for vector in vectors:
        parts = [{read} if read.vector in saved else fetches[read.vector] for read in vector.reads]
        found = {read for part in parts for read in part or ()}
        is_cheap = None not in parts and len(found) <= _MOST_FETCHES_TO_REPEAT
        is_plain = isinstance(vector, (LaneFunction, Remainder, Uniform))
        fetches[vector] = found if is_cheap and is_plain else None
    readers: dict[Vector, set[Vector]] = defaultdict(set)
    for vector in reversed(vectors):
        if len(readers[vector]) > 1 and fetches[vector] is None:
            saved.add(vector)
        for source in vector.inputs:
            readers[source] |= {vector} if vector in saved else readers[vector]


class _Planner:
    """Adds passes in order, so that none binds too many textures."""

    def __init__(self, video: Vector) -> None:
        self.passes = [HookPass([[video]])]
        self._homes = {video: self.passes[0]}

    def save(self, vector: Vector) -> None:
        while crowded := self._first_crowded(vector):
            self._make_room(*crowded)
        found = reached(vector, stop_at=self._homes)
        computed = [item for item in found if item not in self._homes and item is not vector]
        self.passes.append(HookPass([[*computed, vector]], set(found) & self._homes.keys()))
        self._homes[vector] = self.passes[-1]

    def _first_crowded(self, last: Vector) -> tuple[Vector, dict[Vector, set[HookPass]]] | None:
        """A vector on the way to `last` that needs too many textures, and what each one needs."""
        needs: dict[Vector, set[HookPass]] = {}
        found = reached(last, stop_at=self._homes)
        needs.update((item, {self._homes[item]}) for item in found if item in self._homes)
        for vector in found:
            if vector not in self._homes:
                needs[vector] = set().union(*(needs[source] for source in vector.inputs))
                if len(needs[vector]) > _MOST_TEXTURES:
                    return vector, needs
        return None

    def _make_room(self, vector: Vector, needs: dict[Vector, set[HookPass]]) -> None:
        if self._shelve_two_of(needs[vector]):
            return
        if isinstance(vector, WeightedSum):
            self._split(vector)
        else:
            self.save(max(vector.inputs, key=lambda source: len(needs[source])))

    def _shelve_two_of(self, textures: set[HookPass]) -> bool:
        """Draw two textures as one. Unlike a partial sum, that takes no more memory."""
        places = {work: place for place, work in enumerate(self.passes)}
        ordered = sorted(textures - {self.passes[0]}, key=places.__getitem__)
        pairs = sorted(itertools.pairwise(ordered), key=lambda p: len(p[0].saves + p[1].saves))
        for first, second in pairs:
            extent, shelves = first.saves[0].extent, first.shelves + second.shelves
            if (
                second.saves[0].extent == extent
                and first.reads == second.reads  # as in one layer, so neither waits for the other
                and len(shelves) * extent[0].growth <= _TALLEST * len(extent[0].values)
            ):
                first.shelves = shelves
                self._homes.update(dict.fromkeys(second.saves, first))
                self.passes.remove(second)
                return True
        return False

    def _split(self, vector: WeightedSum) -> None:
        """Leave as many of its reads as fit to a pass before it."""
        earlier = [vector.partial_sum] if vector.partial_sum else []
        fitting = list(dict.fromkeys(self._textures([*earlier, *vector.inputs])))[:_MOST_TEXTURES]
        is_early = [self._homes.get(read.vector) in fitting for read in vector.reads]
        early, late = (
            [n for n, flag in enumerate(is_early) if flag is side] for side in (True, False)
        )
        reads = [vector.reads[n] for n in early]
        part = WeightedSum(
            vector.extent,
            vector.weights[:, early],
            vector.partial_sum,
            reads=reads,
            taps=vector.taps,
        )
        self.save(part)
        vector.weights, vector.reads = vector.weights[:, late], [vector.reads[n] for n in late]
        vector.partial_sum = part

    def _textures(self, vectors: Iterable[Vector]) -> list[HookPass]:
        return [self._homes[vector] for vector in vectors if vector in self._homes]
