"""Timing, test data, and the check that every timed result goes through."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

RUNS = 9
SAMPLES = 2000


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


def steady(*calls: Callable[[], object]) -> list[float]:
    """Median times after a warm-up. The calls take turns, so that drift treats them alike."""
    rounds = [[milliseconds(call) for call in calls] for _ in range(3 + RUNS)]
    return [statistics.median(times) for times in zip(*rounds[3:], strict=True)]


def values(shape: tuple[int, ...], seed: int) -> NDArray[np.float32]:
    """Numbers in [-1, 1) that tfjs/run.mjs makes too, so that no data has to cross over."""
    bits = (np.arange(math.prod(shape), dtype=np.uint32) + np.uint32(seed * 7919)) * 0x9E3779B1
    bits = (bits ^ (bits >> 15)) * 0x85EBCA6B
    return ((bits >> 8) / 2**23 - 1).astype(np.float32).reshape(shape)


def sample(result: ArrayLike) -> NDArray[np.float64]:
    flat = np.asarray(result, np.float64).ravel()
    return flat[:: math.ceil(flat.size / SAMPLES)]


def check(label: str, result: ArrayLike, expected: ArrayLike) -> None:
    got, want = sample(result), sample(expected)
    if got.shape != want.shape or not np.abs(got - want).max() <= 1e-3 * np.abs(want).max():
        raise SystemExit(f"{label} gave a wrong result, so its time means nothing")
