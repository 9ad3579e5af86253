from __future__ import annotations

from typing import Any

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import ceil_div
from ..table import Case, Maker, case, integers, normal, row, uniform
from .gathering import gather


def _case(
    first: Maker, shape: tuple[int, int], bits: int, block: int, zeros: str = "", **attrs: Any
) -> Case:
    """`shape` is the matrix's, and `zeros` the dtype of those, if there are any."""
    by_block = (ceil_div(shape[0], block), shape[1])
    words = integers(-(2**31), 2**31, ceil_div(by_block[0] * by_block[1] * block * bits, 32))
    given = {"int": [integers(0, 2**bits, *by_block)], "float": [uniform(0, 2**bits, *by_block)]}
    inputs = [first, words, normal(*by_block), *given.get(zeros, [])]
    return case(*inputs, depth=shape[0], bits=bits, block=block, **attrs)


def _unpacked(
    words: Array, scales: Array, zeros: Array | None, depth: int, bits: int, block: int
) -> Array:
    blocks, columns = scales.shape
    fields = (words[:, None] >> np.arange(0, 32, bits)) & (2**bits - 1)
    codes = fields.ravel()[: scales.size * block].reshape(columns, blocks, block).transpose(2, 1, 0)
    weights: Array = (codes - (2 ** (bits - 1) if zeros is None else zeros)) * scales
    return weights.swapaxes(0, 1).reshape(blocks * block, columns)[:depth]


@row(
    "PackedMatMul",
    _case(normal(1, 90), (90, 21), 4, 32),
    _case(normal(2, 3, 64), (64, 24), 2, 16, "int").values_only(),
    _case(normal(1, 64), (64, 24), 2, 16, "int").values_only(),
    _case(normal(9, 64), (64, 24), 4, 32, "int").values_only(),
    _case(normal(7, 64), (64, 24), 8, 32).values_only(),
    _case(normal(3, 40), (40, 13), 8, 64, "float").values_only(),
    _case(normal(2, 19), (19, 10), 4, 5, "int").values_only(),
    _case(normal(2, 11), (70, 11), 4, 32, "float", transpose_b=True),
    _case(normal(30, 9), (9, 6), 8, 4).values_only(),
    _case(normal(3, 0), (0, 2), 4, 32),
    _case(normal(70, 256), (256, 260), 4, 128).values_only(),
    _case(normal(70_000), (70_000, 3), 8, 32).values_only(),
    second_order=True,
)
def packed_matmul(
    a: Array,
    words: Array,
    scales: Array,
    zeros: Array | None = None,
    *,
    transpose_b: bool = False,
    **layout: int,
) -> Array:
    b = _unpacked(words, scales, zeros, **layout)
    product: Array = a @ (b.T if transpose_b else b)
    return product


@row(
    "PackedGather",
    _case(integers(-1, 42, 2, 3), (40, 7), 4, 16, "float", axis=0),
    _case(integers(-1, 10, 5), (64, 9), 2, 32, axis=1),
    _case(integers(0, 5, 4), (11, 5), 8, 3, "int", axis=1).values_only(),
    second_order=True,
)
def packed_gather(
    indices: Array,
    words: Array,
    scales: Array,
    zeros: Array | None = None,
    *,
    axis: int,
    **layout: int,
) -> Array:
    table = _unpacked(words, scales, zeros, **layout)
    return gather(table.T if axis else table, indices, 0, 0)
