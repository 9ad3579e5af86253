"""Error measures and finite differences, in float64."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..common.dtypes import Array

_SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)
_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_NUDGE = 1e-7  # relative to each input, and about float32's own rounding
_NUDGES = 3
_MARGIN = 4  # since a few random nudges may all move an element less than is usual
_WIDE: dict[str, Any] = {"f": np.float64, "c": np.complex128, "i": np.int64}


def widen(array: Array) -> Array:
    return array.astype(_WIDE.get(array.dtype.kind, array.dtype))


def largest(array: Array) -> float:
    """The greatest magnitude among the elements that are finite in float32."""
    if array.dtype.kind not in "fc":
        return 0.0
    magnitudes = np.abs(array)
    return float(magnitudes[magnitudes <= _LARGEST_FLOAT].max(initial=0))


def rounding_floors(
    function: Callable[[list[Array]], list[Array]], inputs: list[Array], outputs: list[Array]
) -> list[Array]:
    """For each element of `outputs = function(inputs)`, the size of the terms that it is made of.

    Rounding errors follow the terms of a sum, however small the sum itself. Their size shows in
    how far the element moves when each input is nudged by a random fraction of itself. No floor
    exceeds its output's largest element, which covers jumps and ill-conditioned functions.
    """
    rng = np.random.default_rng(0)
    floors = [np.zeros(output.shape) for output in outputs]
    if not inputs or not any(map(largest, outputs)):
        return floors
    for _ in range(_NUDGES):
        nudged = [np.asarray(x * (1 + _NUDGE * rng.standard_normal(x.shape))) for x in inputs]
        for floor, before, after in zip(floors, outputs, function(nudged), strict=True):
            if before.dtype.kind in "fc" and after.shape == before.shape:
                np.fmax(floor, _MARGIN * np.abs(after - before) / _NUDGE, out=floor)
    return [np.minimum(floor, largest(y)) for floor, y in zip(floors, outputs, strict=True)]


def error_between(got: Array, want: Array, floor: Array | float = 0) -> float:
    """The worst element's error (see `Case`). Only floats may differ at all."""
    if got.shape != want.shape or got.dtype.kind != want.dtype.kind:
        raise AssertionError(f"got {got.dtype}{got.shape}, expected {want.dtype}{want.shape}")
    if want.dtype.kind not in "fc":
        exact = want.astype(np.int32) if want.dtype.kind == "i" else want  # int32 wraps around
        return 0.0 if np.array_equal(got, exact) else math.inf
    with np.errstate(all="ignore"):
        rounded = want.astype(got.dtype)
        same = (got == rounded) | (np.isnan(got) & np.isnan(want))
        difference = np.abs(widen(got) - want)
        # Drivers flush results below the smallest normal number to zero.
        flushed = (got == 0) & (difference <= _SMALLEST_NORMAL * 1.0001)
        errors = difference / np.maximum(np.abs(want) + floor, _SMALLEST_NORMAL)
    return float(np.where(same | flushed, 0, np.nan_to_num(errors, nan=np.inf)).max(initial=0))


def inner(left: list[Array], right: list[Array]) -> float:
    return float(sum(np.vdot(a, b).real for a, b in zip(left, right, strict=True)))


def norm_of_products(left: list[Array], right: list[Array]) -> float:
    """The size that rounding errors in `inner(left, right)` are proportional to."""
    return math.hypot(*(np.linalg.norm(np.ravel(a * b)) for a, b in zip(left, right, strict=True)))


def moved(arrays: list[Array], directions: list[Array], step: float) -> list[Array]:
    return [np.asarray(a + step * d) for a, d in zip(arrays, directions, strict=True)]


def slope(function: Callable[[float], float], step: float = 1e-6) -> float:
    return (function(step) - function(-step)) / (2 * step)


def adjoint(function: Callable[[Array], Array], x: Array, dy: Array) -> Array:
    """The gradient of `sum(function(x) * dy)`, by differences: a reference for gradient kernels.

    It calls `function` twice for each element, so keep `x` small.
    """
    result = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        step = np.zeros(x.shape)
        step[index] = 1e-6
        result[index] = np.vdot(function(x + step) - function(x - step), dy) / 2e-6
    return result
