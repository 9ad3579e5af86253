"""Which outputs of a call depend on which inputs, even where the call holds a loop or a function.

Each input has a *mark*: a flag, or an int with several. An output gets those of all that reach it.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from .calls import Call
from .forms import Elementwise
from .registry import define_kernel

STOP_GRADIENT = define_kernel("StopGradient", lambda backend, x: x, form=Elementwise())


def marks_in(trace: Any, given: Iterable[int], *, by_gradient: bool = False) -> dict[int, int]:
    """The marks of a trace's tensors by their ids, without those that have none."""
    found = {x.id: mark for x, mark in zip(trace.inputs, given, strict=True) if mark}
    for call in trace.calls:
        marks = [found.get(x.id, 0) for x in call.tensors]
        if any(marks) and not (by_gradient and call.kernel is STOP_GRADIENT):
            made = output_marks(call, marks, by_gradient=by_gradient)
            for y, mark in zip(call.outputs, made, strict=False):
                if mark and (y.dtype.is_inexact or not by_gradient):
                    found[y.id] = mark
    return found


def output_marks(call: Call, given: Sequence[int], *, by_gradient: bool = False) -> Iterable[int]:
    """A transform's call has the attr `body`, a trace from its inputs to its outputs. In a loop
    the first of those are the input `carry`. Without a `count`, the last of that ends the loop."""
    if not call.kernel.differentiate or "body" not in call.attrs:
        return itertools.repeat(reduce(operator.or_, given))
    body, carried, marks = call.attrs["body"], len(call.inputs.get("carry", ())), list(given)
    while True:
        found = marks_in(body, marks, by_gradient=by_gradient)
        made = [found.get(y.id, 0) for y in body.results]
        end = marks[carried - 1] if carried and "count" not in call.attrs else 0
        carry = [old | new | end for old, new in zip(marks[:carried], made, strict=False)]
        if carry == marks[:carried]:
            return carry + made[carried:]
        marks[:carried] = carry


def input_flags(call: Call, given: Sequence[bool], *, by_gradient: bool = False) -> list[bool]:
    """The flags of a loop's inputs, once they have spread to each carry that they ever reach."""
    carried = len(call.inputs["carry"])
    carry = itertools.islice(output_marks(call, given, by_gradient=by_gradient), carried)
    return [*map(bool, carry), *given[carried:]]


def used_inputs(marks: Iterable[int], gradients: Sequence[Any]) -> int:
    """The marks of the outputs whose gradient is not None, together."""
    return reduce(operator.or_, itertools.compress(marks, [g is not None for g in gradients]), 0)
