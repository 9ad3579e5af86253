"""Operands that the rows of the elementwise kernels share."""

from __future__ import annotations

import numpy as np

from ..common.dtypes import INT32_MAX, INT32_MIN, Array
from .table import Case, case, integers, normal, uniform, whole_range

_MAGNITUDES = np.array([0, 2e-38, 1e-20, 0.1, 0.5, 1, 2, 2.5, 3, 7, 91, 1e20, 3e38, np.inf])
SPECIAL_FLOATS = np.concatenate([_MAGNITUDES, -_MAGNITUDES, [np.nan]])
SPECIAL_INTS = np.array(
    [0, 1, -1, 2, -2, 3, -4, 7, 31, 91, 768, 2**24 + 1, -(2**24) - 1, INT32_MAX, INT32_MIN]
)


def all_pairs(values: Array) -> tuple[Array, Array]:
    return np.repeat(values, len(values)), np.tile(values, len(values))


def shuffled_range(rng: np.random.Generator) -> Array:
    return rng.permutation(whole_range()(rng))


def unary_cases(low: float = -3, high: float = 3) -> list[Case]:
    """Slopes between `low` and `high`, and values everywhere."""
    return [case(uniform(low, high, 3, 7)), case(whole_range()).values_only(floor=0)]


def binary_cases() -> list[Case]:
    return [
        case(normal(2, 1, 7), uniform(0.5, 2, 3, 1)),
        case(*all_pairs(SPECIAL_FLOATS)).values_only(floor=0),
        case(shuffled_range, shuffled_range).values_only(floor=0),
    ]


INT_PAIRS = case(*all_pairs(SPECIAL_INTS))
RANDOM_INT_PAIRS = case(integers(INT32_MIN, INT32_MAX, 225), integers(-(2**20), 2**20, 225))
