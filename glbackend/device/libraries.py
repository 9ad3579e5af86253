"""The system's OpenGL libraries. They must be the ones that a host's moderngl loads."""

from __future__ import annotations

import ctypes
import os
from typing import Any


def egl_library_name() -> str:
    return os.environ.get("GLCONTEXT_LINUX_LIBEGL") or "libEGL.so.1"


def gl_library_name() -> str:
    return os.environ.get("GLCONTEXT_LINUX_LIBGL") or "libGL.so.1"


def wgl_library_name() -> str:
    name = os.environ.get("GLCONTEXT_WIN_LIBGL") or "opengl32.dll"
    return os.path.abspath(name) if os.path.dirname(name) else name


def function(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    entry = library[name]
    entry.restype, entry.argtypes = result, arguments
    return entry


def exported_address(library: ctypes.CDLL, name: str) -> int | None:
    return ctypes.cast(getattr(library, name, None), ctypes.c_void_p).value  # type: ignore[arg-type]
