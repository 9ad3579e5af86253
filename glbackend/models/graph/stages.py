"""Runs a program under jit, split wherever it has to look at a value on the host.

A stage captures every step that it can. A step that reads a captured tensor back (a host kernel,
a branch on data, a shape that depends on data) is put off, along with all that follows from it.
After the replay those steps run as they are, and what is left is the next stage. Each capture has
its own next stage, which sees that capture's shapes and constants as constants too.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...compiler import jit
from ...dtypes import STRING
from ...engine import Tensor
from ...engine.state import state
from ...trees import flatten
from .nodes import Slot
from .program import Program, Step, Values, read, run_steps
from .values import Context, dtype_of

_MAX_STAGES = 128  # alive for one program; past this, new shapes after a host kernel run eagerly
_REMEMBERED_SHAPES = 256


@dataclass(frozen=True)
class _Pause:
    """Where a capture stopped."""

    constants: Values
    blocked: Sequence[Step]
    following: _Stage


class StagedProgram:
    def __init__(self, program: Program, context: Context) -> None:
        self._program, self._context = program, context
        self._first = _Stage(program.steps, program.fetches, {}, context, 0, weakref.WeakSet())

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        stage, context, fetches = self._first, self._context, self._program.fetches
        values = self._program.bind(arguments)
        while stage.steps and not (state.tapes or state.recorder):
            if (pause := stage.replay(values)) is None:
                break
            stage = pause.following
            values.update(pause.constants)
            run_steps(pause.blocked, values, stage.needs, context)
        run_steps(stage.steps, values, fetches, context)
        return read(fetches, values, context)


class _Stage:
    def __init__(
        self,
        steps: Sequence[Step],
        fetches: Sequence[Slot],
        constants: Values,
        context: Context,
        depth: int,
        alive: weakref.WeakSet[_Stage],
    ) -> None:
        self.steps = steps
        self.needs = {*fetches, *(slot for step in steps for slot in step.reads)}
        self._depth, self._alive = depth, alive
        self._constants = constants = {s: v for s, v in constants.items() if s in self.needs}
        self._captured: dict[tuple[Any, ...], bool] = {}
        alive.add(self)

        def capture(slots: frozenset[Slot], arguments: list[Any]) -> tuple[Values, _Pause]:
            values = constants | dict(zip(sorted(slots), arguments, strict=True))
            blocked, waiting = run_steps(steps, values, fetches, context, defer=True)
            made = {slot: value for slot, value in values.items() if slot not in slots}
            fixed = {slot: value for slot, value in made.items() if _is_constant(value)}
            following = _Stage(waiting, fetches, fixed, context, depth + 1, alive)
            varying = {slot: value for slot, value in made.items() if slot not in fixed}
            return varying, _Pause(fixed, blocked, following)

        self._jitted: Callable[..., tuple[Values, _Pause]] = jit(capture, 8 if depth else 32)

    def replay(self, values: Values) -> _Pause | None:
        """Add this stage's results to `values`, unless it is better run eagerly."""
        slots = frozenset(s for s in values if s in self.needs and s not in self._constants)
        arguments = [values[slot] for slot in sorted(slots)]
        if not self._is_worth_capturing(arguments):
            return None
        varying, pause = self._jitted(slots, arguments)
        values.update(varying)
        needed = pause.following.needs.union(*[step.reads for step in pause.blocked])
        for slot in values.keys() - needed:
            del values[slot]
        return pause

    def _is_worth_capturing(self, arguments: list[Any]) -> bool:
        """After a host kernel shapes depend on data, so they are captured once they repeat."""
        leaves, structure = flatten(arguments)
        arrays = [leaf for leaf in leaves if isinstance(leaf, (Tensor, np.ndarray))]
        if any(dtype_of(array) is STRING for array in arrays):
            return False
        if not self._depth:
            return True
        key, captured = (structure, *[array.shape for array in arrays]), self._captured
        if not captured.get(key):
            # A new stage past the second was made because the one before it has repeated.
            repeats = key in captured or (self._depth > 1 and not captured)
            if len(captured) >= _REMEMBERED_SHAPES:
                captured.clear()
            captured[key] = repeats and len(self._alive) < _MAX_STAGES
        return captured.get(key, False)


def _is_constant(value: Any) -> bool:
    tensors = [leaf for leaf in flatten(value)[0] if isinstance(leaf, Tensor)]
    return all(item.storage.buffer is not None or item.dtype is STRING for item in tensors)
