"""Lets passes read through the moves before them. A move stays only if another pass needs it."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ...common.views import Chain, join
from ...glsl.expression import Apply
from ...glsl.view_code import likely_lanes_of
from ..formulas import EPILOGUE, fits_one_pass, formula_of, parts_of, substitute, with_parts
from ..graph import Graph, Node, Value
from .budgets import Budget
from .rules import kernels_of, with_nodes

_MOST_GATHER_FETCHES = 2  # for a texel, which a product reads again and again


def fold_moves(graph: Graph) -> Graph:
    """Let every map read through the moves before it."""
    moves: dict[Value, Node] = {}
    nodes = []
    for original in graph.nodes:
        node = original
        if node.is_map and not moves.keys().isdisjoint([value for value, _ in node.inputs]):
            # Reading a constant through a costly view on every replay is worse than preparing it.
            wanted = {
                value: moves[value]
                for load, value in formula_of(node).reads()
                if value in moves
                and (
                    value.is_constant == node.output.is_constant
                    or _fetches(moves[value], load.views) == 1
                )
            }
            node = _inline(node, [EPILOGUE], wanted)
        if original.move:
            moves[node.output] = node
        nodes.append(node)
    return with_nodes(graph, nodes)


def gather_operands(graph: Graph) -> Graph:
    """Let a product read through a cheap move, for those operands where it asks to."""
    maps: dict[Value, Node] = {}
    nodes = []
    for node in graph.nodes:
        if node.is_map:
            maps[node.output] = node
        elif node.is_program and (gathers := node.description.promises.gathers):
            cheap = {v: maps[v] for v, _ in node.inputs if v in maps and _is_cheap_move(maps[v])}
            node = _inline(node, gathers, cheap)
        nodes.append(node)
    return with_nodes(graph, nodes)


def _is_cheap_move(node: Node) -> bool:
    computes = any(type(term) is Apply for term in node.description.epilogue)
    return len(node.inputs) == 1 and not computes and _fetches(node, ()) <= _MOST_GATHER_FETCHES


def _fetches(node: Node, views: Chain) -> int:
    """What a texel of a map costs, when it is read through `views`."""
    reads = formula_of(node).reads()
    return sum(
        likely_lanes_of(join(views, load.views)).fetches
        for load, value in reads
        if not value.is_inline
    )


def _inline(node: Node, names: Collection[str], moves: Mapping[Value, Node]) -> Node:
    """Read through `moves` within the node's parts `names`: as many as fit in one pass."""
    if not moves:
        return node
    parts = parts_of(node)
    chosen = {v: formula_of(moves[v]) for n in names for _, v in parts[n].reads() if v in moves}
    while chosen:
        changed = {name: substitute(parts[name], chosen) for name in names}
        merged = with_parts(
            node, parts | changed, kernels_of(*map(moves.__getitem__, chosen), node)
        )
        if fits_one_pass(merged) and not _scatters_too_much(merged, node):
            return merged
        del chosen[max(chosen, key=lambda value: len(chosen[value].expression))]
    return node


def _scatters_too_much(new: Node, old: Node) -> bool:
    is_small = len(new.inputs) == 1 and len(new.description.epilogue) <= 3
    return not is_small and not Budget.of(new).may_replace(Budget.of(old))
