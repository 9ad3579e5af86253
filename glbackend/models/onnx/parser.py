"""Turns a model's message into nodes: resolves names, inlines functions and works out types."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    TypeProto,
    defs,
)

from ...dtypes import Array
from ...errors import ModelError
from ..document import malformed
from ..runtime import MAX_DEPTH, WEIGHT, Edge, dependencies_first
from . import schemas
from .attributes import decode_attr, decode_constant, decode_sparse
from .elements import BOOL, INT64, Element, decode_tensor, element_of
from .files import weight_name
from .nodes import OnnxNode, Subgraph
from .operations import OPERATIONS

MAX_NODES = 500_000  # counted after functions are inlined

Attrs = Mapping[str, AttributeProto]


@dataclass(frozen=True)
class _Scope:
    """What names mean inside one graph, or inside one call of a function."""

    edges: ChainMap[str, Edge | None]
    opsets: Mapping[str, int]
    call_attrs: Attrs
    prefix: str = ""  # for messages: the calls that this is inside
    depth: int = 0

    def inner(self) -> _Scope:
        if self.depth >= MAX_DEPTH:
            raise ModelError(f"graphs and functions are nested more than {MAX_DEPTH} deep")
        return replace(self, edges=self.edges.new_child(), depth=self.depth + 1)

    def find(self, name: str) -> Edge | None:
        if name and name not in self.edges:
            raise ModelError(f"nothing gives the value {name!r}")
        return self.edges[name] if name else None

    def define(self, name: str, edge: Edge | None) -> None:
        if name and self.edges.maps[0].setdefault(name, edge) != edge:
            raise ModelError(f"two values are named {name!r}")


class Parser:
    """Parses a skeleton. `graph` is the result, and `names` has its top level's values."""

    def __init__(self, model: ModelProto, weights: Mapping[str, Array]) -> None:
        self.literals: dict[str, Array] = {}  # the constants that are not weights
        self.types: dict[Edge, Element] = {}
        self._functions = {(_domain(f.domain), f.name, f.overload): f for f in model.functions}
        self._taken = set(weights)
        self._count = itertools.count()
        scope = _Scope(ChainMap(), _opsets_of(model), {})
        if (opset := scope.opsets.get("", 0)) > (known := defs.onnx_opset_version()):
            raise ModelError(f"it needs opset {opset}, and the onnx package knows only {known}")
        stored = {proto.name for proto in model.graph.initializer}
        stored.update(sparse.values.name for sparse in model.graph.sparse_initializer)
        self.inputs = [value for value in model.graph.input if value.name not in stored]
        for value in self.inputs:
            if value.type.WhichOneof("value") != "tensor_type" and not _is_optional(value.type):
                raise ModelError(f"the input {value.name!r} is not a tensor")
        given = {v.name: element_of(tensor_type(v.type).elem_type) for v in self.inputs}
        self.graph = self._graph(model.graph, scope, list(given.items()))
        self.names = {name: edge for name, edge in scope.edges.items() if edge}

    def _graph(
        self, graph: GraphProto, scope: _Scope, inputs: Sequence[tuple[str, Element]]
    ) -> Subgraph:
        edges = [self._new_edge(name, element) for name, element in inputs]
        for (name, _), edge in zip(inputs, edges, strict=True):
            scope.define(name, edge)
        for proto in graph.initializer:
            scope.define(proto.name, self._stored(proto.name, proto))
        for sparse in graph.sparse_initializer:
            name = sparse.values.name
            scope.define(name, self._literal(name, *decode_sparse(sparse)))
        nodes = self._nodes(graph.node, scope)
        outputs = list(filter(None, (scope.find(value.name) for value in graph.output)))
        if len(outputs) != len(graph.output):
            raise ModelError("an output of the graph has no name")
        return Subgraph(edges, nodes, outputs, [self.types[edge] for edge in outputs])

    def _nodes(self, protos: Sequence[NodeProto], scope: _Scope) -> list[OnnxNode]:
        nodes = []
        for proto in _in_order(list(protos)):
            if next(self._count) >= MAX_NODES:
                raise ModelError(f"it has more than {MAX_NODES} nodes, with functions inlined")
            name = scope.prefix + (proto.name or next(filter(None, proto.output), ""))
            with malformed(f"{proto.op_type} node {name}"):
                nodes += self._node(proto, name, scope)
        return nodes

    def _node(self, proto: NodeProto, name: str, scope: _Scope) -> list[OnnxNode]:
        domain, attrs = _domain(proto.domain), _resolved(proto, scope.call_attrs)
        op = f"{domain}.{proto.op_type}" if domain else proto.op_type
        if op == "Constant":
            scope.define(*self._constant(proto, attrs))
            return []
        inputs = [scope.find(item) for item in proto.input]
        while inputs and inputs[-1] is None:
            inputs.pop()
        types = [edge and self.types[edge] for edge in inputs]
        node = OnnxNode(op, name, scope.opsets.get(domain, 1), {}, inputs, types)
        if function := self._functions.get((domain, proto.op_type, proto.overload)):
            defaults = {attr.name: attr for attr in function.attribute_proto}
            return self._inline(function, proto, node, scope, {**defaults, **attrs})
        if not domain and domain not in scope.opsets:
            raise ModelError("the model does not say which opset it uses")
        schema = schemas.find_schema(domain, proto.op_type, node.opset)
        kinds = schemas.attr_kinds(schema) if schema or op in OPERATIONS else {}
        if wrong := [key for key, attr in attrs.items() if kinds.get(key, attr.type) != attr.type]:
            raise ModelError(f"its attribute {wrong[0]} is of the wrong kind")
        node.outputs = [Edge(item) if item else None for item in proto.output]
        if node_definition := OPERATIONS.get(op):
            plain = {key: attr for key, attr in attrs.items() if attr.type != attr.GRAPH}
            node.attrs = {key: decode_attr(attr) for key, attr in plain.items()}
            node.attr_types = {
                k: element_of(a.t.data_type) for k, a in plain.items() if a.HasField("t")
            }
            node.definition = node_definition if node_definition.accepts(node) else None
        unknown = [key for key in attrs if schema and key not in kinds and not key.startswith("_")]
        if node.definition is None and schema and not unknown:
            body = schemas.function_body(schema, proto, attrs, opset=node.opset, input_types=types)
            if body:
                defaults = {attr.name: attr for attr in schemas.defaults_of(schema)}
                return self._inline(body, proto, node, scope, {**defaults, **attrs})
        for key, attr in attrs.items():
            if attr.type == attr.GRAPH and node.definition:
                node.attrs[key] = self._subgraph(attr.g, node, scope)
        node.unsupported = [f"{op} with the attribute {key}" for key in unknown]
        node.unsupported += node.definition.check(node) if node.definition else [op][len(unknown) :]
        self._define_outputs(node, proto, schema, scope)
        return [node]

    def _define_outputs(
        self, node: OnnxNode, proto: NodeProto, schema: defs.OpSchema | None, scope: _Scope
    ) -> None:
        if not node.outputs:
            raise ModelError("it has no outputs")
        rule = node.definition.types if node.definition and not node.unsupported else None
        node.output_types = rule(node) if rule else schemas.result_types(node, schema)
        if len(node.output_types) < len(node.outputs):
            raise ModelError(f"it has only {len(node.output_types)} outputs")
        pairs = zip(proto.output, node.output_types, strict=False)
        node.outputs = [self._new_edge(name, element) if name else None for name, element in pairs]
        for name, edge in zip(proto.output, node.outputs, strict=True):
            scope.define(name, edge)

    def _subgraph(self, graph: GraphProto, node: OnnxNode, scope: _Scope) -> Subgraph:
        """A body's inputs have the types of the node's last inputs, after a loop's own two."""
        types = [INT64, BOOL, *node.input_types[2:]] if node.op == "Loop" else node.input_types
        known = [element for element in types if element is not None][::-1][: len(graph.input)]
        if len(known) != len(graph.input):
            raise ModelError(f"its graph takes {len(graph.input)} inputs, and gets {len(known)}")
        names = [value.name for value in graph.input]
        return self._graph(graph, scope.inner(), list(zip(names, known[::-1], strict=True)))

    def _inline(
        self, function: FunctionProto, proto: NodeProto, call: OnnxNode, outer: _Scope, attrs: Attrs
    ) -> list[OnnxNode]:
        if len(call.inputs) > len(function.input) or len(proto.output) > len(function.output):
            raise ModelError("it has more inputs or outputs than its function")
        opsets = {**outer.opsets, **_opsets_of(function)}
        scope = replace(outer.inner(), opsets=opsets, call_attrs=attrs, prefix=f"{call.name}/")
        for name, edge in itertools.zip_longest(function.input, call.inputs):
            scope.define(name, edge)
        nodes = self._nodes(function.node, scope)
        for name, result in zip(proto.output, function.output, strict=False):
            if name:
                outer.define(name, scope.find(result))
        return nodes

    def _constant(self, proto: NodeProto, attrs: Attrs) -> tuple[str, Edge]:
        if len(attrs) != 1 or len(proto.output) != 1:
            raise ModelError("it must have one attribute and one output")
        name, (attr,) = proto.output[0], attrs.values()
        if attr.type == attr.TENSOR:
            return name, self._stored(name, attr.t)
        return name, self._literal(name, *decode_constant(attr))

    def _stored(self, name: str, proto: TensorProto) -> Edge:
        element = element_of(proto.data_type)
        if (weight := weight_name(proto)) is None:
            return self._literal(name, decode_tensor(proto), element)
        self.types[Edge(weight, WEIGHT)] = element
        return Edge(weight, WEIGHT)

    def _literal(self, name: str, value: Array, element: Element) -> Edge:
        edge = self._new_edge(name, element, WEIGHT)
        self.literals[edge.node] = value
        return edge

    def _new_edge(self, name: str, element: Element, port: int = 0) -> Edge:
        """Branches and functions reuse names, so each value gets one that is all its own."""
        while name in self._taken:
            name = f"{name}#{len(self._taken)}"
        self._taken.add(name)
        self.types[Edge(name, port)] = element
        return Edge(name, port)


def tensor_type(declared: TypeProto) -> TypeProto.Tensor:
    """An optional tensor is taken as a plain one."""
    return (declared.optional_type.elem_type if _is_optional(declared) else declared).tensor_type


def _is_optional(declared: TypeProto) -> bool:
    return bool(declared.optional_type.elem_type.HasField("tensor_type"))


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _opsets_of(message: ModelProto | FunctionProto) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in message.opset_import}


def _resolved(node: NodeProto, call_attrs: Attrs) -> dict[str, AttributeProto]:
    """A node's attributes. Inside a function, some refer to those of the call."""
    found = {
        a.name: call_attrs.get(a.ref_attr_name) if a.ref_attr_name else a for a in node.attribute
    }
    return {name: attr for name, attr in found.items() if attr is not None}


def _in_order(nodes: list[NodeProto]) -> list[NodeProto]:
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
