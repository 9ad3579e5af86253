"""Writes equal epilogues in one order, so that they compile to one shader."""

from __future__ import annotations

from dataclasses import replace

from ...glsl.expression import Apply, Head, Term, Within
from ..formulas import EPILOGUE, Formula, parts_of, with_parts
from ..graph import Graph, Node

_COMMUTATIVE = ("opAdd", "opMultiply")


def order_epilogues(graph: Graph) -> Graph:
    """Spell `skip + (product + bias)` as `(product + bias) + skip`."""
    nodes = [
        _with_head_first(n) if n.is_program and n.description.epilogue else n for n in graph.nodes
    ]
    return replace(graph, nodes=tuple(nodes))


def _with_head_first(node: Node) -> Node:
    expression = node.description.epilogue
    if type(expression[0]) is Head:
        return node
    has_head: list[bool] = []
    for term in expression:
        reads_head = isinstance(term, (Apply, Within)) and any(has_head[i] for i in term.arguments)
        has_head.append(reads_head or type(term) is Head)
    parts = parts_of(node)
    expression, inputs = parts[EPILOGUE]
    terms: list[Term] = []
    places: dict[int, int] = {}

    def place_of(old: int) -> int:
        if old not in places:
            if isinstance(term := expression[old], (Apply, Within)):
                arguments = term.arguments
                if isinstance(term, Apply) and term.function in _COMMUTATIVE:
                    arguments = tuple(sorted(arguments, key=lambda place: not has_head[place]))
                term = term._replace(arguments=tuple(map(place_of, arguments)))
            places[old] = len(terms)
            terms.append(term)
        return places[old]

    place_of(len(expression) - 1)
    return with_parts(node, parts | {EPILOGUE: Formula(tuple(terms), inputs)}, node.kernels)
