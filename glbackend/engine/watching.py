"""Which tensors are being differentiated, on any thread, and the rule for leaving the tape.

A watched tensor that becomes a plain number or array takes no gradient with it. So every way out
raises, except the documented ones: numpy(), item(), tolist(), printing and stop_gradient.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Any

from ..common.errors import ON_PURPOSE, GradientError, LostGradientError
from .state import Interpreter, Stack, current_tracer, state
from .storage import StandIn, TensorData


class Watcher(Interpreter):
    """The part of a tape that knows which tensors depend on those being differentiated."""

    def __init__(self, watched: Iterable[TensorData]) -> None:
        self.tracked = {tensor.id for tensor in watched}
        self.thread = threading.get_ident()
        self.tracer = current_tracer()


# The tapes that are recording, on all threads. Hot paths test this list first: it is mostly empty.
LIVE_TAPES: list[Watcher] = []


def foreign_tapes() -> list[Watcher]:
    """The tapes of other threads, which may have sent this one some of their work."""
    thread = threading.get_ident()
    return [tape for tape in tuple(LIVE_TAPES) if tape.thread != thread and not tape.tracer]


def tapes_of(stack: Stack) -> list[Watcher]:
    """The tapes that hear of a call made under `stack`. Inside a kernel, no outer one does."""
    if not LIVE_TAPES:
        return []
    own = [item for item in stack if isinstance(item, Watcher)]
    if len(own) == len(LIVE_TAPES) or (stack and stack[0].kernel_name):
        return own
    return list(dict.fromkeys([*foreign_tapes(), *own]))


def is_watched(value: Any, stack: Stack | None = None) -> bool:
    """Whether `value` is a tensor that depends on an argument of a running `grad` or `vjp`."""
    if not LIVE_TAPES or not isinstance(value, TensorData):
        return False
    tapes = tapes_of(state.stack if stack is None else stack)
    return any(value.id in tape.tracked for tape in tapes)


def is_stand_in(value: Any) -> bool:
    """Whether `value` is a tensor whose value a trace has yet to compute."""
    return isinstance(value, TensorData) and type(value.storage.content) is StandIn


def is_traced(value: Any) -> bool:
    """Whether `value` is a tensor that a transform must see used as a tensor."""
    return is_stand_in(value) or is_watched(value)


def may_be_differentiated(tensor: TensorData) -> bool:
    """Whether a tape watches `tensor`, or may do so when the trace that it is part of is run."""
    content = tensor.storage.content
    is_in_trace = type(content) is StandIn and content.may_be_differentiated
    return tensor.dtype.is_inexact and (is_in_trace or is_watched(tensor))


def would_lose_gradient(tensor: TensorData) -> bool:
    """Whether a gradient would be wrong if `tensor` became a plain number or array here."""
    tapes = [tape for tape in tapes_of(state.stack) if tensor.id in tape.tracked]
    if len(tapes) != 1:
        return bool(tapes)
    # Inside custom_grad the user's pullback speaks for the arguments, but to first order only.
    return not any(item.speaks_for(tensor.id, tapes[0]) for item in state.stack)


def check_leaving(tensor: TensorData, how: str) -> None:
    """Call this before turning `tensor` into something that has no gradient. `how` names that."""
    if LIVE_TAPES and would_lose_gradient(tensor):
        raise LostGradientError(how)


def setting_error(name: str, setting: str) -> GradientError:
    return GradientError(
        f"{name}: got a tensor that is being differentiated where it takes {setting}, which has "
        f"no gradient. {ON_PURPOSE}"
    )
