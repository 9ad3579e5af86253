"""Computes maps inside the passes that read them, instead of storing them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection

from ...common.symbols import hint
from ...common.views import Chain, join
from ...glsl.expression import Load
from ..formulas import EPILOGUE, Formula, formula_of, parts_of, seen_through, substitute, with_parts
from ..graph import Graph, Node, Value
from .budgets import Budget
from .rules import kernels_of, with_nodes

# A value that is read several times is recomputed each time, not stored, if it is this cheap.
_RECOMPUTE_TIMES = 3
_RECOMPUTE_READS = 2
_RECOMPUTE_TERMS = 36
# Padding and joining evaluate a map over all of a larger result. From this size on, that costs a
# map with many inputs more than its own pass would.
_LEAST_COSTLY_SIZE = 1 << 14

# Whether a node may compute a map, its second argument, that it reads with this load.
MayTake = Callable[[Node, Node, Load], bool]
# The passes that would compute a value, each with the views through which it reads the value.
Ways = set[tuple[Value, Chain]]


def fuse_chains(graph: Graph) -> Graph:
    """Merge plain chains of arithmetic first, which leaves the other rewrites far fewer nodes.

    Moves stay apart, and constants merge only with each other: those rewrites must still see both.
    """

    def may_take(node: Node, producer: Node, load: Load) -> bool:
        are_alike = producer.output.is_constant == node.output.is_constant
        return node.is_map and are_alike and not (load.views or producer.move)

    return _fuse(graph, may_take, recomputes=False)


def fuse_maps_in_place(graph: Graph) -> Graph:
    """Merge the maps that read each other's elements where they are, and do so only once."""
    return _fuse(graph, lambda node, _, load: node.is_map and load.keeps_places, recomputes=False)


def fuse_maps(graph: Graph) -> Graph:
    """Merge maps through any view but a broadcast, and into the reads of reductions."""
    return _fuse(graph, lambda _, __, load: not load.repeats, recomputes=True)


def _fuse(graph: Graph, may_take: MayTake, *, recomputes: bool) -> Graph:
    candidates, reads = _find_candidates(graph, may_take)
    if not candidates:
        return graph
    cheap = _cheap_to_recompute(candidates) if recomputes else set()
    taken = _share_out(graph, candidates, reads, cheap)
    formulas = {node.output: formula_of(node) for members in taken.values() for node in members}
    nodes = []
    for node in graph.nodes:
        if node.output in taken:
            parts = parts_of(node)
            parts |= {name: substitute(parts[name], formulas) for name in _open_parts(node)}
            nodes.append(with_parts(node, parts, kernels_of(*reversed(taken[node.output]), node)))
        elif node.output not in formulas:
            nodes.append(node)
    return with_nodes(graph, nodes)


def _open_parts(node: Node) -> Collection[str]:
    """The parts of a node that may compute their inputs."""
    if node.is_map:
        return (EPILOGUE,)
    return node.description.promises.streams if node.is_program else ()


def _find_candidates(
    graph: Graph, may_take: MayTake
) -> tuple[dict[Value, Node], dict[Value, list[tuple[Load, Value]]]]:
    """The maps that all their readers could compute, and for each node its loads of maps."""
    maps: dict[Value, Node] = {}
    stored = set(graph.results)
    reads: dict[Value, list[tuple[Load, Value]]] = defaultdict(list)

    def note(node: Node, formula: Formula, is_open: bool) -> None:
        for term in formula.expression:
            if type(term) is Load and (producer := maps.get(formula.inputs[term.operand].value)):
                may_read = is_open and not term.packing and may_take(node, producer, term)
                if may_read and not _swells(producer, node, term):
                    reads[node.output].append((term, producer.output))
                else:
                    stored.add(producer.output)

    for node in graph.nodes:
        if node.is_map:
            note(node, formula_of(node), True)
            maps[node.output] = node
        elif names := _open_parts(node):
            for name, part in parts_of(node).items():
                note(node, part, name in names)
        else:
            stored.update([value for value, _ in node.inputs])
    return {value: node for value, node in maps.items() if value not in stored}, reads


def _share_out(
    graph: Graph,
    candidates: dict[Value, Node],
    reads: dict[Value, list[tuple[Load, Value]]],
    cheap: set[Value],
) -> dict[Value, list[Node]]:
    """Going backwards, give each candidate to the passes that read it, if they all have room.

    Returns the maps that each pass takes in, the latest first.
    """
    taken: dict[Value, list[Node]] = defaultdict(list)
    budgets: dict[Value, Budget] = {}
    ways: dict[Value, Ways] = defaultdict(set)
    has_few_registers = graph.profile.costs.has_few_registers
    for node in reversed(graph.nodes):
        output = node.output
        own = ways.pop(output, set())
        is_wanted = 0 < len(own) <= (_RECOMPUTE_TIMES if output in cheap else 1)
        grown = _grown(budgets, node, own, candidates) if is_wanted else {}
        if has_few_registers and not all(new.is_light for new in grown.values()):
            grown = {}
        for reader in grown:
            taken[reader].append(node)
        budgets |= grown
        for load, value in reads.get(output, ()):
            if value not in candidates:
                continue
            if not grown and output not in budgets:
                budgets[output], own = Budget.of(node), {(output, ())}
            ways[value].update([(to, seen_through(views, load.views)) for to, views in own])
    return taken


def _grown(
    budgets: dict[Value, Budget], node: Node, ways: Ways, candidates: Collection[Value]
) -> dict[Value, Budget]:
    """The budgets of the passes in `ways` once they compute `node`; none if one cannot."""
    by_reader: dict[Value, list[Chain]] = {}
    for reader, views in ways:
        if views and formula_of(node).mixes_lanes:
            return {}
        by_reader.setdefault(reader, []).append(views)
    grown = {}
    for reader, chains in by_reader.items():
        old = budgets[reader]
        # A long pass ends at the first place where that stores only one more value.
        if old.is_long and all(v is node.output or v not in candidates for v, _ in old.reads):
            return {}
        if (new := old.taking(node, chains)) is None:
            return {}
        grown[reader] = new
    return grown


def _swells(producer: Node, reader: Node, load: Load) -> bool:
    if not load.views or not reader.is_map:
        return False
    if hint(reader.output.size) < max(_LEAST_COSTLY_SIZE, 2 * hint(producer.output.size)):
        return False
    return sum(not value.is_inline for value, _ in producer.inputs) > _RECOMPUTE_READS


def _cheap_to_recompute(candidates: dict[Value, Node]) -> set[Value]:
    costs: dict[Value, tuple[set[tuple[Value, Chain]], set[Value]]] = {}  # reads, and maps
    for output, node in candidates.items():
        reads, maps = set(), {output}
        for load, value in formula_of(node).reads():
            if value in costs:
                reads |= {(source, join(load.views, views)) for source, views in costs[value][0]}
                maps |= costs[value][1]
            elif value in candidates:
                break  # it has a costly producer, which would be repeated with it
            elif not load.repeats:
                reads.add((value, load.views))
        else:
            terms = sum(len(candidates[value].description.epilogue) for value in maps)
            if len(reads) <= _RECOMPUTE_READS and terms <= _RECOMPUTE_TERMS:
                costs[output] = reads, maps
    return set(costs)
