"""Traces one step of a model's loop, and runs many such steps as a scan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ... import ops
from ...common.dtypes import FLOAT32, INT32, STRING
from ...common.errors import ArgumentError
from ...engine import Tensor, as_tensor
from ...engine.calls import Call
from ...engine.traces import Trace, Tracer
from ...transforms.batching import vmap
from ...transforms.scans import scan
from .counters import Line, follow
from .needs import Later
from .sizes import HOST_SIZE, SizeArray
from .values import Value, dtype_of

# From the step's number and the state to whether the loop goes on, the new state, and outputs.
# The number is a tensor exactly when the step is being traced.
Stepped = tuple[Value, list[Any], list[Any]] | Later
Step = Callable[[int | Tensor, list[Any]], Stepped]


def as_tensors(values: Sequence[Any]) -> list[Tensor]:
    values = [value.tensor() if type(value) is SizeArray else value for value in values]
    for value in values:
        if not isinstance(value, (Tensor, np.ndarray)) or dtype_of(value) is STRING:
            raise ArgumentError("it passes on a list, text or nothing, in place of a tensor")
    return list(map(as_tensor, values))


def changes(old: Sequence[Any], new: Sequence[Any]) -> set[int]:
    """The places in the state that a step has not simply passed on."""
    if len(old) != len(new):
        return set(range(len(old)))
    return {place for place, pair in enumerate(zip(old, new, strict=True)) if not _same(*pair)}


def _same(old: Any, new: Any) -> bool:
    are_arrays = isinstance(old, np.ndarray) and isinstance(new, np.ndarray)
    return old is new or (are_arrays and old.dtype == new.dtype and np.array_equal(old, new))


class TracedStep:
    """A step as a trace, from its number and the state's varying parts to what the step returns.

    The rest of the state stays as it is, on the host if it is there. If the step needs a varying
    value on the host, there is no trace, and `obstacle` says why. A state that does not keep its
    form is an ArgumentError.
    """

    obstacle: Later | None = None

    def __init__(self, step: Step, state: list[Any], first: int, varying: set[int]) -> None:
        """`first` is the next step's number, and `varying` has places that are known to change."""
        self._state, self._first = state, first
        varying = {place for place in varying if isinstance(state[place], (Tensor, np.ndarray))}

        def flat(arguments: list[Tensor]) -> list[Tensor]:
            if isinstance(stepped := step(arguments[0], self.placed(arguments[1:])), Later):
                self.obstacle = stepped
                return []
            going, new, outputs = stepped
            if len(new) != len(state):
                raise ArgumentError(f"its body turns {len(state)} values into {len(new)}")
            varying.update(changes(state, new))
            return as_tensors([going]) + self.picked(new) + as_tensors(outputs)

        while True:
            self._places = sorted(varying)
            self._trace, _ = Tracer("scan").trace(flat, [as_tensor(first), *self.picked(state)])
            if self.obstacle:
                return
            if len(varying) == len(self._places):
                break
        self.weight = self._trace.weight
        # The varying parts of the state, as the trace takes them and as it gives them.
        self._olds = self._trace.inputs[1 : 1 + len(varying)]
        self._news = self._trace.results[1 : 1 + len(varying)]
        for old, new in zip(self._olds, self._news, strict=True):
            if (old.shape, old.dtype) != (new.shape, new.dtype):
                raise ArgumentError(f"its state of shape {old.shape} changes its shape or type")

    def picked(self, state: Sequence[Any]) -> list[Tensor]:
        """The varying parts of a state."""
        return as_tensors([state[place] for place in self._places])

    def placed(self, values: Sequence[Any]) -> list[Any]:
        """The state with these as its varying parts."""
        parts = dict(enumerate(self._state)) | dict(zip(self._places, values, strict=True))
        return list(parts.values())

    @cached_property
    def count(self) -> float | None:
        """How many steps are taken until the condition fails, if counters alone decide that."""
        passed = follow(self._trace, self._counters, self._trace.results[0])
        return None if passed is None or isinstance(passed, Line) else passed + 1

    @cached_property
    def _counters(self) -> dict[int, Line]:
        """The inputs that start on the host and grow by a constant, by their ids."""
        lines = {self._trace.inputs[0].id: Line(self._first, 1)}
        for place, old, new in zip(self._places, self._olds, self._news, strict=True):
            start = self._state[place]
            if isinstance(start, np.ndarray) and start.size == 1 and old.dtype is INT32:
                line = follow(self._trace, {old.id: Line(0, 1)}, new)
                if isinstance(line, Line) and line.stride == 1:
                    lines[old.id] = Line(start.item(), line.start)
        return lines

    def scan(self, count: int) -> tuple[list[Any], list[Tensor]]:
        """The state after `count` steps, and their outputs, stacked."""
        finals: dict[int, Any] = {}
        for place, old in zip(self._places, self._olds, strict=True):
            value = self._state[place]
            if line := self._counters.get(old.id):
                as_tensor(last := line.start + count * line.stride)  # raises unless int32 holds it
                finals[old.id] = np.full(old.shape, last, value.dtype)
            elif isinstance(value, np.ndarray) and old.dtype is not FLOAT32:
                raise ArgumentError("its state has integers that may be needed on the host")
        triples = zip(self._olds, self._news, self.picked(self._state), strict=True)
        carried = [triple for triple in triples if triple[0].id not in finals]
        olds, news, starts = ([triple[part] for triple in carried] for part in range(3))
        outputs = self._trace.results[1 + len(self._places) :]

        # What follows from the counters alone, such as a row of a sequence and the check of its
        # index, is computed for all steps at once.
        early, late, inside = self._split(olds, count)
        counted = {*self._counters, *(y.id for call in early for y in call.outputs)}
        reads = [*news, *(x for call in late for x in call.tensors)]
        ready = {x.id: x for x in reads if x.id in counted}
        ready |= {y.id: y for y in outputs if y.id not in inside}
        columns = dict(
            zip(ready, self._for_all_steps(early, [*ready.values()], count), strict=True)
        )

        rows = [x for x in ready.values() if x.id in counted]
        made = [y for y in outputs if y.id in inside]
        body = Trace((*olds, *rows), tuple(late), (*news, *made))

        def advance(carry: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            results = body.run([*carry, *row])
            return results[: len(carry)], results[len(carry) :]

        ends, stacks = scan(advance, starts, [columns[x.id] for x in rows], count)
        finals |= {old.id: end for old, end in zip(olds, ends, strict=True)}
        columns |= {y.id: stack for y, stack in zip(made, stacks, strict=True)}
        return self.placed([finals[x.id] for x in self._olds]), [columns[y.id] for y in outputs]

    def _split(self, carry: list[Tensor], count: int) -> tuple[list[Call], list[Call], set[int]]:
        """The calls to make ahead of the loop, the others, and the tensors that only it has."""
        early: list[Call] = []
        late: list[Call] = []
        counted, inside = set(self._counters), {x.id for x in carry}
        for call in self._trace.calls:
            ids = {x.id for x in call.tensors}
            is_early = ids & counted and not ids & inside and _is_small(call, count)
            (early if is_early else late).append(call)
            (counted if is_early else inside).update(y.id for y in call.outputs)
        return early, late, inside

    def _for_all_steps(self, calls: list[Call], results: list[Tensor], count: int) -> list[Tensor]:
        inputs = [x for x in self._trace.inputs if x.id in self._counters]
        numbers = ops.range(count, dtype=INT32)
        lines = [self._counters[x.id] for x in inputs]
        columns = [
            (numbers * line.stride + line.start).reshape(count, *x.shape)
            for x, line in zip(inputs, lines, strict=True)
        ]
        return list(vmap(Trace(tuple(inputs), tuple(calls), tuple(results)).run)(columns))


def _is_small(call: Call, count: int) -> bool:
    """Whether the results of all steps take little memory, or no more than an input does."""
    size = sum(y.size for y in call.outputs)
    return size <= HOST_SIZE or (
        call.kernel.name == "GatherV2" and size * count <= call.tensors[0].size
    )
