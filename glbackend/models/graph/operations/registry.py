"""The table of ops.

An op is a function. Its positional parameters are the node's inputs, and its keyword-only ones
the node's attrs, or else `environment` or `node_name`. It returns one value, or a list of them.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from ....common.errors import ModelError
from ....engine import Tensor
from ...runtime import Environment, is_small
from ..attributes import could_matter, decode_attrs
from ..nodes import NodeDef

Operation = Callable[..., Any]
Function = TypeVar("Function", bound=Operation)

OPERATIONS: dict[str, Operation] = {}
# NumPy forms, for small values that are on the host already. One that raises leaves the node to
# the form above, which has the last word on errors and edge cases.
ON_HOST: dict[str, Operation] = {}
# What a fused op can apply to its result, by lower-case name, and how many arguments each takes.
FUSED: dict[str, tuple[Operation, int]] = {}
# For ops with inputs that are not tensors: those inputs' types by position. None allows anything.
HANDLES: dict[str, Mapping[int, type] | None] = {}

_NUMPY_ERRORS = (ValueError, IndexError, TypeError, ArithmeticError)

_signature = functools.cache(inspect.signature)


def define(operations: Mapping[str, Operation], table: dict[str, Operation] = OPERATIONS) -> None:
    """Add to a table. A key may hold several names, with spaces between them."""
    for names, function in operations.items():
        table.update(dict.fromkeys(names.split(), function))


def takes(names: str, handles: Mapping[int, type] | None) -> None:
    HANDLES.update(dict.fromkeys(names.split(), handles))


def operation(names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        define({names: function})
        return function

    return register


def unsupported_parts(node: NodeDef) -> list[str]:
    """What we cannot run of a node: its op, an op fused into it, or an attr that could matter."""
    if node.op not in OPERATIONS:
        return [node.op]
    fused = node.attr("fused_ops", ()) if "fused_ops" in node.attrs else ()
    parts = [part for part in fused if part.lower() not in FUSED]
    unread = node.attrs.keys() - _attr_names(OPERATIONS[node.op])
    parts += [f"the attr {name}" for name in unread if could_matter(name, node.attrs[name])]
    return [f"{node.op} with {part}" for part in parts]


def bind(node: NodeDef, input_count: int, link: Callable[[Any], Any]) -> Operation:
    """Check a node against its op, and return a function of the environment and the inputs."""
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
    handles = HANDLES.get(node.op, {})

    def run(environment: Environment, *inputs: Any) -> Any:
        if handles is not None:
            _check_kinds(inputs, handles)
        if on_host and all(map(is_small, inputs)):
            with suppress(*_NUMPY_ERRORS), np.errstate(all="ignore"):
                result = on_host(*inputs, **host_attrs)
                return list(map(np.asarray, result if isinstance(result, list) else [result]))
        shared = {"environment": environment} if "environment" in attrs else {}
        return function(*inputs, **attrs | shared)

    return run


def _check_kinds(inputs: Sequence[Any], handles: Mapping[int, type]) -> None:
    for place, value in enumerate(inputs):
        handle = handles.get(place) or handles.get(place - len(inputs))
        if not isinstance(value, handle or (Tensor, np.ndarray)):
            wanted = "a list or a table's handle" if handle else "a tensor"
            raise ModelError(f"its input {place} is not {wanted}")


@functools.cache
def _attr_names(function: Operation) -> frozenset[str]:
    parameters = _signature(function).parameters.values()
    return frozenset(p.name for p in parameters if p.kind is p.KEYWORD_ONLY)


def _attrs_for(function: Operation, node: NodeDef, link: Callable[[Any], Any]) -> dict[str, Any]:
    names = _attr_names(function)
    attrs = {name: link(value) for name, value in decode_attrs(node.attrs, names).items()}
    special = {"environment": None, "node_name": node.name}
    return attrs | {name: value for name, value in special.items() if name in names}
