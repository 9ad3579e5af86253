"""Find the fastest settings for this GPU and driver, and keep them for later runs."""

from __future__ import annotations

import argparse
import math
import os
from time import monotonic

import numpy as np
from tqdm import tqdm

from ..common.errors import ArgumentError
from ..common.version import __version__
from ..device.context import Context
from ..device.tuned import store_tuning, tuning_file, tuning_files
from ..engine import backend


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seconds", type=float, default=120, help="about how long it may take (default: 120)")
    action = parser.add_mutually_exclusive_group().add_argument
    action("--dry-run", action="store_true", help="print the results, and store nothing")
    action("--forget", action="store_true", help="delete this device's stored tuning, and stop")


def run(arguments: argparse.Namespace) -> int:
    from ..tuning.outcome import tune  # the other commands have no use for it

    if not 0 < (seconds := arguments.seconds) < math.inf:
        raise ArgumentError(f"--seconds must be a positive number, got {seconds:g}")
    context = backend().device.context
    if arguments.forget:
        return _forget(context)
    if not arguments.dry_run:  # fail now, not after minutes of work
        tuning_file(context).parent.mkdir(parents=True, exist_ok=True)

    print(f"{context.renderer}, OpenGL {context.version}")
    print(f"glbackend {__version__}, {context.profile.name} profile; NumPy {np.__version__}\n")
    start, layout = monotonic(), "{bar:30} {n:.0f} of at most about {total:.0f} s, {desc}"
    with tqdm(total=seconds, bar_format=layout, leave=False, disable=None) as bar:

        def show(step: str) -> None:
            bar.n = min(seconds, monotonic() - start)
            bar.set_description_str(step)

        outcome = tune(seconds, show)
    print(outcome)
    if not arguments.dry_run:
        store_tuning(context, outcome.tuning)
        print(f"\nStored in {tuning_file(context)}")
    if os.environ.get("GLBACKEND_DISPATCH", "") not in ("", "auto"):
        print("GLBACKEND_DISPATCH is set. Tuning ignored it, but it overrides the tuned path.")
    return 0


def _forget(context: Context) -> int:
    files = tuning_files(context)
    for file in files:
        file.unlink(missing_ok=True)
        print(f"Deleted {file}")
    if not files:
        print(f"No tuning is stored for {context.renderer}")
    return 0
