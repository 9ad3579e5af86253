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
    free: dict[Layout, list[int]] = defaultdict(list)  # by everything but the height

    def take(wanted: Layout, may_reuse: bool) -> int:
        alike = free[wanted._replace(height=0)] if may_reuse else []
        # A small value that lives long must not hold a large texture all that while.
        if not (choices := [n for n in alike if layouts[n].height <= _MOST_SPARE * wanted.height]):
            layouts.append(wanted)
            return len(layouts) - 1
        # The shortest that is tall enough, or else the tallest, which then grows.
        spares = [(layouts[choice].height - wanted.height, choice) for choice in choices]
        _, number = min((pair for pair in spares if pair[0] >= 0), default=max(spares))
        alike.remove(number)
        layouts[number] = max(layouts[number], wanted)
        return number

    for place, node in enumerate(graph.nodes):
        if not node.overwrites:
            assigned[node.output] = take(graph.output_of(node)[0], node.output not in results)
        for value in dict.fromkeys(value for value, _ in node.inputs):
            if last_use[value] == place and value in assigned and value not in results:
                free[layouts[assigned[value]]._replace(height=0)].append(assigned[value])
    return layouts, assigned
