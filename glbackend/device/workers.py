"""Gives each of llvmpipe's worker threads a core of its own.

Linux often wakes them all on one core and is slow to move them, so that a pass of a few
milliseconds is over before the other cores have joined in. GLBACKEND_PIN_THREADS=0 turns this off.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path


def driver_threads() -> dict[int, bytes]:
    """The names of the threads that Python did not start."""
    own = {thread.native_id for thread in threading.enumerate()}
    found = {}
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread may have ended
            found[int(name.parent.name)] = name.read_bytes()
    return {thread: name for thread, name in found.items() if thread not in own}


def pin_new_workers(earlier: Collection[int]) -> None:
    """llvmpipe starts a pool of named threads for draws, and then as many for compute shaders."""
    new = {thread: name for thread, name in driver_threads().items() if thread not in earlier}
    if drawing := {thread for thread, name in new.items() if name.startswith(b"llvmpipe-")}:
        spread_over_cores(drawing)
        later = sorted(thread for thread in new if thread > max(drawing))
        spread_over_cores(set(later[: len(drawing)]))


def spread_over_cores(threads: set[int]) -> None:
    """Only with one thread for each core: with fewer, processes would crowd onto the same cores."""
    if os.environ.get("GLBACKEND_PIN_THREADS") == "0":
        return
    if sys.platform == "linux" and len(cores := os.sched_getaffinity(0)) == len(threads):
        with suppress(OSError):  # a sandbox may forbid it, which costs only speed
            for thread, core in zip(sorted(threads), sorted(cores), strict=True):
                os.sched_setaffinity(thread, {core})
