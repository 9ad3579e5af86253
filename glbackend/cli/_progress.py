"""Shows that a command is at work, and prints among its progress bars."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from ..common.errors import printable
from ..engine.backends import backend_in_use

PATIENCE = 3.0  # seconds before there is a line
_TICK = 0.5


def report(message: str) -> None:
    tqdm.write(printable(f"glbackend: {message}"), file=sys.stderr)


def say(line: str) -> None:
    tqdm.write(printable(line))


@contextmanager
def ticking(activity: str) -> Iterator[None]:
    """While the block runs long, a line shows the time and the count of compiled shaders."""
    done = threading.Event()

    def tick() -> None:
        if done.wait(PATIENCE):
            return
        with tqdm(desc=activity, bar_format="{desc}", leave=False) as line:
            while True:
                backend = backend_in_use()
                count = len(backend.device.programs) if backend else 0
                elapsed = tqdm.format_interval(PATIENCE + line.format_dict["elapsed"])
                line.set_description_str(f"{activity}: {elapsed}, shaders compiled: {count}")
                if done.wait(_TICK if sys.stderr.isatty() else 10 * _TICK):
                    return

    thread = threading.Thread(target=tick, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
