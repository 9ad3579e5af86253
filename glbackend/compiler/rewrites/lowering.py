"""Replaces compound programs with the passes that carry them out."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...common.templates import has_symbols
from ...engine.compound import CompoundProgram, steps_of
from ...glsl import Description
from ...glsl.division import Unrouted
from ...glsl.expression import Head
from ...kernels.dynamic_slicing import SlicePatchProgram, SliceUpdateProgram
from ..formulas import EPILOGUE, parts_of, with_parts
from ..graph import Graph, Node, Operand, Value


def lower_operations(graph: Graph) -> Graph:
    """Lower reductions and products, to outlines and the moves around them.

    Updates are lowered last. A constant that changes with the sizes is left whole: it is computed
    just once for each size, and the choice of its passes would add guards.
    """
    nodes: list[Node] = []
    for node in graph.nodes:
        work = node.work
        if isinstance(work, Description) or type(work) is SliceUpdateProgram:
            nodes.append(node)
        else:
            is_kept = node.output.is_constant and has_symbols(work)
            nodes += [node] if is_kept else _passes_of(graph, node, work)
    return replace(graph, nodes=tuple(nodes))


def choose_routes(graph: Graph) -> Graph:
    """Replace each outline by its passes. The first gets its readers, and the last its epilogue."""
    nodes = [step for node in graph.nodes for step in routed(graph, node)]
    return replace(graph, nodes=tuple(nodes))


def routed(graph: Graph, node: Node) -> list[Node]:
    """The passes of an outline. Any other node stands for itself."""
    if not node.is_program or type(node.description.division) is not Unrouted:
        return [node]
    outline: Any = node.description
    dtype = next((term.dtype for term in outline.epilogue if type(term) is Head), node.output.dtype)
    program, signature = outline.division.program, outline.division.signature
    first, *sums = steps_of(program, signature, graph.backend, graph.profile, dtype)
    head, shape = first.description, first.description.output_shape
    work = Description(head.name, shape, head.body, outline.readers, outline.epilogue)
    product = node._replace(work=work)
    if not sums:
        return [product]
    parts = parts_of(product)
    epilogue = {EPILOGUE: parts.pop(EPILOGUE)} if outline.epilogue else {}
    nodes = [with_parts(product._replace(output=Value(shape, dtype)), parts, node.kernels[:1])]
    for step in sums:
        inputs = (Operand(nodes[-1].output, step.signature[0][0]),)
        output = Value(step.description.output_shape, dtype)
        nodes.append(Node(step.description, inputs, output, node.kernels[:1]))
    last = nodes.pop()._replace(output=node.output)
    return [*nodes, with_parts(last, parts_of(last) | epilogue, node.kernels)]


def lower_updates(graph: Graph) -> Graph:
    """Write an update into its operand's own texture, if that is donated and never read again."""
    if all(type(node.work) is not SliceUpdateProgram for node in graph.nodes):
        return graph
    last_reader = {value: node for node in graph.nodes for value, _ in node.inputs}
    writable = set(graph.donated)
    nodes = []
    for node in graph.nodes:
        if not isinstance(update := node.work, SliceUpdateProgram):
            nodes.append(node)
            continue
        target = node.inputs[0].value
        is_whole = node.inputs[0].size == target.size
        if (
            is_whole
            and target in writable
            and target not in graph.results
            and last_reader[target] is node
        ):
            *earlier, patch = _passes_of(graph, node, SlicePatchProgram(update.output_shape))
            nodes += [*earlier, patch._replace(overwrites=target)]
            writable.add(node.output)
        else:
            nodes += _passes_of(graph, node, update)
    return replace(graph, nodes=tuple(nodes))


def _passes_of(graph: Graph, node: Node, program: CompoundProgram) -> list[Node]:
    values = [value for value, _ in node.inputs]
    signature = tuple([(shape, value.dtype) for value, shape in node.inputs])
    dtype, keeps_outlines = node.output.dtype, not node.output.is_constant
    steps = steps_of(program, signature, graph.backend, graph.profile, dtype, keeps_outlines)
    nodes = []
    for step in steps:
        inputs = [
            Operand(values[at] if isinstance(at, int) else Value(shape, dtype, True, at), shape)
            for at, (shape, dtype) in zip(step.sources, step.signature, strict=True)
        ]
        if step is steps[-1]:
            values.append(node.output)
        else:
            is_constant = all(value.is_constant for value, _ in inputs)
            values.append(Value(step.description.output_shape, step.dtype, is_constant))
        nodes.append(Node(step.description, tuple(inputs), values[-1], node.kernels))
    return nodes
