"""Makes a node callable: chooses between its op's two forms, and keeps its numbers right.

The GPU has only int32. Results of a narrower type are wrapped around as that type would wrap them.
Results of a wider type are checked, because int32 would wrap where they must not. A constant
that int32 cannot hold, such as the lowest int64 as a starting value, stays on the host.
Likewise float64 is computed in float32, and checked for overflow.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ... import ops
from ...common.dtypes import FLOAT32, Array
from ...common.errors import ArgumentError, LimitError, ModelError
from ...engine import Tensor, tensor
from ...engine.checks import check
from ...engine.watching import is_stand_in
from ..runtime import Environment, host, is_small, needs_64_bits
from ..runtime.needs import Later, mixes_text_with_stand_ins, readers_of, with_readers
from ..runtime.ranges import verify_unwrapped
from ..runtime.sizes import SizeArray, taking_sizes
from .elements import Element, is_narrow, is_wide, on_host
from .nodes import OnnxNode
from .operations.integers import beyond_int32, ranked, wrapped
from .operations.registry import EVERY, Definition, keywords_of

Bound = Callable[[list[Any], Environment, Mapping[str, Any]], Any]

_ARRAYS = (Tensor, np.ndarray, SizeArray)
# The ops that take shapes apart and put them together, and the positions of their data.
_ONLY_MOVE: dict[str, Collection[int]] = {
    "Concat": EVERY,
    **dict.fromkeys(("Flatten", "Gather", "Identity", "Reshape", "Slice"), (0,)),
    **dict.fromkeys(("Split", "Squeeze", "Transpose", "Unsqueeze"), (0,)),
}
_EXPONENTIALS = ("Exp", "Expm1", "Sinh", "Cosh")


def bind(node: OnnxNode, definition: Definition) -> tuple[Bound, Collection[int]]:
    """Return a function of the inputs, the environment, and the subgraphs as functions.

    With it come the positions of the inputs that it needs on the host.
    """
    readers = readers_of(definition.function, len(node.inputs))
    function = with_readers(_with_attrs(definition.function, node), readers)
    numpy_form = definition.on_host and _with_attrs(definition.on_host, node)
    takes_environment = "environment" in keywords_of(definition.function)
    may_be_wide = any(element is not None and is_wide(element) for element in node.input_types)
    element = node.output_type
    only_moves = definition.moves and node.attrs.get("reduction", "none") in ("none", "min", "max")
    grows = () if only_moves else definition.grows
    wraps, may_wrap = grows and is_narrow(element), grows and is_wide(element)
    may_overflow = element == np.float64 and (grows or node.op in _EXPONENTIALS)

    def run(inputs: list[Any], environment: Environment, bodies: Mapping[str, Any]) -> Any:
        given = [value for value in inputs if value is not None]
        if not definition.containers and not all(isinstance(v, _ARRAYS) for v in given):
            raise ModelError("it takes tensors, and got a sequence or an empty optional")
        has_wide_values = may_be_wide and any(map(needs_64_bits, given))
        if has_wide_values and not definition.containers and any(map(is_stand_in, given)):
            data = (value for place, value in enumerate(inputs) if place not in readers)
            if numpy_form or any(map(needs_64_bits, data)):
                return Later("it computes with 64-bit integers, which only the CPU has")
        if not definition.containers and not bodies and mixes_text_with_stand_ins(given):
            return Later()
        if numpy_form and (has_wide_values or all(map(is_small, given))):
            return _run_on_host(numpy_form, inputs, node)
        if only_moves and has_wide_values and is_wide(element):
            return _run_on_ranks(function, inputs, definition.moves, element)
        shared = {"environment": environment} if takes_environment else {}
        result = function(*inputs, **bodies, **shared)
        if wraps:
            return wrapped(result, element)
        if may_wrap:
            floats = [
                tensor(value, FLOAT32) if place in grows and value is not None else value
                for place, value in enumerate(inputs)
            ]
            verify_unwrapped(result, function(*floats), element.kind == "u", beyond_int32(node))
        if may_overflow:
            _check_float32_holds(node, result, given)
        return result

    host_form = numpy_form and partial(_run_on_host, numpy_form, node=node)
    bound = taking_sizes(run, readers, _ONLY_MOVE.get(node.op, ()), host_form)
    return bound, range(len(node.inputs)) if definition.host else readers


def _with_attrs(function: Callable[..., Any], node: OnnxNode) -> Callable[..., Any]:
    offered = {**node.attrs, "node": node}
    names = keywords_of(function) & offered.keys() - node.subgraphs.keys()
    return partial(function, **{name: offered[name] for name in names})


def _run_on_host(function: Callable[..., Any], inputs: Sequence[Any], node: OnnxNode) -> Any:
    arrays = [_as_host(*pair) for pair in zip(inputs, node.input_types, strict=True)]
    with np.errstate(all="ignore"):
        try:
            result = function(*arrays)
        except (ValueError, IndexError) as error:  # how NumPy refuses shapes and axes
            raise ArgumentError(str(error)) from None
        return np.asarray(result).astype(on_host(node.output_type), copy=False)


def _run_on_ranks(
    function: Callable[..., Any], inputs: Sequence[Any], moved: Collection[int], element: Element
) -> list[Any]:
    """An op that only moves and compares values does the same to their ranks, which are small."""
    arrays = {
        place: host(value).astype(element, copy=False)
        for place, value in enumerate(inputs)
        if place in moved and value is not None
    }
    ranks, restored = ranked(list(arrays.values()))
    given = dict(enumerate(inputs)) | dict(zip(arrays, ranks, strict=True))
    results = function(*given.values())
    first, *rest = results if isinstance(results, list) else [results]
    return [restored(host(first)), *rest]


def _check_float32_holds(node: OnnxNode, result: Tensor, inputs: Sequence[Any]) -> None:
    """An infinity that comes from finite numbers is an overflow, which float64 would not have."""
    is_lost = ops.any(ops.is_inf(result))
    for value in inputs:
        # A constant past float32's range is a number to a product, but a mask to a sum.
        is_exact = isinstance(value, np.ndarray) and node.op not in ("Add", "Sub")
        is_lost &= np.isfinite(value).all() if is_exact else ops.all(ops.is_finite(value))
    if node.op == "Pow":  # 0 to a negative power is infinite in every type
        is_lost &= ops.all(ops.not_equal(inputs[0], 0))
    message = f"the float64 result of {node} is too large for float32, the widest float on the GPU"
    check(is_lost, LimitError, f"{message}; scale the values down")


def _as_host(value: Any, element: Element | None) -> Array | None:
    return None if element is None else host(value).astype(on_host(element), copy=False)
