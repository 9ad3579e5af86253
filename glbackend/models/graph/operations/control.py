"""Control flow, and the ops that pass values through."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import numpy as np

from ....common.errors import ArgumentError, ModelError, printable
from ....engine import Tensor
from ....engine.autodiff import stop_gradient
from ....engine.watching import is_stand_in
from ...runtime import Environment, Routine, Value, inspected, int32, integers, run_branch, run_loop
from ...runtime.needs import Inspected, Later
from ...runtime.steps import Stepped
from .lists import PendingWrite, TensorList, rows_of
from .registry import amend, define, operation

Run = Callable[[Environment, list[Any]], list[Any] | Later]

define(
    {
        "Const Identity Snapshot PlaceholderWithDefault": lambda x: [x],
        "Enter Exit LoopCond NextIteration": lambda x: [x],
        "Placeholder NoOp": lambda: [],
        "IdentityN": lambda *values: list(values),
        "StopGradient": lambda x: stop_gradient(x) if isinstance(x, Tensor) else [x],
    }
)
amend("Identity IdentityN Snapshot StopGradient Enter Exit NextIteration", handles=None)


def _as_condition(condition: Any) -> Value:
    """A scalar is true unless it is zero, and any other shape unless it is empty."""
    if not isinstance(condition, (Tensor, np.ndarray)):
        raise ModelError("its condition is not a tensor")
    return condition if condition.size == 1 else np.array(bool(condition.size))


def _is_true(condition: Any) -> bool:
    return bool(inspected(_as_condition(condition)).item())


@operation("Switch", handles=None)
def switch(x: Any, condition: Annotated[bool, _is_true]) -> list[Any]:
    return [None, x] if condition else [x, None]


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
) -> list[Any] | Later:
    sides = (partial(side.attempt, environment, values) for side in (then_branch, else_branch))
    return run_branch(_as_condition(condition), next(sides), next(sides), environment)


@operation("While StatelessWhile", handles=None)
def loop(
    *initial: Any, cond: Routine, body: Routine, environment: Environment
) -> list[Any] | Later:
    return run_while(cond.attempt, body.attempt, list(initial), environment)


def run_while(
    condition: Run, body: Run, initial: list[Any], environment: Environment
) -> list[Any] | Later:
    """A traced step cannot change a list. It gives its write as two outputs, to be made later."""
    written: list[int] = []  # the places of the lists that the last plain step changed

    def test(environment: Environment, state: list[Any]) -> Value | Later:
        results = condition(environment, state)
        return results if isinstance(results, Later) else _as_condition(next(iter(results), None))

    def step(number: int | Tensor, old: list[Any]) -> Stepped:
        inner = environment.in_iteration(number)
        pending = () if isinstance(number, int) else written
        new = body(inner, [PendingWrite(k) if k in pending else x for k, x in enumerate(old)])
        if isinstance(new, Later):
            return new
        if isinstance(going := test(inner, new), Later):
            return going
        if isinstance(number, int):
            pairs = enumerate(zip(old, new, strict=False))
            written[:] = [k for k, (a, b) in pairs if isinstance(a, TensorList) and a is not b]
            return going, new, []
        writes: list[Any] = []
        for k in written:
            if not isinstance(write := new[k], PendingWrite) or write.place != k:
                raise ArgumentError("it replaces a list")
            new[k] = old[k]
            writes += [write.at, write.value]
        return going, new, writes

    if isinstance(first := test(environment.in_iteration(-1), initial), Later):
        return first
    if isinstance(outcome := run_loop(step, initial, first, math.inf, environment), Later):
        return outcome
    state, _, stacks = outcome
    if any(map(is_stand_in, stacks[::2])):
        return Later("data decides where it writes to a list")
    for k, indices, values in zip(written, stacks[::2], stacks[1::2], strict=False):
        state[k] = state[k].written(integers(indices), rows_of(values))
    return state


@operation("Print")
def log_values(x: Any, *data: Inspected, message: str = "", summarize: int = 3) -> list[Any]:
    shown = [item.ravel()[:summarize].tolist() for item in data]
    logging.getLogger("glbackend").info("%s%s", printable(message), shown)
    return [x]
