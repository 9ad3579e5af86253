"""Runs a routine under jit, split wherever it has to look at a value on the host.

A stage captures every instruction that it can. One that needs a stand-in's value (a host kernel, a
shape that depends on data) or draws without a seed is put off, along with all that follows from it;
`needs.py` has how an op says so. After the replay those instructions run as they are, and what is
left is the next stage. That stage sees the capture's constants as constants too, so captures share
it only if their constants are the same. What depends on a symbol is not a constant, and goes to the
next stage as an argument.

A branch on data is not run as it is. Its condition is read back and becomes a constant of the next
stage, so there is one next stage for each outcome, and that captures the side that was taken.
"""

from __future__ import annotations

import hashlib
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...common.dtypes import STRING
from ...common.trees import flatten
from ...compiler.capture import is_fixed
from ...compiler.function import call_unreplayed, is_transformed, own_jit, own_precision
from ...compiler.generalising import SizeHistory
from ...engine import Tensor
from ...engine.flags import Complaint, Flag
from ...engine.state import current_tracer
from ...engine.watching import is_watched
from .routine import Edge, Instruction, Routine, Values, read, run_instructions
from .sizes import SizeArray
from .values import Environment, dtype_of, host, needs_64_bits

_MAX_STAGES = 1024  # alive for one routine; any more run eagerly


class _Shared(NamedTuple):
    """What all the stages of one routine have in common."""

    fetches: Sequence[Edge]
    environment: Environment
    precision: str
    stages: weakref.WeakValueDictionary[Any, _Stage]  # by their instructions and constants
    history: SizeHistory


class StagedRoutine:
    def __init__(self, routine: Routine, environment: Environment, precision: str) -> None:
        self._routine, self._environment, self._precision = routine, environment, precision
        stages: weakref.WeakValueDictionary[Any, _Stage] = weakref.WeakValueDictionary()
        shared = _Shared(routine.fetches, environment, precision, stages, SizeHistory())
        self._first = _Stage(routine.instructions, {}, shared)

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


@dataclass(frozen=True)
class _Ending:
    """What a capture gives beside its tensors."""

    pause: _Pause
    complaints: Sequence[Complaint]  # of the checks that it holds
    arrays: Sequence[tuple[Edge, SizeArray]]


class _Pause:
    """Where a capture stopped, and how to go on from there."""

    def __init__(
        self,
        blocked: Sequence[Instruction],
        waiting: Sequence[Instruction],
        constants: Values,
        shared: _Shared,
    ) -> None:
        # A branch whose condition was known already is blocked by something inside it.
        branches = {item: item.selector for item in blocked if item.selector not in constants}
        branches = {item: edge for item, edge in branches.items() if edge and edge in item.reads}
        self._selectors = sorted({edge for edge in branches.values() if edge})
        self._blocked = [item for item in blocked if item not in branches]
        self._rest = [*branches, *waiting]
        self._constants, self._shared = constants, shared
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
            stage = _stage_for(self._rest, self._constants | choices, self._shared)
            if len(self._stages) < _MAX_STAGES:
                self._stages[key] = stage
        run_instructions(self._blocked, values, stage.needs, self._shared.environment)
        return stage


def _stage_for(instructions: Sequence[Instruction], constants: Values, shared: _Shared) -> _Stage:
    stage = _Stage(instructions, constants, shared)
    key = tuple(instructions), frozenset((e, _key_of(v)) for e, v in stage.constants.items())
    return shared.stages.setdefault(key, stage)


def _key_of(constant: Any) -> Any:
    """It holds for as long as a stage keeps the constant alive."""
    if isinstance(constant, np.ndarray):
        return constant.shape, constant.dtype, hashlib.sha256(constant.tobytes()).digest()
    if isinstance(constant, Tensor):
        return constant.shape, constant.dtype, constant.storage.id
    return id(constant)


class _Stage:
    def __init__(
        self, instructions: Sequence[Instruction], constants: Values, shared: _Shared
    ) -> None:
        self.instructions = instructions
        self.needs = {*shared.fetches}.union(*(item.reads for item in instructions))
        self.constants = constants = {e: v for e, v in constants.items() if e in self.needs}
        self._is_eager = len(shared.stages) >= _MAX_STAGES

        def capture(arguments: Values) -> tuple[Values, list[Tensor], _Ending]:
            values = constants | arguments
            blocked, waiting = run_instructions(
                instructions, values, shared.fetches, shared.environment
            )
            # `predict` reports a failed check itself, so the stage takes them from the capture.
            witnesses, complaints = current_tracer().take_checks()
            made = {edge: value for edge, value in values.items() if edge not in arguments}
            arrays = [(e, made.pop(e)) for e in list(made) if type(made[e]) is SizeArray]
            fixed = {edge: made.pop(edge) for edge in list(made) if _is_fixed(made[edge])}
            pause = _Pause(blocked, waiting, fixed, shared)
            return made, witnesses, _Ending(pause, complaints, arrays)

        self._jitted: Callable[[Values], tuple[Values, list[Tensor], _Ending]]
        self._jitted = own_jit(capture, precision=shared.precision, history=shared.history)

    def replay(self, values: Values) -> _Pause | None:
        """Add this stage's results to `values`, unless it has to run eagerly."""
        edges = sorted(e for e in values if e in self.needs and e not in self.constants)
        arguments = {edge: values[edge] for edge in edges}
        if self._is_eager or any(map(_stays_on_host, flatten(arguments)[0])):
            return None
        varying, witnesses, ending = self._jitted(arguments)
        for vector in witnesses:
            Flag(ending.complaints, vector.numpy).settle()
        values.update(varying)
        values.update(ending.arrays)
        return ending.pause


def _stays_on_host(leaf: Any) -> bool:
    is_array = isinstance(leaf, (Tensor, np.ndarray))
    return is_array and (dtype_of(leaf) is STRING or needs_64_bits(leaf))


def _is_fixed(value: Any) -> bool:
    """Whether `value` is the same in every replay. A list may hide a symbol in its settings."""
    leaves, structure = flatten(value)
    if structure and value is not None and current_tracer().has_symbols:
        return False
    return all(is_fixed(leaf) for leaf in leaves if isinstance(leaf, Tensor))
