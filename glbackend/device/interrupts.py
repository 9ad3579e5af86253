"""Holds back Ctrl-C, and any other signal with a Python handler, over calls that cannot take it.

While moderngl makes a program or a context, its C code calls Python helpers and does not check
whether they raised. Python runs signal handlers inside those helpers, so a KeyboardInterrupt
there crashes the process.
"""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_SIGNALS: list[int] = sorted(signal.valid_signals())


def uninterrupted(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Call `function`, and only then the handlers of the signals that arrived meanwhile."""
    if threading.current_thread() is not threading.main_thread():  # handlers never run here
        return function(*args, **kwargs)
    handlers = {n: handler for n in _SIGNALS if callable(handler := signal.getsignal(n))}
    arrived: dict[int, FrameType | None] = {}
    is_holding = True

    def hold(number: int, frame: FrameType | None) -> None:
        if is_holding:
            arrived[number] = frame
        else:  # this one came while the handlers were being put back
            handlers[number](number, frame)

    try:
        for number in handlers:
            signal.signal(number, hold)
        return function(*args, **kwargs)
    finally:
        is_holding = False
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number, frame in arrived.items():
            handlers[number](number, frame)
