"""A graph's nodes and functions, with every reference resolved and checked."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ...common.errors import ModelError
from ..document import malformed
from ..runtime import CONTROL, Edge
from .attributes import decode_attrs

# Inside functions, outputs go by name. These are the ops with more than one name.
_OUTPUT_NAMES = {
    **dict.fromkeys(
        ["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"], "y batch_mean batch_variance"
    ),
    **dict.fromkeys(["TensorListConcat", "TensorListConcatV2"], "tensor lengths"),
    **dict.fromkeys(["Unique", "UniqueV2"], "y idx"),
    "ListDiff": "out idx",
    "MaxPoolWithArgmax": "output argmax",
    "Merge": "output value_index",
    "NonMaxSuppressionV4": "selected_indices valid_outputs",
    "NonMaxSuppressionV5": "selected_indices selected_scores valid_outputs",
    "RaggedGather": "output_nested_splits output_dense_values",
    "RaggedRange": "rt_nested_splits rt_dense_values",
    "SparseFillEmptyRows": "output_indices output_values empty_row_indicator reverse_index_map",
    "SparseReshape": "output_indices output_shape",
    "StringNGrams": "ngrams ngrams_splits",
    "StringSplit": "indices values shape",
    "Switch": "output_false output_true",
    "TensorArrayConcatV3": "value lengths",
    "TensorArrayV3": "handle flow",
    "TensorListPopBack": "output_handle tensor",
    "TopKV2": "values indices",
}


class NodeDef(NamedTuple):
    name: str
    op: str
    attrs: dict[str, Any]  # still encoded
    inputs: tuple[Edge, ...] = ()
    controls: tuple[Edge, ...] = ()

    def attr(self, name: str, default: Any = None) -> Any:
        with malformed(f"the attr {name} of {self.name}"):
            return decode_attrs(self.attrs, [name]).get(name, default)


Nodes = Mapping[str, NodeDef]


class LibraryFunction(NamedTuple):
    nodes: Nodes
    arguments: list[Edge]
    results: list[Edge]


def parse_nodes(definitions: Any, arguments: Iterable[str] = ()) -> Nodes:
    nodes = {name: NodeDef(name, "Placeholder", {}) for name in arguments}
    for definition in definitions:
        name, op, attrs = definition["name"], definition["op"], definition.get("attr") or {}
        if not (isinstance(name, str) and isinstance(op, str) and isinstance(attrs, dict)):
            raise ModelError(f"the node {name!r} has a malformed name, op or attr")
        if name in nodes:
            raise ModelError(f"two nodes are named {name}")
        nodes[name] = NodeDef(name, op, attrs)
    for definition in definitions:
        node = nodes[definition["name"]]
        with malformed(f"the inputs of {node.name}"):
            edges = [resolve(nodes, text) for text in definition.get("input") or []]
        nodes[node.name] = node._replace(
            inputs=tuple(edge for edge in edges if edge.port != CONTROL),
            controls=tuple(edge for edge in edges if edge.port == CONTROL),
        )
    return nodes


def parse_function(definition: Any) -> LibraryFunction:
    signature = definition["signature"]
    names = [argument["name"] for argument in signature.get("inputArg") or []]
    nodes = parse_nodes(definition.get("nodeDef") or [], names)
    returned = [definition["ret"][result["name"]] for result in signature.get("outputArg") or []]
    return LibraryFunction(
        nodes, list(map(Edge, names)), [resolve(nodes, text) for text in returned]
    )


def resolve(nodes: Nodes, reference: str) -> Edge:
    """Parse "node", "node:1", "^node" or a function's "node:output_name:1"."""
    name, *rest = reference.removeprefix("^").split(":")
    if name not in nodes:
        raise ModelError(f"the graph has no node {name!r}")
    if reference.startswith("^"):
        return Edge(name, CONTROL)
    node, port = nodes[name], int(rest.pop()) if rest and rest[-1].isdecimal() else 0
    if rest and node.op in _OUTPUT_NAMES:
        place = _OUTPUT_NAMES[node.op].split().index(rest[0])
        port += place * (node.attr("OUTPUT_RAGGED_RANK", 1) if node.op == "RaggedGather" else 1)
    return Edge(name, port)
