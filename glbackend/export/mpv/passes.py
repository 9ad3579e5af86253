"""Decides which vectors get a pass and a texture of their own. The rest are computed in passing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

from .vectors import MAX_BINDS, Formula, Vector


class HookPass(NamedTuple):
    """Computes `vectors` in order, and saves the last."""

    binds: list[Vector]
    vectors: list[Vector]


def plan_passes(video: Vector, result: Vector) -> list[HookPass]:
    vectors = _reached(result, stop_at=())
    saved = {video, result}
    # Convolutions and shuffles read other pixels than their own, which takes a texture.
    saved.update(x for vector in vectors if not isinstance(vector, Formula) for x in vector.inputs)
    _save_shared(vectors, saved)
    _save_to_fit(vectors, saved)
    passes = []
    for vector in vectors:
        if vector in saved and vector is not video:
            *earlier, _ = _reached(vector, stop_at=saved)
            computed = [item for item in earlier if item not in saved]
            passes.append(
                HookPass([item for item in earlier if item in saved], [*computed, vector])
            )
    return passes


def _reached(last: Vector, stop_at: Container[Vector]) -> list[Vector]:
    """`last` and what it depends on, inputs first, without looking past `stop_at`."""
    found, pending = {last}, [last]
    while pending:
        new = set(pending.pop().inputs) - found
        found |= new
        pending += [vector for vector in new if vector not in stop_at]
    return sorted(found, key=lambda vector: vector.serial)


def _save_shared(vectors: list[Vector], saved: set[Vector]) -> None:
    """Save a convolution that several passes would otherwise each compute."""
    is_costly: dict[Vector, bool] = {}
    for vector in vectors:
        inherits = any(is_costly[x] and x not in saved for x in vector.inputs)
        is_costly[vector] = inherits or not isinstance(vector, Formula)
    readers: dict[Vector, set[Vector]] = defaultdict(set)
    for vector in reversed(vectors):
        if len(readers[vector]) > 1 and is_costly[vector]:
            saved.add(vector)
        for x in vector.inputs:
            readers[x] |= {vector} if vector in saved else readers[vector]


def _save_to_fit(vectors: list[Vector], saved: set[Vector]) -> None:
    """Save the inputs that need the most textures, until every pass can bind its own."""
    needs: dict[Vector, set[Vector]] = {}
    for vector in vectors:
        while True:
            needs[vector] = set().union(*({x} if x in saved else needs[x] for x in vector.inputs))
            if len(needs[vector]) <= MAX_BINDS:
                break
            saved.add(
                max((x for x in vector.inputs if x not in saved), key=lambda x: len(needs[x]))
            )
