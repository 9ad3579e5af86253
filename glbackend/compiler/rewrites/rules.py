"""Applies local rules to a graph, a node at a time, and helps to build the new graph."""

from __future__ import annotations

from collections.abc import Callable, Reversible, Sequence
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

    def reads_a_program(self, node: Node) -> bool:
        makers = [self.producers.get(value) for value, _ in node.inputs]
        return any(maker and not maker.is_map for maker in makers)


# A rule returns None to leave a node alone, a value that can stand for its output, or other nodes.
Rule = Callable[[Node, Sweep], Sequence[Node] | Value | None]


def apply_rules(graph: Graph, *rules: Rule) -> Graph:
    """Try the rules on each node in turn, and again on the nodes that they return."""
    sweep = Sweep(graph)
    stand_ins: dict[Value, Value] = {}
    pending = list(reversed(graph.nodes))
    while pending:
        node = with_values(pending.pop(), stand_ins)
        for rule in rules:
            if (found := rule(node, sweep)) is not None:
                break
        if found is None:
            sweep.producers[node.output] = node
        elif isinstance(found, Value):
            stand_ins[node.output] = found
        else:
            pending += reversed(found)
    results = tuple(stand_ins.get(value, value) for value in graph.results)
    return with_nodes(replace(graph, results=results), sweep.producers.values())


def with_nodes(graph: Graph, nodes: Reversible[Node]) -> Graph:
    """The graph with those of `nodes` that its results need."""
    needed, kept = set(graph.results), []
    for node in reversed(nodes):
        if node.output in needed:
            kept.append(node)
            for value, _ in node.inputs:
                needed.add(value)
            if node.overwrites:
                needed.add(node.overwrites)
    return replace(graph, nodes=tuple(reversed(kept)))


def with_values(node: Node, new: dict[Value, Value]) -> Node:
    """The node, reading `new[value]` in the place of each value that has an entry."""
    for value, _ in node.inputs:
        if value in new:
            inputs = tuple([Operand(new.get(old, old), shape) for old, shape in node.inputs])
            return Node(node.work, inputs, *node[2:])
    return node


def kernels_of(*nodes: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys([kernel for node in nodes for kernel in node.kernels]))
