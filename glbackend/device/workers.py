"""Gives each of llvmpipe's worker threads a core of its own.

Linux often wakes them all on one core and is slow to move them, so that a pass of a few
milliseconds is over before the other cores have joined in. GLBACKEND_PIN_THREADS=0 turns this off.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path


def worker_threads() -> set[int]:
    found = set()
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread may have ended
            if name.read_bytes().startswith(b"llvmpipe-"):
                found.add(int(name.parent.name))
    return found


def spread_over_cores(threads: set[int]) -> None:
    """Only with one thread for each core: with fewer, processes would crowd onto the same cores."""
    if os.environ.get("GLBACKEND_PIN_THREADS") == "0":
        return
    if sys.platform == "linux" and len(cores := os.sched_getaffinity(0)) == len(threads):
        with suppress(OSError):  # a sandbox may forbid it, which costs only speed
            for thread, core in zip(sorted(threads), sorted(cores), strict=True):
                os.sched_setaffinity(thread, {core})
