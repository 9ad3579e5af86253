"""A function, recorded as a list of kernel calls. Transforms read, rewrite and run such traces."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from ..common.dtypes import DType
from ..common.shapes import Shape
from .backends import backend
from .calls import Call, as_list, evaluate, send
from .convert import as_tensor
from .dependence import marks_in
from .flags import Complaint
from .registry import GRADIENTS, KERNELS
from .state import Interpreter, Stack, run_under, state
from .storage import Donated, StandIn, Storage
from .tape import TensorInfo
from .tensors import Tensor
from .watching import is_watched

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Trace:
    """Calls from `inputs` to `results`. Tensors are known by their ids.

    The inputs are the function's arguments, and then the tensors that it closed over and that an
    outer transform follows. Any other tensor that no call makes is a constant, with a value.
    """

    inputs: tuple[Tensor, ...]
    calls: tuple[Call, ...]
    results: tuple[Tensor, ...]

    def run(
        self, inputs: Sequence[Tensor], apply: Callable[[Call, Call], Any] | None = None
    ) -> list[Tensor]:
        """Make the calls on other inputs, under whatever transforms are running now.

        `apply(call, recorded)` can take over each call. Values are dropped after their last use.
        """
        values = {known.id: given for known, given in zip(self.inputs, inputs, strict=True)}

        def find(tensor: Tensor) -> Tensor:
            return values.get(tensor.id, tensor)

        for recorded, dying in zip(self.calls, self._dying, strict=True):
            call = recorded.with_inputs(find)
            made = as_list(apply(call, recorded) if apply else send(call, state.stack))
            values.update(zip([output.id for output in recorded.outputs], made, strict=True))
            del call, made
            for number in dying:
                values.pop(number, None)
        return list(map(find, self.results))

    def reached(self, starts: Iterable[bool]) -> set[int]:
        """The ids of the tensors that depend on the inputs marked in `starts`."""
        return set(marks_in(self, starts))

    def __repr__(self) -> str:
        return f"<a trace of {len(self.calls)} calls>"

    @cached_property
    def has_linear_gradients(self) -> bool:
        """Whether every gradient in it is declared linear, as `jvp` needs."""
        return all(map(has_linear_gradient, self.calls))

    @cached_property
    def weight(self) -> int:
        """How many calls it makes, with those of the traces that its calls hold."""
        return len(self.calls) + sum(t.weight for call in self.calls for t in _traces_of(call))

    @cached_property
    def _dying(self) -> list[list[int]]:
        last = {
            tensor.id: place
            for place, call in enumerate(self.calls)
            for tensor in (*call.tensors, *call.outputs)
        }
        dying: list[list[int]] = [[] for _ in self.calls]
        for number in last.keys() - {result.id for result in self.results}:
            dying[last[number]].append(number)
        return dying


def has_linear_gradient(call: Call) -> bool:
    if call.kernel.differentiate is None:
        return call.kernel.name not in GRADIENTS or GRADIENTS[call.kernel.name].is_linear
    if "linear" in call.attrs:
        return bool(call.attrs["linear"])
    return all(trace.has_linear_gradients for trace in _traces_of(call))


def _traces_of(call: Call) -> list[Trace]:
    return [attr for attr in call.attrs.values() if isinstance(attr, Trace)]


class Tracer(Interpreter):
    """Runs a function on stand-ins. Kernels run for their checks and shapes, but nothing is drawn.

    A call on constants alone goes to the interpreters below, so the function may read its result.
    `guard` is a boolean that says whether the function's work counts: both sides of a `cond` are
    computed, but the other side's checks must not fail, nor its loops go on for ever.
    """

    may_be_differentiated = True  # later, when the trace is run

    def __init__(self, transform: str, guard: Tensor | None = None) -> None:
        self.backend = backend()
        self.device_profile = self.backend.device_profile
        self.guard = guard
        self.placeholder = StandIn(transform, may_be_differentiated=self.may_be_differentiated)
        self._storage = Storage(self.backend, self.placeholder)
        self._calls: list[Call] = []

    @property
    def tracer(self) -> Tracer:
        return self  # an attribute would make a cycle, and keep constants alive

    def blank(self, shape: Shape, dtype: DType) -> Tensor:
        """A new stand-in."""
        return Tensor(self._storage, shape, dtype)

    def note(self, work: Any, inputs: Sequence[Tensor], shape: Shape, dtype: DType) -> Tensor:
        """Take a pass in the backend's place."""
        return self.blank(shape, dtype)

    def note_check(self, witness: Tensor, complaint: Complaint) -> None:
        """Take a check that cannot be made yet. Here its call stays in the trace."""

    def handle(self, call: Call, below: Stack) -> Any:
        if all(_is_constant(tensor, below) for tensor in call.tensors):
            return send(call, below)
        return self._record(call)

    def stand_in_for(self, tensor: Tensor) -> Tensor:
        """Even if `tensor` is a constant, what is computed from this becomes part of the trace."""
        copy: Tensor = self._record(Call(self.backend, KERNELS["Identity"], {"x": tensor}, {}))
        return copy

    def _record(self, call: Call) -> Any:
        result = evaluate(call, self)
        outputs = [self.blank(output.shape, output.dtype) for output in as_list(result)]
        self._calls.append(call._replace(attrs=call.kept_attrs(), outputs=tuple(outputs)))
        return outputs[0] if isinstance(result, Tensor) else outputs

    def follow(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Run the function. Any stand-in that is used after this has escaped."""
        try:
            return run_under(self, function, *arguments)
        finally:
            self.placeholder.thread = None

    def trace(
        self, function: Callable[..., Sequence[Any]], like: Sequence[Tensor | TensorInfo]
    ) -> tuple[Trace, list[Tensor]]:
        """Record `function`, from a list of tensors `like` these to another list.

        Also returns the tensors that it closed over, which `run` takes after the arguments.
        """
        arguments = [self.blank(item.shape, item.dtype) for item in like]
        results = self.follow(lambda: tuple(map(as_tensor, function(arguments))))
        needed, calls = {result.id: result for result in results}, []
        for call in reversed(self._calls):
            made = [needed.pop(output.id, None) for output in call.outputs]
            # A call without outputs is a check.
            if not made or any(output is not None for output in made):
                needed.update((tensor.id, tensor) for tensor in call.tensors)
                calls.append(call)
        for argument in arguments:
            needed.pop(argument.id, None)
        closed = [tensor for tensor in needed.values() if not _is_constant(tensor, state.stack)]
        return Trace((*arguments, *closed), tuple(reversed(calls)), results), closed


def _is_constant(tensor: Tensor, stack: Stack) -> bool:
    """Whether it has a value, and nothing in `stack` differentiates it."""
    content = tensor.storage.content
    if isinstance(content, Donated) or (isinstance(content, StandIn) and content.has_escaped):
        raise content.error("a trace")
    return not isinstance(content, StandIn) and not is_watched(tensor, stack)


def guards() -> list[Tensor]:
    """The conditions under which the work that is being traced counts."""
    tracers = [item for item in state.stack if isinstance(item, Tracer)]
    return [tracer.guard for tracer in tracers if tracer.guard is not None]
