from __future__ import annotations

import numpy as np

from ...common.dtypes import INT32_MAX, INT32_MIN, Array
from ..operands import INT_PAIRS, RANDOM_INT_PAIRS, SPECIAL_FLOATS, SPECIAL_INTS
from ..table import booleans, case, integers, row

_BOOLEANS = case(booleans(3, 1), booleans(2, 1, 7))
_SHIFTS = [case(integers(INT32_MIN, INT32_MAX, 5, 1), np.arange(-3, 36)), INT_PAIRS]

row("BitwiseOr", RANDOM_INT_PAIRS, _BOOLEANS)(np.bitwise_or)
row("BitwiseXor", RANDOM_INT_PAIRS, _BOOLEANS)(np.bitwise_xor)
row("Invert", case(SPECIAL_INTS))(np.invert)
row("LeftShift", *_SHIFTS)(lambda a, b: a.astype(np.int32) << b.astype(np.int32))
row("RightShift", *_SHIFTS)(np.right_shift)


@row("Bitcast", case(SPECIAL_FLOATS), case(integers(2**23, 2**30, 3, 7)).values_only(floor=0))
def bitcast(x: Array) -> Array:
    if x.dtype.kind == "f":
        return x.astype(np.float32).view(np.int32)
    return x.astype(np.int32).view(np.float32)


@row("OrderKey", case(SPECIAL_FLOATS))
def order_key(x: Array) -> Array:
    magnitude = bitcast(np.abs(x))
    return np.where(np.isnan(x), INT32_MAX, np.where(x < 0, -magnitude, magnitude))
