"""Computes lazy values: a model's weights, and the constants that captures prepare from them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .storage import Recipe, Storage

_LEAST_BYTES_TO_FREE = 1 << 20


def follow_recipes(wanted: Sequence[Storage]) -> None:
    """Give these storages their buffers. What is made on the way to them is not kept."""
    recipes, kept = _in_order(wanted), set(wanted)
    uses = Counter(source for recipe in recipes.values() for source in recipe.sources)
    passing: dict[Storage, Storage] = {}
    dropped_bytes = 0
    for storage, (make, sources, _) in recipes.items():
        passing[storage] = make(*[passing.get(source, source) for source in sources])
        if storage in kept:
            passing.pop(storage).hand_over(storage)
        uses.subtract(sources)
        for source in sources:
            if not uses[source] and source in passing:
                dropped_bytes += passing.pop(source).require_buffer().layout.nbytes
        if dropped_bytes >= _LEAST_BYTES_TO_FREE:  # or the pool would keep every weight's size
            storage.backend.device.trim()
            dropped_bytes = 0


def _in_order(wanted: Sequence[Storage]) -> dict[Storage, Recipe]:
    """The recipes that `wanted` depend on, each after those of its sources."""
    order: dict[Storage, Recipe] = {}
    pending = list(reversed(wanted))
    while pending:
        recipe = pending[-1].content
        if not isinstance(recipe, Recipe):
            pending.pop()
        elif missing := [s for s in recipe.sources if type(s.content) is Recipe and s not in order]:
            pending += missing
        else:
            order[pending.pop()] = recipe
    return order
