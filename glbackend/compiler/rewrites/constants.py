"""Does the work on constants alone once, ahead of every replay."""

from __future__ import annotations

from dataclasses import replace

from ...common.dtypes import FLOAT32, INT32
from ...common.symbols import hint
from ...engine.storage import Storage
from ..constants import prepared, sized_constant
from ..graph import Graph, Node, Operand, Value
from .rules import with_nodes, with_values

# A map that spreads few numbers over many, as a fill or a causal mask does, is cheaper to fuse
# into its readers than to keep.
_LARGEST_FOLDED_SPREAD = 4096
_LEAST_SPREAD = 8


def fold_constants(graph: Graph) -> Graph:
    """Give each constant that a node computes a recipe instead, or an existing texture."""
    storages: dict[Value, Storage] = {}
    folded: dict[Value, Value] = {}
    spread_from: dict[Value, int] = {}  # the elements that an unfolded constant is made from
    nodes = []
    for node in graph.nodes:
        if (output := node.output).is_constant:
            sources = [value.storage or storages[value] for value, _ in node.inputs]
            sized = sized_constant(graph.backend, node, sources) if graph.is_general else None
            storages[output] = sized or prepared(graph.backend, node, sources)
            read = sum(spread_from.get(item.value, hint(item.size)) for item in node.inputs)
            largest = max(_LARGEST_FOLDED_SPREAD, _LEAST_SPREAD * read)
            if not node.is_map or hint(output.size) <= largest:
                folded[output] = replace(output, storage=storages[output])
                continue
            spread_from[output] = read
        nodes.append(with_values(node, folded))
    results = tuple(folded.get(value, value) for value in graph.results)
    return with_nodes(replace(graph, results=results), nodes)


def inline_scalars(graph: Graph) -> Graph:
    """Turn one-element constants into uniforms, which saves a fetch for every texel."""
    backend = graph.backend
    scalars: dict[Value, Value] = {}

    def inlined(operand: Operand) -> Operand:
        value = operand.value
        if not value.storage or value.storage.is_sized or value.is_inline or operand.size != 1:
            return operand
        if value not in scalars:
            number = backend.download(
                value.storage, (), INT32 if value.dtype.is_integer else FLOAT32
            )
            scalars[value] = replace(value, shape=(), storage=backend.upload(number).storage)
        return Operand(scalars[value], operand.shape)

    def with_scalars(node: Node) -> Node:
        if all(item.size != 1 for item in node.inputs if item.value.storage):
            return node
        return node._replace(inputs=tuple(map(inlined, node.inputs)))

    return replace(graph, nodes=tuple(map(with_scalars, graph.nodes)))


def compute_constants(graph: Graph) -> Graph:
    """Follow the recipes of the constants that are still in use. This changes no node."""
    graph.backend.realise(list(graph.constants.values()))
    return graph
