"""Fuses a map into the program whose result it reads."""

from __future__ import annotations

from ...common.templates import hinted
from ...glsl.division import TexelBlocks
from ...glsl.expression import Apply, Head
from ...glsl.includes import library_names, resolve
from ..formulas import (
    EPILOGUE,
    Formula,
    fits_one_pass,
    formula_of,
    parts_of,
    substitute,
    with_parts,
)
from ..graph import Graph, Node, Value
from .lowering import routed
from .rules import kernels_of, with_nodes


def fuse_epilogues(graph: Graph) -> Graph:
    readers = graph.readers()
    nodes: dict[Value, Node] = {}
    for node in graph.nodes:
        for value, _ in node.inputs if node.is_map else ():
            program = nodes.get(value)
            if (
                program
                and program.is_program
                and readers[value] == 1
                and (fused := _append(graph, program, node))
            ):
                del nodes[value]
                node = fused
                break
        nodes[node.output] = node
    return with_nodes(graph, nodes.values())


def _append(graph: Graph, program: Node, node: Node) -> Node | None:
    head, formula = program.output, formula_of(node)
    if isinstance(program.description.division, TexelBlocks) or head.size != node.output.size:
        return None
    if not all(load.keeps_places for load, value in formula.reads() if value is head):
        return None
    if node.output in graph.results and _is_left_in_blocks(graph, program):
        return None  # a pass must put the result in order anyway, and compiles faster with the map
    if _has_name_clash(program, formula):
        return None
    parts = parts_of(program)
    earlier = parts.get(EPILOGUE, Formula((Head(head.dtype),), ()))
    parts[EPILOGUE] = substitute(formula, {head: earlier})
    fused = with_parts(program._replace(output=node.output), parts, kernels_of(program, node))
    return fused if fits_one_pass(fused) else None


def _is_left_in_blocks(graph: Graph, program: Node) -> bool:
    if graph.profile.routes.has_big_blocks:  # products then run as compute shaders
        return False
    program = Node(hinted(program.work), program.inputs, program.output, ())
    return bool(graph.output_of(routed(graph, program)[-1])[1])


def _has_name_clash(program: Node, formula: Formula) -> bool:
    """Whether a user's shader has a name that the epilogue's library functions may have too."""
    body = program.description.body
    if body is None or body.source.is_builtin:
        return False
    files = {"runtime/views.glsl", *(t.shader for t in formula.expression if isinstance(t, Apply))}
    return any(not library_names(file).isdisjoint(resolve((body.source,)).names) for file in files)
