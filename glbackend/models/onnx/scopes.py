"""What the names in a graph's message refer to, and the order that they put its nodes in."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from onnx import AttributeProto, FunctionProto, ModelProto, NodeProto

from ...common.errors import ModelError
from ..runtime import MAX_DEPTH, Edge, dependencies_first

Attrs = Mapping[str, AttributeProto]


@dataclass(frozen=True)
class Scope:
    """What names mean inside one graph, or inside one call of a function."""

    edges: ChainMap[str, Edge | None]
    opsets: Mapping[str, int]
    call_attrs: Attrs
    prefix: str = ""  # for messages: the calls that this is inside
    depth: int = 0

    def inner(self) -> Scope:
        check_depth(self.depth + 1)
        return replace(self, edges=self.edges.new_child(), depth=self.depth + 1)

    def find(self, name: str) -> Edge | None:
        if name and name not in self.edges:
            raise ModelError(f"nothing gives the value {name!r}")
        return self.edges[name] if name else None

    def define(self, name: str, edge: Edge | None) -> None:
        if name and self.edges.maps[0].setdefault(name, edge) != edge:
            raise ModelError(f"two values are named {name!r}")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ModelError(f"graphs and functions are nested more than {MAX_DEPTH} deep")


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def opsets_of(message: ModelProto | FunctionProto) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in message.opset_import}


def resolved_attrs(node: NodeProto, call_attrs: Attrs) -> dict[str, AttributeProto]:
    """A node's attributes. Inside a function, some refer to those of the call."""
    found = {
        a.name: call_attrs.get(a.ref_attr_name) if a.ref_attr_name else a for a in node.attribute
    }
    return {name: attr for name, attr in found.items() if attr is not None}


def in_order(nodes: list[NodeProto]) -> list[NodeProto]:
    """The standard wants nodes sorted, but tools that edit graphs often leave them otherwise."""
    makers = {name: place for place, node in enumerate(nodes) for name in node.output if name}
    try:
        order = dependencies_first(
            range(len(nodes)),
            lambda place: [makers[n] for n in _reads(nodes[place]) if n in makers],
        )
    except ModelError:
        raise ModelError("the graph has a cycle") from None
    return [nodes[place] for place in order]


def _reads(node: NodeProto) -> Iterator[str]:
    """The names that a node reads, also from inside its subgraphs."""
    yield from node.input
    for graph in (attr.g for attr in node.attribute if attr.type == attr.GRAPH):
        own = {value.name for value in graph.input} | {proto.name for proto in graph.initializer}
        own.update(name for inner in graph.node for name in inner.output)
        names = [*(v.name for v in graph.output), *(n for i in graph.node for n in _reads(i))]
        yield from (name for name in names if name not in own)
