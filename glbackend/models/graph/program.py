"""Runs steps in order, and drops each value after its last use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...errors import ArgumentError, CaptureError, GLBackendError, ModelError
from ..document import STRUCTURE_ERRORS
from .nodes import CONTROL, Slot
from .values import Context

WEIGHT = -2  # the port of a slot that is looked up in the weights, and never stored

Values = dict[Slot, Any]


@dataclass(eq=False)
class Step:
    """A node, or a whole Switch/Merge loop, ready to run."""

    label: str
    function: Callable[..., Any]  # of the context and the inputs
    inputs: Sequence[Slot]
    controls: Sequence[Slot] = ()
    outputs: dict[Slot, int] = field(default_factory=dict)  # the used ones, and their places
    merges: bool = False  # runs even if some inputs are on a branch that was not taken

    def __str__(self) -> str:
        return self.label

    @cached_property
    def reads(self) -> set[Slot]:
        return {slot for slot in (*self.inputs, *self.controls) if slot.port != WEIGHT}

    def execute(self, values: Values, context: Context) -> None:
        skipped = not self.merges and any(values[slot] is None for slot in self.reads)
        results = None if skipped else self._call(context, read(self.inputs, values, context))
        for slot, place in self.outputs.items():
            if results is not None and place >= len(results):
                raise ModelError(f"{self} has no output {place}")
            values[slot] = None if results is None else place == CONTROL or results[place]

    def _call(self, context: Context, inputs: list[Any]) -> Sequence[Any] | None:
        try:
            results = self.function(context, *inputs)
        except GLBackendError as error:
            error.args = (f"{self}: {error}",)
            raise
        except STRUCTURE_ERRORS as error:
            raise ModelError(f"{self} cannot take its inputs and attrs: {error}") from error
        return results if results is None or type(results) in (list, tuple) else [results]


@dataclass(frozen=True)
class Program:
    steps: Sequence[Step]
    feeds: Sequence[Slot]
    fetches: Sequence[Slot]

    def run(self, context: Context, arguments: Sequence[Any]) -> list[Any]:
        if len(arguments) != len(self.feeds):
            raise ArgumentError(f"got {len(arguments)} arguments for {len(self.feeds)} parameters")
        values = self.bind(arguments)
        run_steps(self.steps, values, self.fetches, context)
        return read(self.fetches, values, context)

    def bind(self, arguments: Sequence[Any]) -> Values:
        values: Values = {Slot(slot.node, CONTROL): True for slot in self.feeds}
        return values | dict(zip(self.feeds, arguments, strict=True))


def read(slots: Sequence[Slot], values: Values, context: Context) -> list[Any]:
    return [context.constant(s.node) if s.port == WEIGHT else values[s] for s in slots]


def run_steps(
    steps: Sequence[Step],
    values: Values,
    keep: Collection[Slot],
    context: Context,
    defer: bool = False,
) -> tuple[list[Step], list[Step]]:
    """Run `steps`, updating `values`, in which the slots of `keep` survive.

    With `defer`, a step that needs a value that jit has only captured is left out. The result is
    those blocked steps, and the steps that wait for them.
    """
    uses = Counter([*keep, *(slot for step in steps for slot in step.reads)])
    blocked, waiting = [], []
    for step in steps:
        if defer and not step.reads <= values.keys():
            waiting.append(step)
            continue
        try:
            step.execute(values, context)
        except CaptureError:
            if not defer:
                raise
            blocked.append(step)
            continue
        for slot in step.reads:
            uses[slot] -= 1
            if not uses[slot]:
                del values[slot]
    return blocked, waiting
