"""Gives intermediate values whose lives do not overlap the same texture."""

from __future__ import annotations

from collections import defaultdict

from ..glsl.layout import Layout
from .graph import Graph, Value

_MOST_SPARE = 4  # times the height that a value needs


def assign_textures(graph: Graph) -> tuple[list[Layout], dict[Value, int]]:
    """Return the textures that a replay needs, and which of them each pass writes.

    A value may use the top rows of a taller texture. Results get textures of their own, and a
    pass that overwrites a donated argument gets none.
    """
    results = set(graph.results)
    last_use = {value: place for place, node in enumerate(graph.nodes) for value, _ in node.inputs}
    layouts: list[Layout] = []
    assigned: dict[Value, int] = {}
    free: dict[Layout, _FreeTextures] = defaultdict(_FreeTextures)  # by all but the height

    for place, node in enumerate(graph.nodes):
        if not node.overwrites:
            wanted = graph.textures[node.output][0]
            number = None if node.output in results else free[_family(wanted)].take(wanted.height)
            if number is None:
                number = len(layouts)
                layouts.append(wanted)
            layouts[number] = max(layouts[number], wanted)
            assigned[node.output] = number
        for value in dict.fromkeys([value for value, _ in node.inputs]):
            if last_use[value] == place and value in assigned and value not in results:
                layout = layouts[assigned[value]]
                free[_family(layout)].add(layout.height, assigned[value])
    return layouts, assigned


def _family(layout: Layout) -> Layout:
    return Layout(layout.width, 0, *layout[2:])


class _FreeTextures:
    """Textures by height. There are few heights, however many textures there are."""

    def __init__(self) -> None:
        self._numbers: dict[int, list[int]] = {}

    def add(self, height: int, number: int) -> None:
        self._numbers.setdefault(height, []).append(number)

    def take(self, wanted: int) -> int | None:
        """The shortest that is tall enough, or else the tallest, which must then grow."""
        # A small value that lives long must not hold a large texture all that while.
        if not (heights := [h for h in self._numbers if h <= _MOST_SPARE * wanted]):
            return None
        height = min([h for h in heights if h >= wanted], default=max(heights))
        number = self._numbers[height].pop()
        if not self._numbers[height]:
            del self._numbers[height]
        return number
