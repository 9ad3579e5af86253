from __future__ import annotations

import math

import numpy as np

from ...common.dtypes import Array
from ..table import Case, case, row, uniform, whole_range


def _cases(lowest: float) -> list[Case]:
    """Relative accuracy is asked for down to `lowest`, where the result is under 1e-10."""
    return [
        case(uniform(-4, 4, 3, 7)),
        case(uniform(lowest, 9, 2001)).values_only(floor=0),
        case(whole_range()).values_only(floor=1e-10),
    ]


def _gated(x: Array, gate: Array) -> Array:
    return np.where(np.isneginf(x), 0, x * gate)


@row("Gelu", *_cases(-9), second_order=True)
def gelu(x: Array) -> Array:
    return _gated(x, 0.5 * np.vectorize(math.erfc)(-x / math.sqrt(2)))


@row("GeluApproximate", *_cases(-6.5), second_order=True)
def gelu_approximate(x: Array) -> Array:
    return _gated(x, 1 / (1 + np.exp(-math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))))


@row("Silu", *_cases(-80), second_order=True)
def silu(x: Array) -> Array:
    return _gated(x, 1 / (1 + np.exp(-x)))
