"""Writes similar epilogues of products in one way, so that they compile to one shader."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from ...common.dtypes import FLOAT32, bits_of
from ...glsl import Description
from ...glsl.expression import Apply, Constant, Expression, Head, Term, Within
from ..formulas import EPILOGUE, Formula, fits_one_pass, parts_of, with_parts
from ..graph import Graph, Node

_COMMUTATIVE = ("opAdd", "opMultiply")
_BOUNDS = {"opRelu": (0.0, math.inf), "opRelu6": (0.0, 6.0)}
_NO_BOUNDS = (-math.inf, math.inf)


def order_epilogues(graph: Graph) -> Graph:
    """Spell `skip + (product + bias)` as `(product + bias) + skip`."""
    nodes = [
        _with_head_first(n) if n.is_program and n.description.epilogue else n for n in graph.nodes
    ]
    return replace(graph, nodes=tuple(nodes))


def unify_epilogues(graph: Graph) -> Graph:
    """Where only a final ReLU, ReLU6 or neither differs between products, clip to uniforms."""
    nodes = {node.output: node for node in graph.nodes}
    families: dict[Hashable, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        work = node.description if node.is_program and node.output.dtype is FLOAT32 else None
        if work and work.matrix and work.epilogue:
            before, _ = _split_bounds(work.epilogue)
            families[family_of(graph, work), outline_of(before)].append(node)
    for members in families.values():
        if len({_split_bounds(node.description.epilogue)[1] for node in members}) > 1:
            nodes |= {node.output: _with_uniform_bounds(node) for node in members}
    return replace(graph, nodes=tuple(nodes.values()))


def family_of(graph: Graph, work: Description) -> Hashable:
    """What two products must have in common to share a shader, apart from their epilogues."""
    assert work.body and work.matrix
    stage = graph.profile.routes.stage_for(work)
    readers = [(name, outline_of(reader)) for name, reader in work.readers]
    return work.body.source.name, work.body.defines, work.matrix.block, stage, *readers


def outline_of(expression: Expression) -> tuple[object, ...]:
    """An expression without its sizes, which do not change the shader."""
    return tuple([term if type(term) is Apply else type(term) for term in expression])


def _split_bounds(expression: Expression) -> tuple[Expression, tuple[float, float]]:
    last = expression[-1]
    if type(last) is Apply and last.function in _BOUNDS:
        return expression[:-1], _BOUNDS[last.function]
    return expression, _NO_BOUNDS


def _with_uniform_bounds(node: Node) -> Node:
    before, bounds = _split_bounds(node.description.epilogue)
    places = tuple(range(len(before) - 1, len(before) + 2))
    epilogue = (
        *before,
        *(Constant(bits_of(bound, FLOAT32), FLOAT32) for bound in bounds),
        Apply("opBounded", "elementwise/activation.glsl", places, FLOAT32),
    )
    new = node._replace(work=replace(node.description, epilogue=epilogue))
    return new if fits_one_pass(new) else node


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
