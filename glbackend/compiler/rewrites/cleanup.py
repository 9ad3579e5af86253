"""Removes work that is not needed, or that is done twice."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from ..graph import Graph, Node, Value
from .rules import Sweep, apply_rules

# Sharing keeps a value alive until its repeat. Code that recomputes values to save memory, as the
# gradient of attention does, must not lose by that. So the values that wait at once may be no
# larger than this many of the graph's largest, or than this many elements.
_FREE_WAITING_VALUES, _FREE_WAITING_ELEMENTS = 3, 1 << 18
_NEAR = 16  # a repeat within this many nodes does not count as a wait


def drop_unused(graph: Graph) -> Graph:
    needed, kept = set(graph.results), []
    for node in reversed(graph.nodes):
        if node.output in needed:
            needed.update(value for value, _ in node.inputs)
            needed.update([node.overwrites] if node.overwrites else [])
            kept.append(node)
    return replace(graph, nodes=tuple(reversed(kept)))


def share_repeats(graph: Graph) -> Graph:
    """Compute repeated subexpressions once. Programs are pure, so that holds for them too."""
    seen: dict[Hashable, tuple[Value | None, int]] = {}
    waits: list[tuple[int, int]] = []  # where each wait so far ended, and its size
    largest = max((node.output.size for node in graph.nodes), default=0)
    most = max(_FREE_WAITING_ELEMENTS, _FREE_WAITING_VALUES * largest)

    def share(node: Node, sweep: Sweep) -> Value | None:
        key, here = (node.work, node.inputs, node.output.dtype), len(sweep.producers)
        value, there = seen.get(key, (None, 0))
        if value and not value.is_constant and here - there > _NEAR:
            if value.size + sum(size for end, size in waits if end > there) > most:
                value = None
            else:
                waits.append((here, value.size))
        seen[key] = value or node.output, here
        return value

    return apply_rules(graph, share)
