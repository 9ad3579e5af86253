"""Which tensors are being differentiated, on any thread, and the rule for leaving the tape.

A watched tensor that becomes a plain number or array takes no gradient with it. So every way out
warns or raises, except the documented ones: numpy(), item(), tolist(), printing and stop_gradient.
"""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from ..common.errors import GradientError, GradientWarning
from .callers import calling_op, warn_user
from .state import state

if TYPE_CHECKING:
    from .tape import Tape
    from .tensors import Tensor

# The tapes that are recording, on all threads. Hot paths test this list first: it is mostly empty.
LIVE_TAPES: list[Tape] = []

ON_PURPOSE = "If a constant is what you mean, pass it through stop_gradient first"


def recording_tapes() -> tuple[Tape, ...]:
    """The tapes to tell of a call: this thread's, and those of threads that may have sent work."""
    own = state.tapes
    if len(LIVE_TAPES) == len(own) or state.kernel:
        return own
    thread = threading.get_ident()
    return (*own, *(tape for tape in tuple(LIVE_TAPES) if tape.thread != thread))


def is_watched(value: Any) -> bool:
    """Whether `value` is a tensor that depends on an argument of a running `grad` or `vjp`."""
    return any(tape.watches(value) for tape in recording_tapes())


def would_lose_gradient(tensor: Tensor) -> bool:
    """Whether a gradient would be wrong if `tensor` became a plain number or array here."""
    tapes = [tape for tape in recording_tapes() if tape.watches(tensor)]
    # Inside custom_grad the user's pullback speaks for the arguments, but to first order only.
    scope = state.custom_scope
    return bool(tapes) and not (len(tapes) == 1 and scope and scope.covers(tapes[0], [tensor]))


def check_leaving(tensor: Tensor, how: str) -> None:
    """Call this before turning `tensor` into something that has no gradient. `how` names that."""
    if not LIVE_TAPES or not would_lose_gradient(tensor):
        return
    if name := calling_op():
        raise setting_error(name, "a plain number or array")
    warn_user(
        f"a tensor that is being differentiated was handed to {how}, so the gradient leaves out "
        f"whatever is computed from that. Use glbackend's ops on the tensor itself. {ON_PURPOSE}, "
        "or call its numpy() or item()",
        GradientWarning,
    )


def setting_error(name: str, setting: str) -> GradientError:
    return GradientError(
        f"{name}: got a tensor that is being differentiated where it takes {setting}, which has "
        f"no gradient. {ON_PURPOSE}"
    )
