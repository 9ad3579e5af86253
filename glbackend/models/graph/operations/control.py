"""Control flow, and the ops that pass values through."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import Any

from ....engine import Tensor
from ....engine.autodiff import stop_gradient
from ....errors import LimitError
from ..program import Program
from ..values import Context, Value, host, int32
from .registry import define, operation

MAX_ITERATIONS = 1_000_000

define(
    {
        "Const Identity Snapshot PlaceholderWithDefault": lambda x: [x],
        "Enter Exit LoopCond NextIteration": lambda x: [x],
        "Placeholder NoOp": lambda: [],
        "IdentityN": lambda *values: list(values),
        "FakeQuantWithMinMaxVars": lambda x, *bounds: x,  # as in TF.js
        "StopGradient": lambda x: stop_gradient(x) if isinstance(x, Tensor) else [x],
        "Switch": lambda x, condition: [None, x] if _is_true(condition) else [x, None],
    }
)


def iterations() -> Iterator[int]:
    yield from range(MAX_ITERATIONS)
    raise LimitError(f"the loop has not ended after {MAX_ITERATIONS} iterations")


def _is_true(condition: Value) -> bool:
    """A scalar is true unless it is zero, and any other shape unless it is empty."""
    return bool(host(condition).item() if condition.size == 1 else condition.size)


@operation("Merge")
def merge(first: Any, *rest: Any) -> list[Any] | None:
    live = ([value, int32(i)] for i, value in enumerate([first, *rest]) if value is not None)
    return next(live, None)


@operation("If StatelessIf")
def branch(
    condition: Value, *values: Any, then_branch: Program, else_branch: Program, context: Context
) -> list[Any]:
    return (then_branch if _is_true(condition) else else_branch).run(context, values)


@operation("While StatelessWhile")
def loop(*initial: Any, cond: Program, body: Program, context: Context) -> list[Any]:
    values = list(initial)
    for _ in iterations():
        if not _is_true(cond.run(context, values)[0]):
            break
        values = body.run(context, values)
    return values


@operation("Print")
def log_values(x: Any, *data: Value, message: str = "", summarize: int = 3) -> list[Any]:
    shown = [host(item).ravel()[:summarize].tolist() for item in data]
    logging.getLogger("glbackend").info("%s%s", message, shown)
    return [x]
