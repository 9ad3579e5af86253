"""Keeps some of the host's memory free for the driver, which crashes when its own malloc fails."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..common.errors import OutOfMemoryError
from .libraries import function

# Enough to compile a shader. It is also over 32 MiB, so that glibc does not retune itself.
_HEADROOM = 40 << 20

_libc = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
_malloc = function(_libc, "malloc", ctypes.c_void_p, ctypes.c_size_t)
_free = function(_libc, "free", None, ctypes.c_void_p)


def require_headroom(just_allocated: int = 0) -> None:
    """Raise MemoryError unless malloc can still serve the driver. No page is touched.

    A large allocation must leave more, so that small work goes on after large work is refused.
    """
    wanted = _HEADROOM + min(_HEADROOM, 64 * just_allocated)
    if not (block := _malloc(wanted)):
        raise MemoryError(f"the driver needs {wanted >> 20} MiB of the host's memory left free")
    _free(block)


@contextmanager
def reporting_exhaustion(doing: str) -> Iterator[None]:
    """Turn a plain MemoryError, such as NumPy's, into an OutOfMemoryError."""
    try:
        yield
    except OutOfMemoryError:
        raise
    except MemoryError as error:
        raise OutOfMemoryError(f"the host ran out of memory while {doing}: {error}") from None
