"""`scan`: a loop of a known length, as one call that holds the trace of its body."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

from .. import ops
from ..common.dtypes import INT32
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import as_int
from ..common.symbols import is_symbol, pin
from ..common.trees import Structure, flatten, leaf_names, unflatten
from ..compiler.steps import repeat, run_captured
from ..engine import Backend, Tensor, as_tensor, tensor
from ..engine.autodiff import merged, pull_back, sparing_results
from ..engine.calls import Call
from ..engine.dependence import input_flags, output_marks, used_inputs
from ..engine.dispatch import call_kernel
from ..engine.forms import Form
from ..engine.registry import define_kernel
from ..engine.state import current_tracer
from ..engine.tape import TensorInfo
from ..engine.traces import Trace, Tracer
from ..engine.watching import LIVE_TAPES
from .batching.calls import BatchedCall, batch_rule, batched_trace
from .batching.layout import moved
from .carries import trace_body

# Steps are unrolled until they make about this many calls, so that they fuse with each other and
# share the loop's own passes. A loop that makes no more than that in all is unrolled entirely.
_CALLS_A_ROUND = 256
# A length that keeps changing has shorter rounds, since the steps that are left then run singly.
_STEPS_A_ROUND = 8


@sparing_results
def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Loop over the first axis of `xs`: `carry, y = f(carry, x)`, starting from `init`.

    Returns the last carry and the `y`s, stacked. All may be trees, and the carry must keep its
    shapes and dtypes. Without `xs`, give `length`. `f` is traced once, whatever the length.
    """
    leaves, xs_structure = flatten(xs)
    rows = list(map(as_tensor, leaves))
    count = _length_of(rows, xs_structure, length)
    ys_structure: list[Structure] = []

    def step(carry: Any, items: list[Tensor]) -> tuple[Any, list[Any]]:
        pair = f(carry, unflatten(xs_structure, items))
        if not (isinstance(pair, (tuple, list)) and len(pair) == 2):
            raise DTypeError(f"scan: f must return (carry, y), got {type(pair).__name__}")
        ys, structure = flatten(pair[1])
        ys_structure[:] = [structure]
        return pair[0], ys

    body = trace_body("scan", step, init, [_one_of(x) for x in rows])
    carry, ys = _run_steps(body.trace, body.carry, rows, body.closed, count, bool(reverse))
    return unflatten(body.structure, carry), unflatten(ys_structure[0], ys)


def _length_of(rows: list[Tensor], structure: Structure, length: int | None) -> int:
    count = None if length is None else as_int(length, "scan: length", minimum=0)
    source = "length is"
    for x, name in zip(rows, leaf_names(structure, "xs"), strict=True):
        if not x.ndim:
            raise ArgumentError(f"scan: {name} has no axis to loop over; give arrays, not lists")
        if count is None:
            count, source = x.shape[0], f"{name} has"
        elif x.shape[0] != count:
            raise ArgumentError(f"scan: {name} has {len(x)} steps, but {source} {count}")
    if count is None:
        raise ArgumentError("scan: without xs, give length")
    return count


def _one_of(x: Tensor) -> TensorInfo:
    return TensorInfo(x.id, x.shape[1:], x.dtype)


def _run_steps(
    step: Trace,
    carry: list[Tensor],
    xs: list[Tensor],
    closed: list[Tensor],
    count: int,
    reverse: bool,
) -> tuple[list[Tensor], list[Tensor]]:
    """Run whole rounds of unrolled steps in a `SCAN`, and then the steps that are left."""
    carried, fitting = len(carry), max(1, _CALLS_A_ROUND // (step.weight + len(step.results) or 1))
    # A gradient's sums follow the rounds, so there those must not depend on the sizes before.
    if is_symbol(count) and not LIVE_TAPES:
        size = min(fitting, _STEPS_A_ROUND if count < _STEPS_A_ROUND**3 else _STEPS_A_ROUND**2)
        attrs = {"count": count, "reverse": reverse, "unrolled": size if count > size else 1}
        inputs = {"carry": carry, "xs": xs, "closed": closed}
        outputs = call_kernel(SCAN, inputs, {"body": step, **attrs})
        return outputs[:carried], outputs[carried:]
    count = pin(count)
    if count <= fitting:
        return _unrolled(step, carry, xs, closed, count, reverse)
    size = min(range(fitting, fitting * 2 // 3, -1), key=lambda size: count % size)
    rounds, left = divmod(count, size)
    looped = slice(left, None) if reverse else slice(0, rounds * size)
    rest = slice(0, left) if reverse else slice(rounds * size, None)

    def one_round(given: list[Tensor]) -> list[Tensor]:
        rows, outer = given[carried : carried + len(xs)], given[carried + len(xs) :]
        new, ys = _unrolled(step, given[:carried], rows, outer, size, reverse)
        return [*new, *ys]

    blocks = [x[looped].reshape(rounds, size, *x.shape[1:]) for x in xs]
    body, _ = Tracer("scan").trace(one_round, [*carry, *map(_one_of, blocks), *closed])
    inputs = {"carry": carry, "xs": blocks, "closed": closed}
    outputs = call_kernel(SCAN, inputs, {"body": body, "count": rounds, "reverse": reverse})
    carry, ys = (
        outputs[:carried],
        [y.reshape(rounds * size, *y.shape[2:]) for y in outputs[carried:]],
    )
    if left:
        carry, others = _unrolled(step, carry, [x[rest] for x in xs], closed, left, reverse)
        pairs = zip(others, ys, strict=True) if reverse else zip(ys, others, strict=True)
        ys = [ops.concat(list(pair)) for pair in pairs]
    return carry, ys


def _unrolled(
    step: Trace,
    carry: list[Tensor],
    xs: list[Tensor],
    closed: list[Tensor],
    count: int,
    reverse: bool,
) -> tuple[list[Tensor], list[Tensor]]:
    if not count:
        return carry, [ops.zeros((0, *y.shape), y.dtype) for y in step.results[len(carry) :]]
    rows, ys = [ops.unstack(x) for x in xs], []
    for number in reversed(range(count)) if reverse else range(count):
        results = step.run([*carry, *(row[number] for row in rows), *closed])
        carry = results[: len(carry)]
        ys.append(results[len(carry) :])
    return carry, [ops.stack(list(y)) for y in zip(*(ys[::-1] if reverse else ys), strict=True)]


def _scan(
    backend: Backend,
    carry: list[Tensor],
    xs: list[Tensor],
    closed: list[Tensor],
    *,
    body: Trace,
    count: int,
    reverse: bool,
    unrolled: int = 1,
) -> list[Tensor]:
    """One loop runs `body` `unrolled` times a round, and another the times that are left.

    A round reads its rows of each of `xs`, and writes its rows of each `y` in place.
    """
    carried, likes = len(carry), body.results[len(carry) :]
    if not current_tracer():

        def again(given: list[Tensor]) -> list[Tensor]:
            groups = given[:carried], given[carried : carried + len(xs)], given[carried + len(xs) :]
            return _scan(backend, *groups, body=body, count=count, reverse=reverse)

        return run_captured(again, [*carry, *xs, *closed])

    def loop(state: list[Tensor], done: int, size: int) -> list[Tensor]:
        def one_round(given: list[Tensor]) -> list[Tensor]:
            start, stacks = given[-1], given[carried:-1]
            rows = [_rows_of(x, start, size) for x in xs]
            new, ys = _unrolled(body, given[:carried], rows, closed, size, reverse)
            stacks = [
                ops.dynamic_update_slice(stack, y.reshape(size, stack.shape[1]), start)
                for stack, y in zip(stacks, ys, strict=True)
            ]
            return [*new, *stacks, start + step if xs or stacks else start]

        row = count - done - size if reverse else done
        first = backend.upload_computed(_start_at, [row], (2,), INT32)
        step = tensor(_start_at(-size if reverse else size), INT32)
        return repeat(one_round, [*state, first], (count - done) // size)[:-1]

    state = loop([*carry, *(ops.zeros((count, y.size), y.dtype) for y in likes)], 0, unrolled)
    if unrolled > 1:
        state = loop(state, count - count % unrolled, 1)
    pairs = zip(state[carried:], likes, strict=True)
    return [*state[:carried], *(ys.reshape(count, *y.shape) for ys, y in pairs)]


def _start_at(row: int) -> list[int]:
    return [row, 0]


def _rows_of(x: Tensor, start: Tensor, count: int) -> Tensor:
    length, size = x.shape[0], math.prod(x.shape[1:])
    rows = ops.dynamic_slice(x.reshape(length, size), start, (count, size))
    return rows.reshape(count, *x.shape[1:])


def _differentiate(call: Call, wanted: list[bool]) -> tuple[Any, Any]:
    """Keeps the carry that each round starts from. The gradient is a scan the other way, which
    runs each round again and pulls back through it."""
    body: Trace = call.attrs["body"]
    xs, closed = call.inputs["xs"], call.inputs["closed"]
    carried, made = len(call.inputs["carry"]), len(body.results)
    keeping = replace(body, results=(*body.results, *body.inputs[:carried]))
    outputs = call_kernel(SCAN, call.inputs, {**call.attrs, "body": keeping})
    starts, count, reverse = outputs[made:], call.attrs["count"], call.attrs["reverse"]
    moving = input_flags(call, wanted, by_gradient=True)
    marks = list(output_marks(call, [1 << n for n in range(len(wanted))], by_gradient=True))
    first_closed = carried + len(xs)

    def pullback(dys: list[Tensor | None]) -> list[Tensor | None]:
        # Zeros for a carry that nothing uses would turn an infinite slope in its steps into NaN.
        used = used_inputs(marks, dys)
        live = [flag and bool(used >> place & 1) for place, flag in enumerate(moving)]

        def one_round(sums: Any, rows: Any) -> tuple[Any, Any]:
            (d_carry, d_closed), (start, x, dy) = sums, rows
            found = pull_back(body.run, [*start, *x, *closed], live, [*d_carry, *dy])
            pairs = zip(d_closed, found[first_closed:], strict=True)
            d_closed = [None if total is None else total + part for total, part in pairs]
            return (found[:carried], d_closed), found[carried:first_closed]

        d_carry = _started(live[:carried], body.inputs[:carried], dys[:carried])
        d_closed = _started(live[first_closed:], closed, [None] * len(closed))
        rows = starts, xs, dys[carried:]
        (d_carry, d_closed), d_xs = scan(one_round, (d_carry, d_closed), rows, count, not reverse)
        return [*d_carry, *d_xs, *d_closed]

    return outputs[:made], pullback


def _started(
    live: Sequence[bool], likes: Sequence[Tensor], given: Sequence[Tensor | None]
) -> list[Tensor | None]:
    """A gradient for each tensor that needs one, with zeros where none is given."""
    pairs = compress(zip(likes, given, strict=True), live)
    found = [ops.zeros(like.shape, like.dtype) if dy is None else dy for like, dy in pairs]
    return merged(live, found, [None] * len(live))


@dataclass(frozen=True)
class Scanning(Form):
    pass


@batch_rule.register
def _batched(form: Scanning, batched: BatchedCall) -> Any:
    """A carry that the batch never reaches, such as a counter, stays single."""
    call, size = batched.call, batched.size
    carry, flags = batched.loop_carry()
    carried, made = len(carry), batched.output_flags
    pairs = zip(call.inputs["xs"], flags[carried:], strict=False)
    xs = [moved(x, 0, 1) if has else x for x, has in pairs]
    body = batched_trace(call.attrs["body"], flags, size, made)
    outputs = batched.run({"carry": carry, "xs": xs}, body=body)
    pairs = zip(outputs[carried:], made[carried:], strict=True)
    return [*outputs[:carried], *(moved(ys, 1, 0) if has else ys for ys, has in pairs)]


SCAN = define_kernel(
    "Scan", _scan, lists=("carry", "xs", "closed"), form=Scanning(), differentiate=_differentiate
)
