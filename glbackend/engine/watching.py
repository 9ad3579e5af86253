"""Which tensors are being differentiated right now, on any thread."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .tape import Tape

# The tapes that are recording, on all threads. Hot paths test this list first: it is mostly empty.
LIVE_TAPES: list[Tape] = []


def is_watched(value: Any) -> bool:
    """Whether `value` is a tensor that depends on an argument of a running `grad` or `vjp`."""
    return any(tape.watches(value) for tape in tuple(LIVE_TAPES))
