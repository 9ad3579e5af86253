from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..numeric import widen
from ..operands import SPECIAL_FLOATS, all_pairs
from ..table import booleans, case, complexes, integers, normal, row, uniform

_SPECIAL = case(np.stack(all_pairs(SPECIAL_FLOATS), -1).view(complex)).values_only(floor=0)

row("Real", case(complexes(3, 5)), case(normal(5)), _SPECIAL, second_order=True)(np.real)
row("Imag", case(complexes(3, 5)), case(normal(5)), _SPECIAL, second_order=True)(np.imag)
row("ComplexAbs", case(complexes(3, 5)), _SPECIAL, second_order=True)(np.abs)


@row("Complex", case(normal(3, 5), normal(3, 5)), case(normal(), normal(3)), second_order=True)
def from_parts(real: Array, imag: Array) -> Array:
    return real + 1j * imag


@row(
    "Cast",
    case(normal(7), dtype="float32"),
    case(normal(7), dtype="complex64"),
    case(complexes(7), dtype="float32"),
    case(uniform(-1e9, 1e9, 7), dtype="int32").values_only(),
    case(np.array([0, -0.0, 0.1, np.nan]), dtype="bool").values_only(),
    case(integers(-3, 3, 9), dtype="bool"),
    case(booleans(5), dtype="float32"),
    second_order=True,
)
def cast(x: Array, dtype: str) -> Array:
    return x.real.astype(widen(np.empty(0, dtype)).dtype)
