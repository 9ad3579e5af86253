"""Gradients of GELU and SiLU. The slope of x * gate(x) is gate(x) + x * gate'(x)."""

from __future__ import annotations

import math

from .. import ops
from ..engine import Tensor
from ..ops.base import run
from .functions import from_input

# The approximate GELU's gate is sigmoid(_LINEAR * x + _CUBIC * x ** 3).
_LINEAR = math.sqrt(8 / math.pi)
_CUBIC = 0.044715 * _LINEAR


def _bounded(x: Tensor) -> Tensor:
    """Past these bounds every slope is 0 or 1, and an infinite x would make it NaN."""
    return ops.clip_by_value(x, -200.0, 200.0)


def _gelu_slope(x: Tensor) -> Tensor:
    density = ops.exp(-0.5 * ops.square(x)) * (1 / math.sqrt(2 * math.pi))
    return 0.5 + 0.5 * ops.erf(x * math.sqrt(0.5)) + x * density


def _approximate_gelu_slope(x: Tensor) -> Tensor:
    square = ops.square(x)
    inner = x * (_LINEAR + _CUBIC * square)
    return ops.sigmoid(inner) + x * (_LINEAR + 3 * _CUBIC * square) * run("SigmoidSlope", [inner])


def _silu_slope(x: Tensor) -> Tensor:
    return ops.sigmoid(x) + x * run("SigmoidSlope", [x])


from_input("Gelu", lambda dy, x: dy * _gelu_slope(_bounded(x)))
from_input("GeluApproximate", lambda dy, x: dy * _approximate_gelu_slope(_bounded(x)))
from_input("Silu", lambda dy, x: dy * _silu_slope(_bounded(x)))
