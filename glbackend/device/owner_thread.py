"""The thread that makes and destroys our headless contexts on Windows.

There a standalone context hangs on a hidden window. Windows destroys a window when the thread that
made it ends, and lets no other thread destroy it, so those windows get a thread that never ends.
"""

from __future__ import annotations

import ctypes
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from ctypes import byref, wintypes
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")

_WM_NULL = 0


def on_owner_thread(function: Callable[[], Result]) -> Result:
    """Call `function` on that thread. Other systems need none, and call it on this one."""
    return _owner_thread().call(function) if sys.platform == "win32" else function()


class _OwnerThread(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="glbackend-contexts", daemon=True)
        self._user = ctypes.CDLL("user32")
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._can_be_woken = threading.Event()

    def call(self, function: Callable[[], Result]) -> Result:
        outcome: Future[Result] = Future()
        self._can_be_woken.wait()
        self._jobs.append((function, outcome))
        self._user.PostThreadMessageW(self.native_id, _WM_NULL, 0, 0)
        return outcome.result()

    def run(self) -> None:
        """Wait on window messages: a window that ignores them can hang whoever sends one."""
        message = byref(wintypes.MSG())
        self._user.PeekMessageW(message, None, 0, 0, 0)  # gives this thread a message queue
        self._can_be_woken.set()
        while True:
            self._user.GetMessageW(message, None, 0, 0)
            self._user.DispatchMessageW(message)
            while self._jobs:
                function, outcome = self._jobs.popleft()
                try:
                    outcome.set_result(function())
                except Exception as error:  # raised in the caller
                    outcome.set_exception(error)


@cache
def _owner_thread() -> _OwnerThread:
    (thread := _OwnerThread()).start()
    return thread
