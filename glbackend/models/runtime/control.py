"""Runs a model's branches and loops through `cond`, `scan` and `while_loop`, where they fit.

A file may do more than those allow: its state may change shape, hold lists, or be needed on the
host. Such a loop runs step by step, which a capture unrolls, and so does a short one. If data
also ends it, it has to wait for a replay, as does any loop or branch whose body has to.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from ... import ops
from ...common.errors import ArgumentError, DTypeError, GLBackendError, LimitError, ModelError
from ...engine import Tensor, as_tensor
from ...engine.checks import check
from ...engine.watching import is_stand_in
from ...transforms.branches import cond
from ...transforms.loops import while_loop
from . import flow
from .needs import Later
from .steps import Step, TracedStep, as_tensors, changes
from .values import Environment, Value, inspected

_FIRST_STEPS = 2  # run one by one, so that the state has settled in shape before it is traced
_MOST_UNROLLED = 1024  # calls. Unrolled steps have constant indices, which jit folds away
# Only a trace shows that two sides or two steps differ in form, or that a side which may never be
# taken does not fit its inputs.
_MISFITS = (ArgumentError, DTypeError, ModelError)

Side = Callable[[], list[Any] | Later]


class Outcome(NamedTuple):
    state: list[Any]
    rows: list[list[Any]]  # the outputs of each step that ran by itself
    stacks: list[Tensor]  # each output of the steps after those, stacked, if there were any


def run_branch(
    condition: Value,
    if_true: Side,
    if_false: Side,
    environment: Environment,
) -> list[Any] | Later:
    """`condition` has one element."""
    if not is_stand_in(condition) or environment.training:
        return if_true() if inspected(condition).item() else if_false()
    causes: list[str] = []

    def traced(side: Side) -> list[Tensor]:
        if isinstance(results := side(), Later):
            causes.append(results.reason)
            return []
        return as_tensors(results)

    try:
        chosen = cond(condition, lambda: traced(if_true), lambda: traced(if_false))
    except _MISFITS as error:
        causes.append(str(error))
    return _needs_condition(causes[0]) if causes else list(chosen)


def run_loop(
    step: Step, state: list[Any], going: Value, most: Any, environment: Environment
) -> Outcome | Later:
    """Take steps while `going` holds. `most` bounds their number: an int, a stand-in or inf."""
    rows: list[list[Any]] = []
    previous = state
    may_trace = not environment.training  # running statistics leave through the environment
    for number in flow.iterations():
        if not is_stand_in(most) and number >= most:
            break
        if may_trace and (is_stand_in(going) or is_stand_in(most)):
            final = _until_done(step, state, going, number, most)
            return final if isinstance(final, Later) else Outcome(final, rows, [])
        if not inspected(going).item() or number >= most:
            break
        if may_trace and number == _FIRST_STEPS:
            rest = _counted(step, state, changes(previous, state), most - number)
            if rest is not None:
                return Outcome(rest[0], rows, rest[1])
        previous = state
        if isinstance(stepped := step(number, state), Later):
            return stepped
        going, state, outputs = stepped
        rows += [outputs] if outputs else []
    return Outcome(state, rows, [])


def _counted(
    step: Step, state: list[Any], varying: set[int], most: float
) -> tuple[list[Any], list[Tensor]] | None:
    """The other steps as a scan, if their number is known and large, and they can be traced."""
    try:
        traced = TracedStep(step, state, _FIRST_STEPS, varying)
    except GLBackendError:
        return None
    if traced.obstacle or (count := traced.count) is None:
        return None
    count = min(count, most)
    flow.check_iterations(count + _FIRST_STEPS)
    if count * max(traced.weight, 1) > _MOST_UNROLLED:
        with suppress(GLBackendError):  # such as a product of counters that only the host can hold
            return traced.scan(int(count))
    return None


def _until_done(
    step: Step, state: list[Any], going: Value, first: int, most: Any
) -> list[Any] | Later:
    """The other steps as a while_loop, since data decides their number."""
    limit = flow.MAX_ITERATIONS
    most = most.reshape(()) if is_stand_in(most) else as_tensor(int(min(most, limit + 1)))

    def advance(carry: tuple[Tensor, Tensor, list[Tensor]]) -> tuple[Tensor, Tensor, list[Tensor]]:
        stepped = step(carry[0], traced.placed(carry[2]))
        assert not isinstance(stepped, Later), "the same step was traced before"
        going, new, outputs = stepped
        if outputs:
            raise ArgumentError("each step adds a row to an output")
        return carry[0] + 1, _as_flag(going), traced.picked(new)

    try:
        traced = TracedStep(step, state, first, set())
        if traced.obstacle:
            return _needs_condition(traced.obstacle.reason)
        # A loop that only its count can end is not even started if that is too large.
        end = ops.where(most > limit, 0 if traced.count == math.inf else limit, most)
        start = as_tensor(first), _as_flag(going), traced.picked(state)
        number, going, values = while_loop(lambda c: c[1] & (c[0] < end), advance, start)
    except _MISFITS as error:
        return _needs_condition(str(error))
    check(going & (number < most), LimitError, flow.not_ended())
    return traced.placed(values)


def _as_flag(condition: Value) -> Tensor:
    return ops.cast(condition, "bool").reshape(())


def _needs_condition(cause: str) -> Later:
    return Later(f"it depends on data, and cannot be part of a capture ({cause})")
