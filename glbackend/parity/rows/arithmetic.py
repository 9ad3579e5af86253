from __future__ import annotations

from typing import Any

import numpy as np

from ...dtypes import Array
from ..table import booleans, case, integers, normal, row, uniform, whole_range

_BROADCASTS = [
    case(normal(3, 5), uniform(0.5, 2, 3, 5)),
    case(normal(2, 1, 7), uniform(0.5, 2, 3, 1)),
    case(normal(3, 8), uniform(0.5, 2, 8)),
    case(normal(3, 1), uniform(0.5, 2, 2, 1, 4)),
    case(normal(), uniform(0.5, 2, 5)),
    case(normal(0, 3), normal(3)),
]
_INTEGERS = case(integers(-(2**30), 2**30, 3, 5), integers(1, 2**20, 5))

row("Add", *_BROADCASTS, _INTEGERS, second_order=True)(np.add)
row("Sub", *_BROADCASTS, _INTEGERS, second_order=True)(np.subtract)
row("Multiply", *_BROADCASTS, _INTEGERS, second_order=True)(np.multiply)
row("RealDiv", *_BROADCASTS, _INTEGERS, second_order=True)(np.divide)
row("SquaredDifference", *_BROADCASTS, _INTEGERS, second_order=True)(lambda a, b: (a - b) ** 2)

_UNARY = [case(normal(3, 7)), case(whole_range()).values_only(floor=0)]
row("Neg", *_UNARY, second_order=True)(np.negative)
row("Square", *_UNARY, second_order=True)(np.square)
row("Exp", *_UNARY, second_order=True)(np.exp)
row("Expm1", *_UNARY, second_order=True)(np.expm1)


@row(
    "Cast",
    case(normal(7), dtype="float32"),
    case(uniform(-1e9, 1e9, 7), dtype="int32").values_only(),
    case(np.array([0, -0.0, 0.1, np.nan]), dtype="bool").values_only(),
    case(integers(-3, 3, 9), dtype="bool"),
    case(booleans(5), dtype="float32"),
)
def cast(x: Array, dtype: Any) -> Array:
    return x.astype(dtype if dtype != "float32" else float)
