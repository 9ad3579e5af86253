"""The command line of a program that draws: a window, or with --headless a file."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..common.errors import ArgumentError, GLBackendError
from .canvas import Canvas
from .recording import Recording
from .window import Window


def positive(text: str) -> int:
    """An argparse `type` for counts and sizes."""
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def parser(description: str | None = None) -> argparse.ArgumentParser:
    """Return a parser with --headless, --out and --frames, to add your own options to."""
    result = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    result.add_argument("--headless", action="store_true", help="open no window; needs --out")
    result.add_argument("--out", metavar="FILE", help="write a .png or a .gif instead")
    result.add_argument("--frames", type=positive, metavar="N", help="stop after N frames")
    return result


@contextmanager
def open_canvas(
    options: argparse.Namespace, title: str, size: Sequence[int], frames: int = 1
) -> Iterator[Canvas]:
    """Open the `Window` or `Recording` that `parser`'s options ask for.

    A recording has `frames` frames unless --frames says otherwise. As befits a command, any of
    the library's errors inside the block ends the program with just its message.
    """
    canvas: Canvas
    try:
        if options.out:
            canvas = Recording(options.out, size, frames=options.frames or frames)
        elif options.headless:
            raise ArgumentError("--headless needs --out FILE, a .png or a .gif")
        else:
            canvas = Window(title, size, frames=options.frames)
        with canvas:
            yield canvas
    except GLBackendError as error:
        raise SystemExit(f"{title}: {error}") from None
