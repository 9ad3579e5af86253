"""The table of ops.

An op is a function. Its positional parameters are the node's inputs, and its keyword-only ones
the node's attrs, or else `context` or `node_name`. It returns one value, or a list of them.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from ....engine import run_kernel
from ....errors import ModelError
from ...document import STRUCTURE_ERRORS
from ..attributes import decode_attrs
from ..nodes import Node
from ..values import Context, is_small

Operation = Callable[..., Any]
Function = TypeVar("Function", bound=Operation)

OPERATIONS: dict[str, Operation] = {}
# NumPy forms, for small values that are on the host already. One that raises leaves the node to
# the form above, which has the last word on errors and edge cases.
ON_HOST: dict[str, Operation] = {}
# What a fused op can apply to its result, by lower-case name, and how many arguments each takes.
FUSED: dict[str, tuple[Operation, int]] = {}

_signature = functools.cache(inspect.signature)


def define(operations: Mapping[str, Operation], table: dict[str, Operation] = OPERATIONS) -> None:
    """Add to a table. A key may hold several names, with spaces between them."""
    for names, function in operations.items():
        table.update(dict.fromkeys(names.split(), function))


def operation(names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        define({names: function})
        return function

    return register


def kernel(name: str, *inputs: Any, **attrs: Any) -> Any:
    return run_kernel(name, inputs, attrs)


def unsupported_parts(node: Node) -> list[str]:
    if node.op not in OPERATIONS:
        return [node.op]
    parts = node.attr("fused_ops", ()) if "fused_ops" in node.attrs else ()
    return [f"{node.op} with {part}" for part in parts if part.lower() not in FUSED]


def bind(node: Node, input_count: int, link: Callable[[Any], Any]) -> Operation:
    """Check a node against its op, and return a function of the context and the inputs."""
    if node.op == "Placeholder":
        raise ModelError("nothing feeds it")
    function = OPERATIONS[node.op]
    attrs = _attrs_for(function, node, link)
    try:
        _signature(function).bind(*range(input_count), **attrs)
    except TypeError as error:
        raise ModelError(f"its {input_count} inputs and its attrs do not fit: {error}") from None
    on_host = ON_HOST.get(node.op)
    host_attrs = _attrs_for(on_host, node, link) if on_host else {}

    def run(context: Context, *inputs: Any) -> Any:
        if on_host and all(map(is_small, inputs)):
            try:
                with np.errstate(all="ignore"):
                    result = on_host(*inputs, **host_attrs)
                return list(map(np.asarray, result if isinstance(result, list) else [result]))
            except STRUCTURE_ERRORS:
                pass
        return function(*inputs, **(attrs | {"context": context} if "context" in attrs else attrs))

    return run


def _attrs_for(function: Operation, node: Node, link: Callable[[Any], Any]) -> dict[str, Any]:
    names = [p.name for p in _signature(function).parameters.values() if p.kind is p.KEYWORD_ONLY]
    attrs = {name: link(value) for name, value in decode_attrs(node.attrs, names).items()}
    special = {"context": None, "node_name": node.name}
    return attrs | {name: value for name, value in special.items() if name in names}
