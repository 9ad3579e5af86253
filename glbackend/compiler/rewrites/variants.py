"""Gives up a few fused epilogues, so that products share a shader and fewer are compiled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from ...glsl import Description
from ...glsl.expression import Head, Load
from ..formulas import EPILOGUE, parts_of, with_parts
from ..graph import Graph, Node, Operand, Value
from .alike import family_of, outline_of

# A shader is worth this share of a replay's work. Both grow with the input, so a new size makes the
# same choice, and compiles nothing.
_SHARE_OF_WORK = 0.01
_PASS_WORK = 20_000  # what starting a pass costs; a map's own costs about one for each element
_LEAST_ALLOWANCE = 4 * _PASS_WORK  # a small graph too would rather draw a few passes than compile


def share_programs(graph: Graph) -> Graph:
    """Split the epilogues off products that differ in nothing else, where that costs little."""
    if not graph.profile.shares_programs:
        return graph
    families: dict[Hashable, dict[Hashable, list[Node]]] = defaultdict(lambda: defaultdict(list))
    passes = [node for node in graph.nodes if isinstance(node.work, Description)]
    for node in passes:
        if (work := node.description).matrix and not work.readers:
            families[family_of(graph, work)][outline_of(work.epilogue)].append(node)

    split: set[Value] = set()
    whole = sum(node.description.work + _PASS_WORK for node in passes)
    allowance = max(_SHARE_OF_WORK * whole, _LEAST_ALLOWANCE)
    for variants in families.values():
        # A shader is saved only if every pass that uses it gives it up.
        spare = [nodes for nodes in variants.values() if sum(map(_split_work, nodes)) <= allowance]
        if len(spare) > 1:
            split.update(node.output for nodes in spare for node in nodes if _has_epilogue(node))
    nodes = [_split(node) if node.output in split else (node,) for node in graph.nodes]
    return replace(graph, nodes=tuple(node for group in nodes for node in group))


def _has_epilogue(node: Node) -> bool:
    return bool(node.description.epilogue)


def _split_work(node: Node) -> int:
    return node.output.size + _PASS_WORK if _has_epilogue(node) else 0


def _split(node: Node) -> tuple[Node, Node]:
    parts = parts_of(node)
    expression, operands = parts.pop(EPILOGUE)
    shape = node.description.output_shape
    sums = Value(shape, next(term.dtype for term in expression if isinstance(term, Head)))
    product = with_parts(node, parts, node.kernels[:1])
    body = product.description.body
    assert body
    exact = body._replace(promises=body.promises._replace(exact=True))
    product = Node(replace(product.description, body=exact), product.inputs, sums, product.kernels)
    terms = tuple(Load(len(operands)) if isinstance(term, Head) else term for term in expression)
    work = Description("Epilogue", shape, epilogue=terms)
    inputs = (*operands, Operand(sums, shape))
    return product, Node(work, inputs, node.output, node.kernels[1:] or node.kernels)
