"""Makes a node callable: checks it against its op, and keeps its integers in their type."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...common.dtypes import FLOAT32
from ...common.errors import ModelError
from ...engine import Tensor, tensor
from ..runtime import Environment, is_small
from ..runtime.needs import Later, mixes_text_with_stand_ins, readers_of, with_readers
from ..runtime.ranges import verify_unwrapped, wrap
from ..runtime.registry import Operation, signature_of
from ..runtime.sizes import SizeArray, taking_sizes
from .attributes import could_matter, decode_attrs, integer_type
from .nodes import NodeDef
from .operations import FUSED, OPERATIONS

_NUMPY_ERRORS = (ValueError, IndexError, TypeError, ArithmeticError)
# The ops whose integer result can leave its type. The second group's other inputs are axes.
_GROW_FROM_ALL = "Abs Add AddN AddV2 BiasAdd Mul Neg Pow Square SquaredDifference Sub".split()  # noqa: SIM905
_GROW_FROM_FIRST = ("Cumprod", "Cumsum", "Prod", "Sum")
# For shapes that hold symbols: the ops that only move their first input's elements, and those whose
# NumPy form does not give one result of a fixed shape.
_ONLY_MOVE = (
    "ExpandDims",
    "Gather",
    "GatherV2",
    "Identity",
    "Reshape",
    "Squeeze",
    "StridedSlice",
    "Unpack",
)
_SIZED_BY_VALUES = ("Fill", "Range", "Split", "SplitV", "Tile", "Unpack")


def unsupported_parts(node: NodeDef) -> list[str]:
    """What we cannot run of a node: its op, an op fused into it, or an attr that could matter."""
    if node.op not in OPERATIONS:
        return [node.op]
    fused = node.attr("fused_ops", ()) if "fused_ops" in node.attrs else ()
    parts = [part for part in fused if part.lower() not in FUSED]
    unread = node.attrs.keys() - _attr_names(OPERATIONS[node.op].function)
    parts += [f"the attr {name}" for name in unread if could_matter(name, node.attrs[name])]
    return [f"{node.op} with {part}" for part in parts]


def bind(
    node: NodeDef, input_count: int, link: Callable[[Any], Any]
) -> tuple[Operation, Collection[int]]:
    """Check a node against its op, and return a function of the environment and the inputs.

    With it come the positions of the inputs that it needs on the host.
    """
    if node.op == "Placeholder":
        raise ModelError("nothing feeds it")
    op = OPERATIONS[node.op]
    attrs = _attrs_for(op.function, node, link)
    try:
        signature_of(op.function).bind(*range(input_count), **attrs)
    except TypeError as error:
        raise ModelError(f"its {input_count} inputs and its attrs do not fit: {error}") from None
    host_attrs = _attrs_for(op.on_host, node, link) if op.on_host else {}
    readers = readers_of(op.function, input_count, op.takes)
    function = with_readers(op.function, readers)

    def run(environment: Environment, *inputs: Any) -> Any:
        if op.handles is not None:
            _check_kinds(inputs, op.handles)
            if mixes_text_with_stand_ins(inputs):
                return Later()
        if op.on_host and all(map(is_small, inputs)):
            with suppress(*_NUMPY_ERRORS), np.errstate(all="ignore"):
                result = op.on_host(*inputs, **host_attrs)
                return list(map(np.asarray, result)) if type(result) is list else np.asarray(result)
        shared = {"environment": environment} if "environment" in attrs else {}
        return function(*inputs, **attrs | shared)

    def on_host(inputs: list[Any]) -> Any:
        return np.asarray(typed(None, *inputs))

    typed, moves = _in_own_type(node, run), (0,) * (node.op in _ONLY_MOVE)
    has_host_form = op.on_host and node.op not in _SIZED_BY_VALUES
    bound = taking_sizes(
        lambda inputs, environment: typed(environment, *inputs),
        readers,
        moves,
        on_host if has_host_form else None,
    )
    needs = range(input_count) if op.host else readers
    return lambda environment, *inputs: bound(inputs, environment), needs


def _in_own_type(node: NodeDef, run: Operation) -> Operation:
    """Every integer is an int32 here. A narrower type wraps sooner, and a wider one must not."""
    if node.op not in ("Cast", *_GROW_FROM_ALL, *_GROW_FROM_FIRST):
        return run
    element = integer_type(node.attrs.get("DstT" if node.op == "Cast" else "T"))
    if element is None or element == np.int32:
        return run
    if element.itemsize < 4:
        bounds = np.iinfo(element)
        return lambda *arguments: wrap(run(*arguments), bounds.min, bounds.max)

    subject = f"the {element} result of {node.op} node {node.name}"
    too_large = f"{subject} does not fit in int32, the widest integer on the GPU"

    def checked(environment: Environment, *inputs: Any) -> Any:
        result = run(environment, *inputs)
        if node.op != "Cast":
            count = 1 if node.op in _GROW_FROM_FIRST else len(inputs)
            estimate = run(environment, *map(_as_floats, inputs[:count]), *inputs[count:])
        elif element.kind == "u" or inputs[0].dtype.kind == "f":
            estimate = _as_floats(inputs[0])
        else:
            return result
        verify_unwrapped(result, estimate, element.kind == "u", too_large)
        return result

    return checked


def _as_floats(value: Any) -> Any:
    return value.astype(np.float32) if is_small(value) else tensor(value, FLOAT32)


def _check_kinds(inputs: Sequence[Any], handles: Mapping[int, type]) -> None:
    for place, value in enumerate(inputs):
        handle = handles.get(place) or handles.get(place - len(inputs))
        if not isinstance(value, handle or (Tensor, np.ndarray, SizeArray)):
            wanted = "a list or a table's handle" if handle else "a tensor"
            raise ModelError(f"its input {place} is not {wanted}")


@functools.cache
def _attr_names(function: Operation) -> frozenset[str]:
    parameters = signature_of(function).parameters.values()
    return frozenset(p.name for p in parameters if p.kind is p.KEYWORD_ONLY)


def _attrs_for(function: Operation, node: NodeDef, link: Callable[[Any], Any]) -> dict[str, Any]:
    names = _attr_names(function)
    attrs = {name: link(value) for name, value in decode_attrs(node.attrs, names).items()}
    special = {"environment": None, "node_name": node.name}
    return attrs | {name: value for name, value in special.items() if name in names}
