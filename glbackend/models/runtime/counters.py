"""Follows a loop's counters through the trace of its step, to learn its length beforehand."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ...common.dtypes import BOOL, INT32
from ...engine import Tensor
from ...engine.traces import Trace


class Line(NamedTuple):
    """An integer that is `start + n * stride` in step n."""

    start: int
    stride: int


def _difference(a: Line, b: Line) -> Line:
    return Line(a.start - b.start, a.stride - b.stride)


def _steps_below(a: Line, b: Line, slack: int = 0) -> float:
    """For how many steps from the first `a < b + slack` holds."""
    gap, change = _difference(b, a)
    if (gap := gap + slack) <= 0:
        return 0
    return math.inf if change >= 0 else -(gap // change)


# Rules for integers give a Line. A condition is known as the number of steps before it fails.
_RULES: dict[str, Callable[..., Line | float]] = {
    "Add": lambda a, b: Line(a.start + b.start, a.stride + b.stride),
    "Sub": _difference,
    "Less": _steps_below,
    "LessEqual": lambda a, b: _steps_below(a, b, 1),
    "Greater": lambda a, b: _steps_below(b, a),
    "GreaterEqual": lambda a, b: _steps_below(b, a, 1),
}


def follow(trace: Trace, counters: Mapping[int, Line], wanted: Tensor) -> Line | float | None:
    """What is known of one tensor of the trace, given the lines of some inputs by their ids."""
    known: dict[int, Any] = dict(counters)

    def find(x: Tensor) -> Any:
        if not x.storage.has_value or x.size != 1 or x.dtype not in (INT32, BOOL):
            return known.get(x.id)
        return Line(x.item(), 0) if x.dtype is INT32 else math.inf if x.item() else 0

    for call in trace.calls:
        name = call.kernel.name
        if name not in (*_RULES, "LogicalAnd", "Reshape"):
            continue
        if not any(x.id in known for x in call.tensors):
            continue
        if None in (operands := list(map(find, call.tensors))):
            continue
        are_lines = [isinstance(operand, Line) for operand in operands]
        if name in _RULES and all(are_lines):
            known[call.outputs[0].id] = _RULES[name](*operands)
        elif name == "Reshape" or (name == "LogicalAnd" and not any(are_lines)):
            known[call.outputs[0].id] = min(operands)
    return find(wanted)  # type: ignore[no-any-return]
