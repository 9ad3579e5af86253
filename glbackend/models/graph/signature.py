"""Works out a graph's inputs and outputs, from its signature where it has one."""

from __future__ import annotations

from typing import Any

from ...dtypes import FLOAT32, DType
from ...errors import ModelError
from ..base import InputSpec
from ..document import Document
from .attributes import decode_dtype, decode_shape
from .nodes import Nodes, Slot, resolve
from .operations.tables import TABLE_WRITERS

_NEVER_OUTPUTS = {"NoOp", "TensorArrayCloseV3", *TABLE_WRITERS}
_SOURCES = {"Const", "Placeholder"}


class Signature:
    def __init__(self, document: Document, nodes: Nodes) -> None:
        metadata = document.get("userDefinedMetadata")
        written = metadata.get("signature") if isinstance(metadata, dict) else None
        written = written or document.get("signature") or {}
        inputs, outputs = (listed(nodes, written.get(side)) for side in ("inputs", "outputs"))
        self.input_aliases = {alias: str(slot) for alias, (slot, _) in inputs.items()}
        self.output_aliases = {alias: str(slot) for alias, (slot, _) in outputs.items()}
        self.outputs = list(dict.fromkeys(self.output_aliases.values())) or _unused(nodes)
        if not self.outputs:
            raise ModelError("the graph has no outputs")

        # Freezing leaves former variables in the signature, and tables come from the initializer.
        self.resources = {s: info["resourceId"] for s, info in inputs.values() if _is_table(info)}
        declared = {slot: info for slot, info in inputs.values() if nodes[slot.node].op != "Const"}
        used = {slot.node for node in nodes.values() for slot in node.inputs}
        for node in nodes.values():
            if node.op == "Placeholder" and (node.name in used or not inputs):
                declared.setdefault(Slot(node.name), {})
        defaulted = [Slot(n.name) for n in nodes.values() if n.op == "PlaceholderWithDefault"]
        declared = declared or {slot: {} for slot in defaulted}
        self.inputs = [_spec(nodes, *item) for item in declared.items() if not _is_table(item[1])]
        self.optional_inputs = [_spec(nodes, s, {}) for s in defaulted if s not in declared]


def listed(nodes: Nodes, entries: Any) -> dict[str, tuple[Slot, Any]]:
    """One side of a signature, by alias, without the entries whose nodes have been pruned."""
    names = {alias: info.get("name") or alias for alias, info in (entries or {}).items()}
    return {
        alias: (resolve(nodes, name), entries[alias])
        for alias, name in names.items()
        if name.split(":")[0] in nodes
    }


def _is_table(info: Any) -> bool:
    return info.get("resourceId") is not None


def _spec(nodes: Nodes, slot: Slot, info: Any) -> InputSpec:
    """A placeholder's own shape wins, as in TF.js: signatures often hold just an example."""
    node = nodes[slot.node]
    shape = decode_shape(info.get("tensorShape"))
    dtype = decode_dtype(info["dtype"]) if info.get("dtype") else FLOAT32
    if node.op.startswith("Placeholder"):
        shape, dtype = node.attr("shape", shape), node.attr("dtype", dtype)
    if not isinstance(dtype, DType) or not isinstance(shape, (tuple, type(None))):
        raise ModelError(f"the input {slot} is not a tensor")
    return InputSpec(str(slot), shape, dtype)


def _unused(nodes: Nodes) -> list[str]:
    used = {slot.node for node in nodes.values() for slot in (*node.inputs, *node.controls)}
    ends = [n for n in nodes.values() if n.name not in used and n.op not in _NEVER_OUTPUTS]
    return [n.name for n in ends if n.op not in _SOURCES] or [n.name for n in ends]
