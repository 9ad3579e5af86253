"""Runs a trace on a batch. Each call is replaced by what the rule for its form makes of it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ... import ops
from ...compiler.nesting import Nested
from ...engine import Tensor
from ...engine.calls import Call, as_list, send
from ...engine.custom_gradients import Rerouted
from ...engine.dispatch import call_kernel
from ...engine.forms import Composite, Form, Verdict, form_of
from ...engine.state import state
from ...engine.tape import TensorInfo
from ...engine.traces import Trace, Tracer


@dataclass(frozen=True)
class BatchedCall:
    """`example` is the call for one example. In `call`, some inputs have a batch of `size`."""

    call: Call
    example: Call
    size: int
    batched_ids: set[int]  # of the example's tensors

    @property
    def flags(self) -> list[bool]:
        """Whether each of the call's tensors has the batch."""
        return [tensor.id in self.batched_ids for tensor in self.example.tensors]

    @property
    def output_flags(self) -> list[bool]:
        """Whether each output has it. Only a loop or a function may leave one without."""
        return [tensor.id in self.batched_ids for tensor in self.example.outputs]

    def has_batch(self, name: str) -> bool:
        return name in self.example.inputs and self.example.inputs[name].id in self.batched_ids

    def full(self, name: str) -> Any:
        """An input, or a list of them, repeated if need be so that it has the batch."""
        given, single = self.call.inputs[name], self.example.inputs[name]
        found = [
            x if like.id in self.batched_ids else with_batch(x, self.size)
            for x, like in zip(as_list(given), as_list(single), strict=True)
        ]
        return found if isinstance(given, list) else found[0]

    def all_full(self) -> dict[str, Any]:
        return {name: self.full(name) for name in self.call.inputs}

    def loop_carry(self) -> tuple[list[Tensor], list[bool]]:
        """A loop's carry, with the batch wherever that ever reaches, and its body's flags."""
        given, flags = self.call.inputs["carry"], self.flags
        spread = self.output_flags[: len(given)]
        triples = zip(given, flags, spread, strict=False)
        carry = [with_batch(x, self.size) if has and not had else x for x, had, has in triples]
        return carry, spread + flags[len(given) :]

    def run(self, inputs: dict[str, Any], **attrs: Any) -> Any:
        """Run the same kernel, with these inputs and attrs in the place of the call's."""
        return call_kernel(
            self.call.kernel, self.call.inputs | inputs, {**self.call.attrs, **attrs}
        )


def with_batch(x: Tensor, size: int) -> Tensor:
    return ops.broadcast_to(x, (size, *x.shape))


def batch_like(x: Tensor | TensorInfo, size: int) -> TensorInfo:
    return TensorInfo(x.id, (size, *x.shape), x.dtype)


def run_batched(
    trace: Trace,
    inputs: Sequence[Tensor],
    flags: Sequence[bool],
    size: int,
    wanted: Sequence[bool] | None = None,
) -> list[Tensor]:
    """The inputs marked in `flags` have the batch. So will the results in `wanted`, or else all."""
    batched_ids = trace.reached(flags)

    def apply(call: Call, example: Call) -> Any:
        if batched_ids.isdisjoint([tensor.id for tensor in example.tensors]):
            return send(call, state.stack)
        if not size and all(y.id in batched_ids for y in example.outputs):
            return [ops.zeros((0, *y.shape), y.dtype) for y in example.outputs]
        made = batch_rule(form_of(example), BatchedCall(call, example, size, batched_ids))
        shapes = [(size,) * (y.id in batched_ids) + y.shape for y in example.outputs]
        pairs = zip(as_list(made), shapes, strict=True)
        return [y if y.shape == shape else y.reshape(shape) for y, shape in pairs]

    results = trace.run(inputs, apply)
    return [
        with_batch(y, size) if is_wanted and like.id not in batched_ids else y
        for y, like, is_wanted in zip(
            results, trace.results, wanted or [True] * len(results), strict=True
        )
    ]


def batched_trace(
    trace: Trace, flags: Sequence[bool], size: int, wanted: Sequence[bool] | None = None
) -> Trace:
    """The trace of `run_batched`."""
    likes = [
        batch_like(x, size) if flag else x for x, flag in zip(trace.inputs, flags, strict=True)
    ]
    return Tracer("vmap").trace(lambda x: run_batched(trace, x, flags, size, wanted), likes)[0]


@functools.singledispatch
def batch_rule(form: Form | None, batched: BatchedCall) -> Any:
    """Return the call's outputs for the whole batch: the right elements in order, in any shape.

    A kernel that declares no form, such as a user's, is run once for each example.
    """
    example = batched.example
    rows = {
        like.id: ops.unstack(x) if flag else [x] * batched.size
        for like, x, flag in zip(example.tensors, batched.call.tensors, batched.flags, strict=True)
    }
    results = []
    for number in range(batched.size):
        one = example.with_inputs(lambda like, number=number: rows[like.id][number])  # type: ignore[misc]
        results.append(as_list(batched.run(one.inputs)))
    return [ops.stack(list(parts)) for parts in zip(*results, strict=True)]


@batch_rule.register
def expanded(form: Composite, batched: BatchedCall) -> Any:
    example = batched.example

    def expand(tensors: list[Tensor]) -> list[Tensor]:
        new = {like.id: x for like, x in zip(example.tensors, tensors, strict=True)}
        inputs = example.with_inputs(lambda like: new[like.id]).inputs
        return as_list(form.expand(**inputs, **example.attrs))

    trace, _ = Tracer("vmap").trace(expand, example.tensors)
    return run_batched(trace, batched.call.tensors, batched.flags, batched.size)


@batch_rule.register
def _verdict(form: Verdict, batched: BatchedCall) -> Any:
    return batched.run({})


@batch_rule.register
def _nested(form: Nested, batched: BatchedCall) -> Any:
    body = batched_trace(
        batched.call.attrs["body"], batched.flags, batched.size, batched.output_flags
    )
    return batched.run({}, body=body)


@batch_rule.register
def _rerouted(form: Rerouted, batched: BatchedCall) -> Any:
    """An argument that all examples share is repeated, so that their gradients add up."""
    pullback = batched.call.attrs["pullback"]
    if isinstance(pullback, Trace):
        residuals = [x.id in batched.batched_ids for x in batched.example.inputs["residuals"]]
        flags = [True] * len(batched.example.outputs) + residuals
        pullback = batched_trace(pullback, flags, batched.size)
    inputs = {name: batched.full(name) for name in ("results", "arguments")}
    return batched.run(inputs, pullback=pullback)
