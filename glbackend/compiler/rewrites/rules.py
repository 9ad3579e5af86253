"""Applies local rules to a graph, a node at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...glsl.expression import Move
from ..graph import Graph, Node, Operand, Value


class Sweep:
    """What a rule can see beside its node: the old graph, and the new one's nodes so far."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.results = frozenset(graph.results)
        self.producers: dict[Value, Node] = {}

    def move_before(self, operand: Operand) -> tuple[Move, Node] | None:
        """The move that made all of `operand`, and its node."""
        node = self.producers.get(operand.value)
        if node and (move := node.move) and move.view.size == operand.size:
            return move, node
        return None


# A rule returns None to leave a node alone, a value that can stand for its output, or other nodes.
Rule = Callable[[Node, Sweep], Sequence[Node] | Value | None]


def apply_rules(graph: Graph, *rules: Rule) -> Graph:
    """Try the rules on each node in turn, and again on the nodes that they return."""
    sweep = Sweep(graph)
    stand_ins: dict[Value, Value] = {}
    pending = list(reversed(graph.nodes))
    while pending:
        node = with_values(pending.pop(), stand_ins)
        found = next((found for rule in rules if (found := rule(node, sweep)) is not None), None)
        if found is None:
            sweep.producers[node.output] = node
        elif isinstance(found, Value):
            stand_ins[node.output] = found
        else:
            pending += reversed(found)
    results = tuple(stand_ins.get(value, value) for value in graph.results)
    return replace(graph, nodes=tuple(sweep.producers.values()), results=results)


def with_values(node: Node, new: dict[Value, Value]) -> Node:
    """The node, reading `new[value]` in the place of each value that has an entry."""
    if not any(value in new for value, _ in node.inputs):
        return node
    return node._replace(
        inputs=tuple(Operand(new.get(value, value), shape) for value, shape in node.inputs)
    )


def kernels_of(*nodes: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(kernel for node in nodes for kernel in node.kernels))
