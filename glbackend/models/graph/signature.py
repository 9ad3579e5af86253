"""Works out a graph's inputs and outputs, from its signature where it has one."""

from __future__ import annotations

import re
from typing import Any

from ...common.dtypes import FLOAT32, DType
from ...common.errors import ModelError
from ..base import InputSpec
from ..document import Document
from ..runtime import Edge
from .attributes import decode_dtype, decode_shape
from .compiler import needed
from .nodes import Nodes, resolve
from .operations.tables import TABLE_WRITERS

_NEVER_OUTPUTS = {"NoOp", "TensorArrayCloseV3", *TABLE_WRITERS}
_SOURCES = {"Const", "Placeholder"}


class GraphSignature:
    def __init__(self, document: Document, nodes: Nodes) -> None:
        metadata = document.get("userDefinedMetadata")
        written = metadata.get("signature") if isinstance(metadata, dict) else None
        written = written or document.get("signature") or {}
        inputs, outputs = (listed(nodes, written.get(side)) for side in ("inputs", "outputs"))
        self.input_aliases = {alias: str(edge) for alias, (edge, _) in inputs.items()}
        self.output_aliases = {alias: str(edge) for alias, (edge, _) in outputs.items()}
        self.outputs = list(dict.fromkeys(self.output_aliases.values())) or _unused(nodes)
        if not self.outputs:
            raise ModelError("the graph has no outputs")
        keys = metadata.get("structuredOutputKeys") if isinstance(metadata, dict) else None
        if keys and len(keys) == len(self.outputs):
            structured = dict(zip(keys, _in_traced_order(self.outputs), strict=True))
            self.output_aliases = structured | self.output_aliases

        # Two kinds of entry are no inputs for the user: hash tables, which the initializer makes,
        # and variables that the converter has turned into constants.
        self.resources = {s: info["resourceId"] for s, info in inputs.values() if _is_table(info)}
        declared = {edge: info for edge, info in inputs.values() if nodes[edge.node].op != "Const"}
        fetches = [resolve(nodes, name) for name in self.outputs]
        used = {node.name for node in needed(nodes, declared, fetches)}
        for node in nodes.values():
            if node.op == "Placeholder" and (node.name in used or not inputs):
                declared.setdefault(Edge(node.name), {})
        defaulted = [Edge(n.name) for n in nodes.values() if n.op == "PlaceholderWithDefault"]
        declared = declared or {edge: {} for edge in defaulted}
        self.inputs = [_spec(nodes, *item) for item in declared.items() if not _is_table(item[1])]
        # A placeholder that no output needs is an optional input, so that `predict` can still
        # return an inner node that reads it.
        read = {edge.node for node in nodes.values() for edge in node.inputs}
        idle = [Edge(n.name) for n in nodes.values() if n.op == "Placeholder" and n.name in read]
        optional = [e for e in (*defaulted, *idle) if e not in declared]
        self.optional_inputs = [
            _spec(nodes, edge, {}) for edge in optional if nodes[edge.node].attr("dtype", FLOAT32)
        ]


def listed(nodes: Nodes, entries: Any) -> dict[str, tuple[Edge, Any]]:
    """One side of a signature, by alias, without the entries whose nodes have been pruned."""
    names = {alias: info.get("name") or alias for alias, info in (entries or {}).items()}
    return {
        alias: (resolve(nodes, name), entries[alias])
        for alias, name in names.items()
        if name.split(":")[0] in nodes
    }


def _in_traced_order(outputs: list[str]) -> list[str]:
    """TensorFlow names a function's results Identity, Identity_1 and so on; JSON may mix them."""
    matches = [re.fullmatch(r"Identity(?:_([0-9]+))?", name) for name in outputs]
    numbers = {match[0]: int(match[1] or 0) for match in matches if match}
    return sorted(outputs, key=numbers.__getitem__) if len(numbers) == len(outputs) else outputs


def _is_table(info: Any) -> bool:
    return info.get("resourceId") is not None


def _spec(nodes: Nodes, edge: Edge, info: Any) -> InputSpec:
    """A placeholder's own shape wins, as in TF.js: signatures often hold just an example."""
    node = nodes[edge.node]
    shape = decode_shape(info.get("tensorShape"))
    dtype = decode_dtype(info["dtype"]) if info.get("dtype") else FLOAT32
    if node.op.startswith("Placeholder"):
        shape, dtype = node.attr("shape", shape), node.attr("dtype", dtype)
    if not isinstance(dtype, DType) or not isinstance(shape, (tuple, type(None))):
        raise ModelError(f"the input {edge} is not a tensor")
    return InputSpec(str(edge), shape, dtype)


def _unused(nodes: Nodes) -> list[str]:
    used = {edge.node for node in nodes.values() for edge in (*node.inputs, *node.controls)}
    ends = [n for n in nodes.values() if n.name not in used and n.op not in _NEVER_OUTPUTS]
    return [n.name for n in ends if n.op not in _SOURCES] or [n.name for n in ends]
