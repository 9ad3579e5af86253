"""A graph's nodes and functions, with every reference resolved and checked."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from ...errors import ModelError
from ..document import malformed
from .attributes import decode_attrs

Item = TypeVar("Item", bound=Hashable)

CONTROL = -1  # the output that only says that its node has run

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


class Slot(NamedTuple):
    """One output of one node."""

    node: str
    port: int = 0

    def __str__(self) -> str:
        return f"{self.node}:{self.port}" if self.port > 0 else self.node


class Node(NamedTuple):
    name: str
    op: str
    attrs: dict[str, Any]  # still encoded
    inputs: tuple[Slot, ...] = ()
    controls: tuple[Slot, ...] = ()

    def attr(self, name: str, default: Any = None) -> Any:
        with malformed(f"the attr {name} of {self.name}"):
            return decode_attrs(self.attrs, [name]).get(name, default)


Nodes = Mapping[str, Node]


class Function(NamedTuple):
    nodes: Nodes
    arguments: list[Slot]
    results: list[Slot]


def parse_nodes(definitions: Any, arguments: Iterable[str] = ()) -> Nodes:
    nodes = {name: Node(name, "Placeholder", {}) for name in arguments}
    for definition in definitions:
        name, op, attrs = definition["name"], definition["op"], definition.get("attr") or {}
        if not (isinstance(name, str) and isinstance(op, str) and isinstance(attrs, dict)):
            raise ModelError(f"the node {name!r} has a malformed name, op or attr")
        if name in nodes:
            raise ModelError(f"two nodes are named {name}")
        nodes[name] = Node(name, op, attrs)
    for definition in definitions:
        node = nodes[definition["name"]]
        with malformed(f"the inputs of {node.name}"):
            slots = [resolve(nodes, text) for text in definition.get("input") or []]
        nodes[node.name] = node._replace(
            inputs=tuple(slot for slot in slots if slot.port != CONTROL),
            controls=tuple(slot for slot in slots if slot.port == CONTROL),
        )
    return nodes


def parse_function(definition: Any) -> Function:
    signature = definition["signature"]
    names = [argument["name"] for argument in signature.get("inputArg") or []]
    nodes = parse_nodes(definition.get("nodeDef") or [], names)
    returned = [definition["ret"][result["name"]] for result in signature.get("outputArg") or []]
    return Function(nodes, list(map(Slot, names)), [resolve(nodes, text) for text in returned])


def resolve(nodes: Nodes, reference: str) -> Slot:
    """Parse "node", "node:1", "^node" or a function's "node:output_name:1"."""
    name, *rest = reference.removeprefix("^").split(":")
    if name not in nodes:
        raise ModelError(f"the graph has no node {name!r}")
    if reference.startswith("^"):
        return Slot(name, CONTROL)
    node, port = nodes[name], int(rest.pop()) if rest and rest[-1].isdecimal() else 0
    if rest and node.op in _OUTPUT_NAMES:
        place = _OUTPUT_NAMES[node.op].split().index(rest[0])
        port += place * (node.attr("OUTPUT_RAGGED_RANK", 1) if node.op == "RaggedGather" else 1)
    return Slot(name, port)


def dependencies_first(
    roots: Iterable[Item], dependencies: Callable[[Item], Iterable[Item]]
) -> list[Item]:
    """Order all that `roots` need, depth first so that values die soon, and with no recursion."""
    done: dict[Item, None] = {}
    for root in roots:
        path = {} if root in done else {root: iter(dependencies(root))}
        while path:
            item = next(reversed(path))
            if (child := next((c for c in path[item] if c not in done), None)) is None:
                done[path.popitem()[0]] = None
            elif child in path:
                raise ModelError(f"the graph has a cycle through {child}")
            else:
                path[child] = iter(dependencies(child))
    return list(done)
