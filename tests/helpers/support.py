"""Helpers for tests that need a process of their own, or that weigh textures."""

import gc
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import glbackend as gb

ROOT = Path(__file__).parents[2]


def run_python(*arguments, cwd=None, timeout=180, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(ROOT), **environment},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def run_script(code, quiet=True, **options):
    """Run code with `gb` and `np` imported. It must end well; returns what it printed."""
    prelude = "import numpy as np\nimport glbackend as gb\n"
    done = run_python("-c", prelude + textwrap.dedent(code), **options)
    assert done.returncode == 0, done.stderr
    assert not quiet or "Exception ignored" not in done.stderr
    return done.stdout


def bytes_in_use():
    """Without what earlier tests left in cycles, which could otherwise go at any moment."""
    gc.collect()
    return gb.memory().bytes_in_use
