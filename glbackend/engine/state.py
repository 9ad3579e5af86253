"""What each thread is in the middle of."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .backends import PassRecorder
    from .profiler import Profile
    from .tape import CustomScope, Tape


class _ThreadState(threading.local):
    tapes: tuple[Tape, ...] = ()  # recording now, outermost first
    custom_scope: CustomScope | None = None  # the innermost custom_grad function being run
    recorder: PassRecorder | None = None  # takes passes in the backend's place while jit captures
    profile: Profile | None = None
    kernel: str | None = None  # the outermost kernel being run
    on_kernel: Callable[..., None] | None = None  # told of each outermost call, once it has run


state = _ThreadState()
