"""Makes it safe to bind a GLX context whose window, or whole connection, may have gone."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable
from ctypes import c_int, c_void_p
from typing import Any

from .libraries import function

_ErrorHandler = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)


class Xlib:
    def __init__(self) -> None:
        x11 = ctypes.CDLL(os.environ.get("GLCONTEXT_LINUX_LIBX11") or "libX11.so.6")
        self._set_handler = function(x11, "XSetErrorHandler", c_void_p, c_void_p)
        self._sync = function(x11, "XSync", c_int, c_void_p, c_int)
        self._socket = function(x11, "XConnectionNumber", c_int, c_void_p)
        self._lock = threading.RLock()  # the process has one error handler
        self._has_failed = False
        self._handler = _ErrorHandler(self._note_error)

    def attempt(self, request: Callable[..., Any], display: int, *arguments: Any) -> bool:
        """Return whether `request` succeeded. Left to itself, Xlib exits on any error."""
        with self._lock:
            self._sync(display, 0)  # the toolkit's earlier errors go to its own handler
            self._has_failed = False
            theirs = self._set_handler(self._handler)
            try:
                result = request(display, *arguments)
                self._sync(display, 0)
            finally:
                self._set_handler(theirs)
            return bool(result) and not self._has_failed

    def watch(self, display: int) -> Callable[[], bool]:
        """Return a test of whether `display` is still open.

        Closing a display frees it, so the test looks at its socket, which closes with it.
        """
        socket = self._socket(display)
        identity = os.fstat(socket)

        def is_open() -> bool:
            try:
                return os.path.samestat(os.fstat(socket), identity)
            except OSError:
                return False

        return is_open

    def _note_error(self, display: int, event: int) -> int:
        self._has_failed = True
        return 0
