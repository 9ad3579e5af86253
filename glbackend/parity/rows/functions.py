from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...common.dtypes import Array
from ..operands import SPECIAL_FLOATS, SPECIAL_INTS, binary_cases, unary_cases
from ..table import Case, case, row, uniform

# Where exp leaves float32's range, and sinh and cosh do a little later.
_NEAR_OVERFLOW = case(uniform(86, 91, 500)).values_only(floor=0)
# The floats nearest to multiples of pi/2. The last is the nearest of all.
_NEAR_AXES = case(np.r_[np.arange(1, 64_000, 7) * np.pi / 2, 16367173 * 2.0**72]).values_only(0)

_FUNCTIONS: list[tuple[str, Callable[..., Array], list[Case]]] = [
    ("Abs", np.abs, [*unary_cases(), case(SPECIAL_INTS)]),
    ("Reciprocal", np.reciprocal, unary_cases(0.5, 3)),
    ("Sqrt", np.sqrt, unary_cases(0.5, 3)),
    ("Rsqrt", lambda x: 1 / np.sqrt(x), unary_cases(0.5, 3)),
    ("Exp", np.exp, [*unary_cases(), _NEAR_OVERFLOW]),
    ("Expm1", np.expm1, unary_cases()),
    ("Log", np.log, unary_cases(0.5, 3)),
    ("Log2", np.log2, unary_cases(0.5, 3)),
    ("Log10", np.log10, unary_cases(0.5, 3)),
    ("Log1p", np.log1p, unary_cases(-0.5, 3)),
    ("Erf", np.vectorize(math.erf), unary_cases()),
    ("Sin", np.sin, [*unary_cases(), _NEAR_AXES]),
    ("Cos", np.cos, [*unary_cases(), _NEAR_AXES]),
    ("Tan", np.tan, [*unary_cases(-1.3, 1.3), _NEAR_AXES]),
    ("Asin", np.arcsin, unary_cases(-0.9, 0.9)),
    ("Acos", np.arccos, unary_cases(-0.9, 0.9)),
    ("Atan", np.arctan, unary_cases()),
    ("Atan2", np.arctan2, binary_cases()),
    ("Hypot", np.hypot, binary_cases()),
    ("Sinh", np.sinh, [*unary_cases(), _NEAR_OVERFLOW]),
    ("Cosh", np.cosh, [*unary_cases(), _NEAR_OVERFLOW]),
    ("Tanh", np.tanh, unary_cases()),
    ("TanhSlope", lambda x: np.cosh(x) ** -2, unary_cases()),
    ("Asinh", np.arcsinh, unary_cases()),
    ("Acosh", np.arccosh, unary_cases(1.2, 4)),
    ("Atanh", np.arctanh, unary_cases(-0.9, 0.9)),
]
for _kernel, _reference, _cases in _FUNCTIONS:
    row(_kernel, *_cases, second_order=True)(_reference)

_ROUNDING = [*unary_cases(), case(np.arange(-9, 9) + 0.5).values_only(), case(SPECIAL_INTS)]
row("Floor", *_ROUNDING, second_order=True)(lambda x: np.floor(x).astype(x.dtype))
row("Ceil", *_ROUNDING, second_order=True)(lambda x: np.ceil(x).astype(x.dtype))
row("Round", *_ROUNDING, second_order=True)(np.round)


@row(
    "RoundMantissa",
    *(case(uniform(-9, 9, 99), np.float32(bits)).values_only() for bits in (1, 7, 10)),
    case(np.arange(2040.0, 2070.0), np.float32(10)).values_only(),  # every other one is a tie
    case(np.array([0, np.nan, np.inf, -np.inf]), np.float32(10)).values_only(),
)
def round_mantissa(x: Array, bits: Array) -> Array:
    mantissa, exponent = np.frexp(x)
    result: Array = np.ldexp(np.round(mantissa * 2 ** (bits + 1)) / 2 ** (bits + 1), exponent)
    return result


@row("Sign", *_ROUNDING, case(SPECIAL_FLOATS, nan_value=np.nan).values_only(), second_order=True)
def sign(x: Array, nan_value: float = 0) -> Array:
    return np.where(np.isnan(x), nan_value, np.sign(x))
