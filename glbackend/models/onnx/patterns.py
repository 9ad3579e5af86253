"""Finds small patterns of nodes in a graph.

A pattern is a variable's name, which stands for any value, or is made by `call` or `either`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..runtime import Edge
from .nodes import OnnxNode

_COMMUTATIVE = ("Add", "Mul")


class _Call(NamedTuple):
    op: str
    inputs: tuple[Pattern, ...]
    name: str


class _Either(NamedTuple):
    options: tuple[Pattern, ...]


Pattern = str | _Call | _Either


def call(op: str, *inputs: Pattern, name: str = "") -> Pattern:
    """A node's first output. It may lack the last inputs, if those are variables.

    With `name`, a match holds the node, and two uses of the name must be the same node.
    """
    return _Call(op, inputs, name)


def either(*options: Pattern) -> Pattern:
    return _Either(options)


class Match(NamedTuple):
    variables: Mapping[str, Edge]
    named: Mapping[str, OnnxNode]
    nodes: tuple[OnnxNode, ...]  # all that took part


def matches(pattern: Pattern, edge: Edge, makers: Mapping[Edge, OnnxNode]) -> Iterator[Match]:
    """Every way in which `pattern` describes how `edge` is computed."""

    def extend(pattern: Pattern, edge: Edge | None, found: Match) -> Iterator[Match]:
        if isinstance(pattern, str):
            if edge is None:
                yield found
            elif found.variables.get(pattern, edge) == edge:
                yield found._replace(variables={**found.variables, pattern: edge})
        elif isinstance(pattern, _Either):
            for option in pattern.options:
                yield from extend(option, edge, found)
        elif edge and (node := makers.get(edge)) and _fits(pattern, node, edge, found):
            named = {**found.named, pattern.name: node} if pattern.name else found.named
            found = Match(found.variables, named, (*found.nodes, node))
            inputs = [*node.inputs, *[None] * (len(pattern.inputs) - len(node.inputs))]
            for order in [inputs, inputs[::-1]] if node.op in _COMMUTATIVE else [inputs]:
                yield from extend_all(pattern.inputs, order, found)

    def extend_all(
        patterns: Sequence[Pattern], edges: Sequence[Edge | None], found: Match
    ) -> Iterator[Match]:
        if not patterns:
            yield found
            return
        for longer in extend(patterns[0], edges[0], found):
            yield from extend_all(patterns[1:], edges[1:], longer)

    return extend(pattern, edge, Match({}, {}, ()))


def _fits(pattern: _Call, node: OnnxNode, edge: Edge, found: Match) -> bool:
    return (
        node.op == pattern.op
        and node.outputs[0] == edge
        and len(node.inputs) <= len(pattern.inputs)
        and found.named.get(pattern.name, node) is node
    )
