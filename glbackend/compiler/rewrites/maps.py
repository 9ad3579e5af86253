"""Computes maps and moves inside the passes that read them, instead of storing them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from ...common.views import Chain, join
from ...glsl.expression import Apply, Load, Within
from ...glsl.view_code import Lanes, lanes_of
from ..formulas import EPILOGUE, fits_one_pass, formula_of, parts_of, substitute, with_parts
from ..graph import Graph, Node, Value
from .rules import kernels_of

# A value that is read several times is recomputed each time, not stored, if it is this cheap.
_RECOMPUTE_TIMES = 3
_RECOMPUTE_READS = 2
_RECOMPUTE_TERMS = 36
# Padding and joining evaluate a map over all of a larger result. From this size on, that costs a
# map with many inputs more than its own pass would.
_LEAST_COSTLY_SIZE = 1 << 14
# A join reads all its parts for every texel. Reads that fetch each lane apart are slow to run and
# to compile, so past this many, the parts keep their own passes.
_MOST_SCATTERED = 3
_LEAST_SELECTIONS = 3  # fewer are padding, or a small join
_MOST_GATHER_FETCHES = 2  # for a texel, which a product reads again and again


def fold_moves(graph: Graph) -> Graph:
    """Let every map read through the moves before it."""
    moves: dict[Value, Node] = {}
    nodes = []
    for original in graph.nodes:
        node = original
        if node.is_map:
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
    return replace(graph, nodes=tuple(nodes))


def fuse_maps_in_place(graph: Graph) -> Graph:
    """Merge the maps that read each other's elements where they are, and do so only once."""
    return _fuse(graph, lambda node, load: node.is_map and load.keeps_places, recomputes=False)


def fuse_maps(graph: Graph) -> Graph:
    """Merge maps through any view but a broadcast, and into the reads of reductions."""
    return _fuse(
        graph, lambda _, load: not any(view.repeats for view in load.views), recomputes=True
    )


def gather_operands(graph: Graph) -> Graph:
    """Let a product read through a cheap move, for those operands where it asks to."""
    moves: dict[Value, Node] = {}
    nodes = []
    for node in graph.nodes:
        if node.is_program and (gathers := node.description.promises.gathers):
            node = _inline(node, gathers, moves)
        elif node.is_map and _fetches(node, ()) <= _MOST_GATHER_FETCHES:
            formula = formula_of(node)
            computes = any(isinstance(term, Apply) for term in formula.expression)
            if len(formula.inputs) == 1 and not computes:
                moves[node.output] = node
        nodes.append(node)
    return replace(graph, nodes=tuple(nodes))


def _fetches(node: Node, views: Chain) -> int:
    """What a texel of a map costs, when it is read through `views`."""
    reads = formula_of(node).reads()
    return sum(
        lanes_of(join(views, load.views)).fetches for load, value in reads if not value.is_inline
    )


def _scattered(node: Node) -> int:
    """How many of a join's reads take a fetch for each lane. Other passes count as none."""
    terms = [term for expression in node.description.expressions for term in expression]
    if sum(isinstance(term, Within) for term in terms) < _LEAST_SELECTIONS:
        return 0
    return sum(isinstance(term, Load) and lanes_of(term.views) is Lanes.ANY for term in terms)


def _open_parts(node: Node) -> Collection[str]:
    """The parts of a node that may compute their inputs."""
    if node.is_map:
        return [EPILOGUE]
    return node.description.promises.streams if node.is_program else ()


def _inline(node: Node, names: Collection[str], producers: Mapping[Value, Node]) -> Node:
    """Compute a node's inputs within its parts `names`: as many of them as fit in one pass."""
    if not names or not any(value in producers for value, _ in node.inputs):
        return node
    parts = parts_of(node)
    reads = [
        (load, value) for name in names for load, value in parts[name].reads() if value in producers
    ]
    fixed = {
        value for load, value in reads if load.views and formula_of(producers[value]).mixes_lanes
    }
    chosen = {value: producers[value] for _, value in reads if value not in fixed}
    while chosen:
        formulas = {value: formula_of(producer) for value, producer in chosen.items()}
        merged = with_parts(
            node, parts | {name: substitute(parts[name], formulas) for name in names}
        )
        if fits_one_pass(merged) and _scattered(merged) <= max(_MOST_SCATTERED, _scattered(node)):
            return merged._replace(kernels=kernels_of(*chosen.values(), node))
        del chosen[max(chosen, key=lambda value: len(formulas[value].expression))]
    return node


def _fuse(graph: Graph, may_pass: Callable[[Node, Load], bool], *, recomputes: bool) -> Graph:
    inlined = _choose_inlined(graph, may_pass, recomputes)
    pending: dict[Value, Node] = {}
    nodes = []
    for node in graph.nodes:
        # Every node stays. Those whose readers all took them in are dropped as unused.
        nodes.append(node := _inline(node, _open_parts(node), pending))
        if node.output in inlined:
            pending[node.output] = node
    return replace(graph, nodes=tuple(nodes))


def _choose_inlined(
    graph: Graph, may_pass: Callable[[Node, Load], bool], recomputes: bool
) -> set[Value]:
    """Find the maps whose values need no texture."""
    maps = {node.output: node for node in graph.nodes if node.is_map}
    stored = set(graph.results)
    open_reads: dict[Value, list[tuple[Load, Value]]] = defaultdict(list)
    for node in graph.nodes:
        if not (names := _open_parts(node)):
            stored.update(value for value, _ in node.inputs)
            continue
        for name, part in parts_of(node).items():
            for load, value in part.reads():
                if (
                    value in maps
                    and name in names
                    and may_pass(node, load)
                    and not _swells(maps[value], node)
                ):
                    open_reads[node.output].append((load, value))
                else:
                    stored.add(value)
    candidates = {value: node for value, node in maps.items() if value not in stored}
    cheap = _cheap_to_recompute(candidates) if recomputes else set()

    # Going backwards, list the distinct ways in which each value is read: by which pass, and how.
    inlined = set()
    ways: dict[Value, set[tuple[Value, Chain]]] = defaultdict(set)
    for node in reversed(graph.nodes):
        output = node.output
        most_ways = _RECOMPUTE_TIMES if output in cheap else 1
        if output in candidates and len(ways[output]) <= most_ways:
            inlined.add(output)
        else:
            ways[output] = {(output, ())}
        for load, value in open_reads[output]:
            ways[value] |= {(reader, join(views, load.views)) for reader, views in ways[output]}
    return inlined


def _swells(producer: Node, reader: Node) -> bool:
    if not reader.is_map or reader.output.size < max(_LEAST_COSTLY_SIZE, 2 * producer.output.size):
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
            elif not any(view.repeats for view in load.views):
                reads.add((value, load.views))
        else:
            terms = sum(len(candidates[value].description.epilogue) for value in maps)
            if len(reads) <= _RECOMPUTE_READS and terms <= _RECOMPUTE_TERMS:
                costs[output] = reads, maps
    return set(costs)
