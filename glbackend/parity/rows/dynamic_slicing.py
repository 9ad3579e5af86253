from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...common.dtypes import INT32_MAX, INT32_MIN, Array
from ..table import booleans, case, complexes, integers, normal, row

# How to fill the tensor, its shape, the block's shape and the starts.
_BLOCKS = [
    (normal, (3, 5, 7), (2, 3, 3), [1, -4, 9]),
    (normal, (2, 9, 8), (2, 2, 8), [5, 3, -1]),
    (lambda *shape: integers(0, 2**31, *shape), (5, 3), (2, 2), [INT32_MIN, INT32_MAX]),
    (complexes, (5, 3), (2, 3), [2, 0]),
    (booleans, (11,), (5,), [3]),
]


def _block(shape: Sequence[int], starts: Array, sizes: Sequence[int]) -> tuple[slice, ...]:
    first = np.clip(np.where(starts < 0, starts + shape, starts), 0, np.subtract(shape, sizes))
    return tuple(map(slice, first, first + sizes))


@row(
    "DynamicSlice",
    *(case(make(*x), np.array(starts), sizes=block) for make, x, block, starts in _BLOCKS),
    second_order=True,
)
def dynamic_slice(x: Array, starts: Array, sizes: Sequence[int]) -> Array:
    return x[_block(x.shape, starts, sizes)]


@row(
    "DynamicUpdateSlice",
    *(case(make(*x), make(*block), np.array(starts)) for make, x, block, starts in _BLOCKS),
    second_order=True,
)
def dynamic_update_slice(x: Array, update: Array, starts: Array) -> Array:
    result = x.copy()
    result[_block(x.shape, starts, update.shape)] = update
    return result
