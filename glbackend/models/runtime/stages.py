"""Runs a routine under jit, split wherever it has to look at a value on the host.

A stage captures every instruction that it can. One that needs a stand-in's value (a host kernel, a
shape that depends on data) or draws without a seed is put off, along with all that follows from it;
`needs.py` has how an op says so. After the replay those instructions run as they are, and what is
left is the next stage. Each capture has its own next stage, which sees that capture's shapes and
constants as constants too.

A branch on data is not run as it is. Its condition is read back and becomes a constant of the next
stage, so there is one next stage for each outcome, and that captures the side that was taken.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...common.dtypes import STRING
from ...common.trees import flatten
from ...compiler.function import call_unreplayed, is_transformed, own_jit, own_precision
from ...engine import Tensor
from ...engine.flags import Complaint, Flag
from ...engine.state import current_tracer
from ...engine.watching import is_watched
from .routine import WEIGHT, Edge, Instruction, Routine, Values, read, run_instructions
from .values import Environment, dtype_of, host, is_constant, needs_64_bits

_MAX_STAGES = 1024  # alive for one routine; past this, new shapes after a host kernel run eagerly
_REMEMBERED_SHAPES = 256  # by one stage, to see whether they repeat
_CAPTURES = 64  # that a stage keeps
_CAPTURES_AFTER_HOST_KERNELS = 8  # fewer, since each earlier capture has such a stage of its own


class _Shared(NamedTuple):
    """What all the stages of one routine have in common."""

    fetches: Sequence[Edge]
    environment: Environment
    precision: str
    alive: weakref.WeakSet[_Stage]


class StagedRoutine:
    def __init__(self, routine: Routine, environment: Environment, precision: str) -> None:
        self._routine, self._environment, self._precision = routine, environment, precision
        shared = _Shared(routine.fetches, environment, precision, weakref.WeakSet())
        self._first = _Stage(routine.instructions, {}, 0, shared)

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        stage, environment, fetches = self._first, self._environment, self._routine.fetches
        if is_transformed() or any(map(is_watched, arguments)):
            whole = partial(self._routine.run, environment, arguments)
            results: list[Any] = call_unreplayed(whole, own_precision(self._precision))
            return results
        values = self._routine.bind(arguments)
        while stage.instructions:
            if (pause := stage.replay(values)) is None:
                break
            stage = pause.resume(values)
        run_instructions(stage.instructions, values, fetches, environment)
        return read(fetches, values, environment)


class _Pause:
    """Where a capture stopped, and how to go on from there."""

    complaints: Sequence[Complaint] = ()  # of the checks that the capture holds

    def __init__(
        self,
        blocked: Sequence[Instruction],
        waiting: Sequence[Instruction],
        constants: Values,
        depth: int,
        shared: _Shared,
    ) -> None:
        # A branch whose condition was known already is blocked by something inside it.
        branches = {item: item.selector for item in blocked if item.selector not in constants}
        branches = {item: edge for item, edge in branches.items() if edge and edge in item.reads}
        self._selectors = sorted({edge for edge in branches.values() if edge})
        self._blocked = [item for item in blocked if item not in branches]
        self._rest = [*branches, *waiting]
        self._constants, self._shared = constants, shared
        self._depth = depth + bool(self._blocked)
        self._stages: dict[tuple[bytes, ...], _Stage] = {}
        self._needs = {*shared.fetches}.union(*(item.reads for item in (*blocked, *waiting)))

    def resume(self, values: Values) -> _Stage:
        """Do what the capture could not, and return the stage that follows."""
        values.update(self._constants)
        for edge in values.keys() - self._needs:
            del values[edge]
        choices = {edge: host(values[edge]) for edge in self._selectors}
        values.update(choices)
        key = tuple(choice.tobytes() for choice in choices.values())
        if (stage := self._stages.get(key)) is None:
            stage = _Stage(self._rest, self._constants | choices, self._depth, self._shared)
            if len(self._stages) < _MAX_STAGES:
                self._stages[key] = stage
        run_instructions(self._blocked, values, stage.needs, self._shared.environment)
        return stage


class _Stage:
    def __init__(
        self, instructions: Sequence[Instruction], constants: Values, depth: int, shared: _Shared
    ) -> None:
        """`depth` counts the rounds of host kernels that come before this stage."""
        self.instructions = instructions
        self.needs = {*shared.fetches}.union(*(item.reads for item in instructions))
        self._depth, self._alive = depth, shared.alive
        self._constants = constants = {e: v for e, v in constants.items() if e in self.needs}
        self._captured: dict[tuple[Any, ...], bool] = {}
        edges = (edge for item in instructions for edge in item.inputs if edge.port == WEIGHT)
        self._has_weights = any(shared.environment.is_large_weight(edge.node) for edge in edges)
        shared.alive.add(self)

        def capture(arguments: Values) -> tuple[Values, list[Tensor], _Pause]:
            values = constants | arguments
            blocked, waiting = run_instructions(
                instructions, values, shared.fetches, shared.environment
            )
            # `predict` reports a failed check itself, so the stage takes them from the capture.
            witnesses, complaints = current_tracer().take_checks()
            made = {edge: value for edge, value in values.items() if edge not in arguments}
            fixed = {edge: value for edge, value in made.items() if is_constant(value)}
            varying = {edge: value for edge, value in made.items() if edge not in fixed}
            pause = _Pause(blocked, waiting, fixed, depth, shared)
            pause.complaints = complaints
            return varying, witnesses, pause

        self._jitted: Callable[[Values], tuple[Values, list[Tensor], _Pause]]
        kept = _CAPTURES_AFTER_HOST_KERNELS if depth else _CAPTURES
        self._jitted = own_jit(capture, kept, shared.precision)

    def replay(self, values: Values) -> _Pause | None:
        """Add this stage's results to `values`, unless it is better run eagerly."""
        edges = sorted(e for e in values if e in self.needs and e not in self._constants)
        arguments = {edge: values[edge] for edge in edges}
        if not self._is_worth_capturing(arguments):
            return None
        varying, witnesses, pause = self._jitted(arguments)
        for vector in witnesses:
            Flag(pause.complaints, vector.numpy).settle()
        values.update(varying)
        return pause

    def _is_worth_capturing(self, arguments: Values) -> bool:
        """After a host kernel shapes depend on data, so they are captured once they repeat.

        A stage with weights is captured at once: run eagerly, it would prepare them every time.
        """
        leaves, structure = flatten(arguments)
        arrays = [leaf for leaf in leaves if isinstance(leaf, (Tensor, np.ndarray))]
        if any(dtype_of(array) is STRING or needs_64_bits(array) for array in arrays):
            return False
        if not self._depth:
            return True
        key, captured = (structure, *[array.shape for array in arrays]), self._captured
        if not captured.get(key):
            # A new stage past the second was made because the one before it has repeated.
            repeats = self._has_weights or key in captured or (self._depth > 1 and not captured)
            if len(captured) >= _REMEMBERED_SHAPES:
                captured.clear()
            captured[key] = repeats and len(self._alive) < _MAX_STAGES
        return captured.get(key, False)
