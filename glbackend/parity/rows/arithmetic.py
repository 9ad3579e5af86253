from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..operands import INT_PAIRS, RANDOM_INT_PAIRS, SPECIAL_INTS, binary_cases, unary_cases
from ..table import case, complexes, integers, normal, row, uniform, whole_range

_BINARY = [*binary_cases(), INT_PAIRS]
_COMPLEX = case(complexes(3, 1), complexes(5))
# Each way in which an operand can be read. The kernels share that code, so one row has them.
_BROADCASTS = [
    case(normal(3, 8), normal(8)),
    case(normal(3, 1), normal(2, 1, 4)),
    case(normal(), normal(5)),
    case(normal(2, 1, 3, 1, 2, 3), normal(2, 1, 3, 1, 1)),
    case(normal(0, 3), normal(3)),
]

row("Add", *_BINARY, *_BROADCASTS, _COMPLEX, second_order=True)(np.add)
row("Sub", *_BINARY, _COMPLEX, second_order=True)(np.subtract)
row("Multiply", *_BINARY, _COMPLEX, case(normal(5), complexes(5)), second_order=True)(np.multiply)
row("RealDiv", *_BINARY, _COMPLEX, second_order=True)(np.divide)
row("SquaredDifference", *_BINARY, second_order=True)(lambda a, b: (a - b) ** 2)
row("Maximum", *_BINARY, second_order=True)(np.maximum)
row("Minimum", *_BINARY, second_order=True)(np.minimum)
row("FloorDiv", *_BINARY, RANDOM_INT_PAIRS, second_order=True)(np.floor_divide)
row("Mod", *_BINARY, RANDOM_INT_PAIRS, second_order=True)(np.mod)
row("Gcd", INT_PAIRS, RANDOM_INT_PAIRS, case(np.array([1836311903]), np.array([1134903170])))(
    np.gcd
)

_UNARY = [*unary_cases(), case(SPECIAL_INTS), case(complexes(5))]
row("Neg", *_UNARY, second_order=True)(np.negative)
row("Square", *_UNARY, second_order=True)(np.square)


def _exponents_for(bases: Array) -> Array:
    """Exponents that send the results all over float32's range."""
    return np.resize(np.linspace(-87, 88.5, 101), len(bases)) / np.log(bases)


_BASES = np.float32(np.r_[np.geomspace(2e-38, 3e38, 1000), np.linspace(0.5, 2, 2001) + 2e-7])


@row(
    "Pow",
    case(uniform(0.5, 2, 3, 1), normal(2, 1, 7)),
    *_BINARY[1:],
    case(_BASES, _exponents_for(np.asarray(_BASES))).values_only(floor=0),
    case(uniform(-9, 9, 410), np.resize(np.arange(-20.0, 21), 410)).values_only(floor=0),
    second_order=True,
)
def power(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return np.asarray(a**b)
    return np.where((b < 0) & (np.abs(a) != 1), 0, a ** np.abs(b))


@row(
    "AddN",
    *(case([normal(3, 5)] * count) for count in (1, 3, 17)),
    case([integers(-(2**30), 2**30, 7)] * 33),
    second_order=True,
)
def add_n(tensors: list[Array]) -> Array:
    return np.asarray(np.sum(tensors, axis=0))


@row(
    "ClipByValue",
    case(normal(3, 7), clip_value_min=-0.5, clip_value_max=1),
    case(whole_range(), clip_value_min=-np.inf, clip_value_max=50).values_only(floor=0),
    case(SPECIAL_INTS, clip_value_min=-(2**24) - 1, clip_value_max=7),
    case(SPECIAL_INTS, clip_value_min=-0.5, clip_value_max=7),
    second_order=True,
)
def clip_by_value(x: Array, clip_value_min: float, clip_value_max: float) -> Array:
    return np.clip(x, clip_value_min, clip_value_max)
