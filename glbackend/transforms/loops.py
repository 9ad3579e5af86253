"""`while_loop` and `fori_loop`: loops whose length may depend on values."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Any

from .. import ops
from ..common.dtypes import INT32
from ..common.errors import DTypeError, GradientError
from ..common.trees import unflatten
from ..compiler.steps import repeat
from ..engine import Backend, Tensor, as_tensor
from ..engine.autodiff import merged
from ..engine.calls import Call, send
from ..engine.dependence import input_flags
from ..engine.dispatch import call_kernel
from ..engine.forms import Composite, Form
from ..engine.registry import define_kernel
from ..engine.state import current_tracer, state
from ..engine.tape import Tape
from ..engine.traces import Trace, guards
from .batching.calls import BatchedCall, batch_rule, batched_trace, run_batched
from .carries import as_condition, trace_body
from .jacobians import jvp
from .scans import scan


def while_loop(cond: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    """`while cond(carry): carry = body(carry)`, starting from `init`, also under `jit` and `vmap`.

    The carry is a tree that must keep its shapes and dtypes. Each round waits for its condition.
    `jvp` works through it, but `grad` does not: for that use `scan` or `fori_loop`.
    """

    def step(carry: Any, others: list[Tensor]) -> tuple[Any, list[Any]]:
        current_tracer().guard = others[0]
        new = body(carry)
        return new, [as_condition(cond(new), "while_loop: the condition")]

    traced = trace_body("while_loop", step, init, [as_tensor(True)])
    first = as_condition(
        cond(unflatten(traced.structure, traced.carry)), "while_loop: the condition"
    )
    for guard in guards():
        first &= guard
    inputs = {"carry": [*traced.carry, first], "closed": traced.closed}
    # Its pullback is linear whatever the body's is: the `jvp` of each step tests that.
    outputs = call_kernel(WHILE, inputs, {"body": traced.trace, "linear": True})
    return unflatten(traced.structure, outputs[:-1])


def fori_loop(lower: Any, upper: Any, body: Callable[[Tensor, Any], Any], init: Any) -> Any:
    """`for i in range(lower, upper): carry = body(i, carry)`, where `i` is an int32 scalar tensor.

    It is a `scan` if the bounds are known, and otherwise a `while_loop`, which has no `grad`.
    """
    first, stop = as_tensor(lower), as_tensor(upper)
    for name, bound in (("lower", first), ("upper", stop)):
        if bound.dtype is not INT32 or bound.ndim:
            raise DTypeError(
                f"fori_loop: {name} must be an integer, got {bound.dtype} of shape {bound.shape}"
            )

    is_known = first.storage.has_value and stop.storage.has_value

    def step(carry: Any, others: list[Tensor]) -> tuple[Any, list[Any]]:
        current_tracer().guard = None if is_known else others[1]
        return body(others[0], carry), []

    # Traced without the counter, so that an error names a leaf of the user's own carry.
    traced = trace_body("fori_loop", step, init, [first, as_tensor(True)])

    def advance(state: list[Tensor]) -> list[Tensor]:
        index, *carry = state
        return [index + 1, *traced.trace.run([*carry, index, index < stop, *traced.closed])]

    start = [first, *traced.carry]
    if is_known:
        count = max(0, stop.item() - first.item())
        end, _ = scan(lambda state, _: (advance(state), None), start, length=count)
    else:
        end = while_loop(lambda state: state[0] < stop, advance, start)
    return unflatten(traced.structure, end[1:])


def _while(
    backend: Backend, carry: list[Tensor], closed: list[Tensor], *, body: Trace, linear: bool
) -> list[Tensor]:
    """The last of the carry is the condition."""
    return repeat(lambda given: body.run([*given, *closed]), carry, None)


def _differentiate(call: Call, wanted: list[bool]) -> tuple[Any, Any]:
    """`jvp` transposes a backward pass of zeros. That is all that this pullback serves."""
    live, primals = input_flags(call, wanted, by_gradient=True), call.tensors

    def pullback(dys: list[Tensor | None]) -> list[Tensor | None]:
        if not any(isinstance(item, Tape) and item.transposes for item in state.stack):
            raise GradientError(
                "while_loop has no reverse gradient, since the number of its rounds is not known. "
                "Use scan, or fori_loop with Python ints as its bounds, or jvp"
            )
        pairs = compress(zip(dys, primals, strict=False), live)
        given = [ops.zeros(like.shape, like.dtype) if dy is None else dy for dy, like in pairs]
        inputs = {"dys": given, "primals": primals}
        found = call_kernel(_TRANSPOSED, inputs, {"step": call.attrs["body"], "live": live})
        return merged(live, found, [None] * len(live))

    return send(call, state.stack), pullback


def _zeros(
    backend: Backend | None, dys: list[Tensor], primals: list[Tensor], *, step: Trace, live: Any
) -> list[Tensor]:
    return [ops.zeros(x.shape, x.dtype) for x in compress(primals, live)]


def _push_forward(call: Call, wanted: list[bool]) -> tuple[Any, Any]:
    """The transpose of the loop's pullback is the same loop with tangents in its carry."""
    body, live, primals = call.attrs["step"], call.attrs["live"], call.inputs["primals"]
    carried, moving = len(body.results), len(call.inputs["dys"])

    def forward(found: list[Tensor | None]) -> list[Tensor | None]:
        pairs = zip(found, compress(primals, live), strict=True)
        tangents = [ops.zeros(like.shape, like.dtype) if t is None else t for t, like in pairs]

        def advance(state: tuple[list[Tensor], list[Tensor]]) -> Any:
            inputs = [*state[0], *primals[carried:]]
            results, changes = jvp(
                lambda *chosen: body.run(merged(live, chosen, inputs)),
                list(compress(inputs, live)),
                [*state[1], *tangents[moving:]],
            )
            return results, list(compress(changes, live))

        start = primals[:carried], tangents[:moving]
        return [*while_loop(lambda state: state[0][-1], advance, start)[1], *[None] * len(primals)]

    return send(call, state.stack), forward


@dataclass(frozen=True)
class Looping(Form):
    pass


@batch_rule.register
def _batched(form: Looping, batched: BatchedCall) -> Any:
    """If the examples stop at different times, all go on, and those that are done keep theirs."""
    closed, body, size = batched.call.inputs["closed"], batched.call.attrs["body"], batched.size
    carry, flags = batched.loop_carry()
    if not (made := batched.output_flags)[-1]:
        return batched.run({"carry": carry}, body=batched_trace(body, flags, size, made))

    def advance(old: list[Tensor]) -> list[Tensor]:
        new = run_batched(body, [*old, *closed], flags, size)
        goes_on = [old[-1].reshape(size, *[1] * (x.ndim - 1)) for x in old]
        return list(map(ops.where, goes_on, new, old))

    return while_loop(lambda state: ops.any(state[-1]), advance, carry)


WHILE = define_kernel(
    "While", _while, lists=("carry", "closed"), form=Looping(), differentiate=_differentiate
)
_TRANSPOSED = define_kernel(
    "TransposedWhile",
    _zeros,
    lists=("dys", "primals"),
    form=Composite(lambda **given: _zeros(None, **given)),
    differentiate=_push_forward,
)
