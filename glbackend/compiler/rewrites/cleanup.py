"""Removes work that is not needed, or that is done twice."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable
from dataclasses import replace

from ...common.symbols import hint
from ..graph import Graph, Node, Value
from .rules import with_nodes, with_values

# Sharing keeps a value alive until its repeat. Code that recomputes values to save memory, as the
# gradient of attention does, must not lose by that. So the values that wait at once may be no
# larger than this many of the graph's largest, or than this many elements.
_FREE_WAITING_VALUES, _FREE_WAITING_ELEMENTS = 3, 1 << 18
_NEAR = 16  # a repeat within this many nodes does not count as a wait


def drop_unused(graph: Graph) -> Graph:
    return with_nodes(graph, graph.nodes)


def share_repeats(graph: Graph) -> Graph:
    """Compute repeated subexpressions once. Programs are pure, so that holds for them too."""
    seen: dict[Hashable, tuple[Value, int]] = {}
    stand_ins: dict[Value, Value] = {}
    nodes: list[Node] = []
    ends, waited = [0], [0]  # where each wait so far ended, and the total of their sizes by then
    most = 0
    for node in graph.nodes:
        node = with_values(node, stand_ins)
        key, here = (node.work, node.inputs, node.output.dtype), len(nodes)
        value, there = seen.setdefault(key, (node.output, here))
        if here - there > _NEAR and not value.is_constant:
            most = most or _most_waiting(graph)
            if hint(value.size) + waited[-1] - waited[bisect_right(ends, there) - 1] > most:
                value = node.output
            else:
                ends.append(here)
                waited.append(waited[-1] + hint(value.size))
        if here != there:
            seen[key] = value, here
        if value is node.output:
            nodes.append(node)
        else:
            stand_ins[node.output] = value
    results = tuple(stand_ins.get(value, value) for value in graph.results)
    return replace(graph, nodes=tuple(nodes), results=results)


def _most_waiting(graph: Graph) -> int:
    largest = max(hint(node.output.size) for node in graph.nodes)
    return max(_FREE_WAITING_ELEMENTS, _FREE_WAITING_VALUES * largest)
