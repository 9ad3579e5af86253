"""Measures the texture memory that a piece of code takes."""

import gc
from contextlib import contextmanager
from types import SimpleNamespace

import glbackend as gb


@contextmanager
def peak_memory():
    """Its `bytes` become the most that there were at once, beyond those there before."""
    device, found = gb.backend().device, SimpleNamespace()
    gc.collect()
    device.trim()
    before = device.pool.peak_bytes = device.pool.bytes_allocated
    yield found
    found.bytes = gb.memory().peak_bytes - before
