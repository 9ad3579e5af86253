"""Control flow, and the ops that pass values through."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np

from ....common.errors import ModelError, printable
from ....engine import Tensor
from ....engine.autodiff import stop_gradient
from ...runtime import Environment, Routine, Value, inspected, int32, iterations
from .registry import amend, define, operation

define(
    {
        "Const Identity Snapshot PlaceholderWithDefault": lambda x: [x],
        "Enter Exit LoopCond NextIteration": lambda x: [x],
        "Placeholder NoOp": lambda: [],
        "IdentityN": lambda *values: list(values),
        "StopGradient": lambda x: stop_gradient(x) if isinstance(x, Tensor) else [x],
        "Switch": lambda x, condition: [None, x] if _is_true(condition) else [x, None],
    }
)
amend("Identity IdentityN Snapshot StopGradient Enter Exit NextIteration Switch", handles=None)


def _is_true(condition: Any) -> bool:
    """A scalar is true unless it is zero, and any other shape unless it is empty."""
    if not isinstance(condition, (Tensor, np.ndarray)):
        raise ModelError("its condition is not a tensor")
    return bool(inspected(condition).item() if condition.size == 1 else condition.size)


@operation("Merge", handles=None)
def merge(first: Any, *rest: Any) -> list[Any] | None:
    live = ([value, int32(i)] for i, value in enumerate([first, *rest]) if value is not None)
    return next(live, None)


@operation("If StatelessIf", handles=None)
def branch(
    condition: Value,
    *values: Any,
    then_branch: Routine,
    else_branch: Routine,
    environment: Environment,
) -> list[Any]:
    return (then_branch if _is_true(condition) else else_branch).run(environment, values)


@operation("While StatelessWhile", handles=None)
def loop(*initial: Any, cond: Routine, body: Routine, environment: Environment) -> list[Any]:
    values = list(initial)
    for number in iterations():
        if not _is_true(next(iter(cond.run(environment, values)), None)):
            break
        values = body.run(environment.in_iteration(number), values)
    return values


@operation("Print")
def log_values(x: Any, *data: Value, message: str = "", summarize: int = 3) -> list[Any]:
    shown = [inspected(item).ravel()[:summarize].tolist() for item in data]
    logging.getLogger("glbackend").info("%s%s", printable(message), shown)
    return [x]
