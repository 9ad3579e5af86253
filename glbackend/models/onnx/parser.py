"""Turns a model's message into nodes: resolves names, inlines functions and works out types."""

from __future__ import annotations

import itertools
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace

from onnx import (
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    TypeProto,
    defs,
)

from ...common.dtypes import Array
from ...common.errors import ModelError
from ...common.packing import StoredArray
from ..document import malformed
from ..runtime import WEIGHT, Edge, check_node_count
from . import schemas
from .attributes import decode_attr, decode_constant, decode_sparse
from .elements import BOOL, INT64, Element, decode_tensor, element_of, name_of
from .files import weight_name
from .nodes import LAYERS_KEY, OnnxNode, Subgraph
from .operations import OPERATIONS
from .operations.gradients import DOMAIN
from .operations.registry import Definition
from .scopes import Attrs, Scope, check_depth, domain_of, in_order, opsets_of, resolved_attrs

_FunctionKey = tuple[str, str, str]  # a domain, a name and an overload


class Parser:
    """Parses a skeleton. `graph` is the result, and `names` has its top level's values."""

    def __init__(self, model: ModelProto, weights: Mapping[str, StoredArray]) -> None:
        self.literals: dict[str, Array] = {}  # the constants that are not weights
        self.types: dict[Edge, Element] = {}
        self._functions = {(domain_of(f.domain), f.name, f.overload): f for f in model.functions}
        self._taken = set(weights)
        self._count = itertools.count(1)
        scope = Scope(ChainMap(), opsets_of(model), {})
        if (opset := scope.opsets.get("", 0)) > (known := defs.onnx_opset_version()):
            raise ModelError(f"it needs opset {opset}, and the onnx package knows only {known}")
        stored = {proto.name for proto in model.graph.initializer}
        stored.update(sparse.values.name for sparse in model.graph.sparse_initializer)
        self.inputs = [value for value in model.graph.input if value.name not in stored]
        for value in self.inputs:
            if not tensor_type(value.type).elem_type:
                raise ModelError(f"the input {value.name!r} is not a tensor of a known type")
        given = {v.name: element_of(tensor_type(v.type).elem_type) for v in self.inputs}
        self._sizes: dict[_FunctionKey, int] = {}
        check_node_count(self._size(model.graph.node, 0))
        self.graph = self._graph(model.graph, scope, list(given.items()))
        self.names = {name: edge for name, edge in scope.edges.items() if edge}

    def _size(self, protos: Sequence[NodeProto], depth: int) -> int:
        """How many nodes these become. Each function is looked at only once."""
        check_depth(depth)
        total = len(protos)
        for proto in protos:
            graphs = [attr.g for attr in proto.attribute if attr.type == attr.GRAPH]
            key = (domain_of(proto.domain), proto.op_type, proto.overload)
            if key in self._functions and key not in self._sizes:
                self._sizes[key] = self._size(self._functions[key].node, depth + 1)
            total += self._sizes.get(key, 0) + sum(self._size(g.node, depth + 1) for g in graphs)
        return total

    def _graph(
        self, graph: GraphProto, scope: Scope, inputs: Sequence[tuple[str, Element]]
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
        declared = [value.type.tensor_type.shape.dim for value in graph.output]
        shapes = [tuple(max(size.dim_value, 0) for size in sizes) for sizes in declared]
        return Subgraph(edges, nodes, outputs, [self.types[edge] for edge in outputs], shapes)

    def _nodes(self, protos: Sequence[NodeProto], scope: Scope) -> list[OnnxNode]:
        nodes = []
        for proto in in_order(list(protos)):
            check_node_count(
                next(self._count)
            )  # the standard's own function bodies add to the count
            name = scope.prefix + (proto.name or next(filter(None, proto.output), ""))
            with malformed(f"{proto.op_type} node {name}"):
                nodes += self._node(proto, name, scope)
        return nodes

    def _node(self, proto: NodeProto, name: str, scope: Scope) -> list[OnnxNode]:
        domain, attrs = domain_of(proto.domain), resolved_attrs(proto, scope.call_attrs)
        op = f"{domain}.{proto.op_type}" if domain else proto.op_type
        if op == "Constant":
            scope.define(*self._constant(proto, attrs))
            return []
        inputs = [scope.find(item) for item in proto.input]
        while inputs and inputs[-1] is None:
            inputs.pop()
        types = [edge and self.types[edge] for edge in inputs]
        node = OnnxNode(op, name, scope.opsets.get(domain, 1), {}, inputs, types)
        node.layer = _layer_of(proto)
        function = self._functions.get((domain, proto.op_type, proto.overload))
        if function and not (domain == DOMAIN and op in OPERATIONS):  # those are for other runtimes
            defaults = {attr.name: attr for attr in function.attribute_proto}
            return self._inline(function, proto, node, scope, {**defaults, **attrs})
        if not domain and domain not in scope.opsets:
            raise ModelError("the model does not say which opset it uses")
        schema = schemas.find_schema(domain, proto.op_type, node.opset)
        if unknown := schemas.unknown_attrs(schema, attrs, is_ours=op in OPERATIONS):
            node.unsupported = [f"{op} with the attribute {key}" for key in unknown]
        elif definition := _definition_for(node, attrs):
            graphs = {key: attr.g for key, attr in attrs.items() if attr.type == attr.GRAPH}
            node.attrs |= {key: self._subgraph(graph, node, scope) for key, graph in graphs.items()}
            node.unsupported = definition.check(node)
        elif schema and (body := schemas.function_body(schema, proto, attrs, node)):
            defaults = {attr.name: attr for attr in schemas.defaults_of(schema)}
            return self._inline(body, proto, node, scope, {**defaults, **attrs})
        else:
            node.unsupported = [_with_types(node) if op in OPERATIONS else op]
        self._define_outputs(node, proto, schema, scope)
        return [node]

    def _define_outputs(
        self, node: OnnxNode, proto: NodeProto, schema: defs.OpSchema | None, scope: Scope
    ) -> None:
        if not proto.output:
            raise ModelError("it has no outputs")
        node.outputs = [None] * len(proto.output)  # type rules need only their number
        rule = None if node.unsupported else OPERATIONS[node.op].types
        node.output_types = rule(node) if rule else schemas.result_types(node, schema)
        if len(node.output_types) < len(node.outputs):
            raise ModelError(f"it has only {len(node.output_types)} outputs")
        pairs = zip(proto.output, node.output_types, strict=False)
        node.outputs = [self._new_edge(name, element) if name else None for name, element in pairs]
        for name, edge in zip(proto.output, node.outputs, strict=True):
            scope.define(name, edge)

    def _subgraph(self, graph: GraphProto, node: OnnxNode, scope: Scope) -> Subgraph:
        """A body's inputs have the types of the node's last inputs, after a loop's own two."""
        types = [INT64, BOOL, *node.input_types[2:]] if node.op == "Loop" else node.input_types
        known = [element for element in types if element is not None][::-1][: len(graph.input)]
        if len(known) != len(graph.input):
            raise ModelError(f"its graph takes {len(graph.input)} inputs, and gets {len(known)}")
        names = [value.name for value in graph.input]
        return self._graph(graph, scope.inner(), list(zip(names, known[::-1], strict=True)))

    def _inline(
        self, function: FunctionProto, proto: NodeProto, call: OnnxNode, outer: Scope, attrs: Attrs
    ) -> list[OnnxNode]:
        if len(call.inputs) > len(function.input) or len(proto.output) > len(function.output):
            raise ModelError("it has more inputs or outputs than its function")
        opsets = {**outer.opsets, **opsets_of(function)}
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


def _definition_for(node: OnnxNode, attrs: Attrs) -> Definition | None:
    """Our own form of the node's op, if that takes it. This decodes the plain attributes."""
    if (definition := OPERATIONS.get(node.op)) is None:
        return None
    for key, attr in attrs.items():
        if attr.type != attr.GRAPH:
            node.attrs[key] = decode_attr(attr)
        if attr.type == attr.TENSOR:
            node.attr_types[key] = element_of(attr.t.data_type)
    return definition if definition.accepts(node) else None


def _with_types(node: OnnxNode) -> str:
    """Names an op that we have, but not for this node's types."""
    given = dict.fromkeys(element for element in node.input_types if element is not None)
    text = f"{node.op} of {'/'.join(map(name_of, given))}"
    return f"{text} to {name_of(element_of(node.attrs['to']))}" if "to" in node.attrs else text


def tensor_type(declared: TypeProto) -> TypeProto.Tensor:
    """The tensor that a value is, or that an optional or a sequence holds."""
    held = _unwrapped(declared)
    return (held.sequence_type.elem_type if is_sequence(held) else held).tensor_type


def is_sequence(declared: TypeProto) -> bool:
    return bool(_unwrapped(declared).HasField("sequence_type"))


def _unwrapped(declared: TypeProto) -> TypeProto:
    return declared.optional_type.elem_type if declared.HasField("optional_type") else declared


def _layer_of(proto: NodeProto) -> str:
    """PyTorch's exporter lists the layers around a node, outermost first, and then the op."""
    notes = {note.key: note.value for note in proto.metadata_props}
    return "".join(notes.get(LAYERS_KEY, "").split("'")[-4:-3])
