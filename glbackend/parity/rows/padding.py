from __future__ import annotations

from typing import Any

import numpy as np

from ...common.dtypes import Array
from ..table import case, complexes, integers, normal, row

row(
    "PadV2",
    case(normal(3, 5, 2), paddings=[[1, 0], [2, 3], [0, 1]], constant_value=0.5),
    case(normal(3, 5, 4), paddings=[[1, 1], [0, 2], [0, 0]], constant_value=0),
    case(integers(0, 9, 3, 5), paddings=[[0, 1], [2, 1]], constant_value=16777217),
    case(complexes(3, 2), paddings=[[0, 1], [2, 1]], constant_value=1 - 2j),
    case(normal(0, 3), paddings=[[1, 1], [0, 2]], constant_value=7).values_only(),
    second_order=True,
)(lambda x, paddings, constant_value: np.pad(x, paddings, constant_values=constant_value))
row(
    "MirrorPad",
    case(normal(3, 5), paddings=[[2, 1], [4, 4]], mode="reflect"),
    case(normal(2, 3, 5, 4), paddings=[[0, 0], [3, 3], [0, 2], [0, 0]], mode="symmetric"),
    case(complexes(3, 2), paddings=[[1, 2], [1, 0]], mode="reflect"),
    second_order=True,
)(lambda x, paddings, mode: np.pad(x, paddings, mode))
row("Diag", case(normal(3, 5)), case(integers(0, 2**31, 4)), second_order=True)(
    lambda x: np.diag(x.ravel()).reshape(x.shape * 2)
)


def _block_positions(block_shape: list[int]) -> list[tuple[slice, ...]]:
    """For each position in a block, the subscript that picks it from every block."""
    return [
        (slice(None), *map(slice, offsets, [None] * len(offsets), block_shape))
        for offsets in np.ndindex(*block_shape)
    ]


@row(
    "SpaceToBatchND",
    case(normal(2, 5, 7, 3), block_shape=[2, 3], paddings=[[1, 0], [1, 1]]),
    case(normal(3, 6, 2, 2), block_shape=[3], paddings=[[0, 0]]),
    second_order=True,
)
def space_to_batch(x: Array, block_shape: list[int], paddings: Any) -> Array:
    padded = np.pad(x, [(0, 0), *paddings, *[(0, 0)] * (x.ndim - 1 - len(paddings))])
    return np.concatenate([padded[position] for position in _block_positions(block_shape)])


@row(
    "BatchToSpaceND",
    case(normal(12, 3, 3, 3), block_shape=[2, 3], crops=[[1, 0], [1, 1]]),
    case(normal(9, 2, 2, 2), block_shape=[3], crops=[[0, 0]]),
    second_order=True,
)
def batch_to_space(x: Array, block_shape: list[int], crops: Any) -> Array:
    positions = _block_positions(block_shape)
    parts = np.split(x, len(positions))
    y = np.tile(parts[0], [1, *block_shape, *[1] * (x.ndim - 1 - len(block_shape))])
    for position, part in zip(positions, parts, strict=True):
        y[position] = part
    return y[(slice(None), *(slice(before, -after or None) for before, after in crops))]
