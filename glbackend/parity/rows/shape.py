from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..table import booleans, case, integers, normal, row

row("Identity", case(normal(3, 5)), second_order=True)(lambda x: x)
row("Reshape", case(normal(3, 5, 2), shape=[2, -1]), second_order=True)(
    lambda x, shape: x.reshape(shape)
)
row(
    "BroadcastTo",
    case(normal(3, 1), shape=[2, 3, 5]),
    case(integers(0, 9, 4), shape=[3, 4]),
    second_order=True,
)(np.broadcast_to)
row(
    "Transpose",
    case(normal(3, 5, 7), perm=[2, 0, 1]),
    case(normal(4, 3, 8), perm=[1, 0, 2]),
    case(integers(0, 2**31, 8, 5), perm=[1, 0]),
    case(normal(2, 3, 2, 1, 3, 2, 2), perm=[6, 4, 2, 0, 1, 3, 5]),
    second_order=True,
)(lambda x, perm: x.transpose(perm))
row("BroadcastArgs", case(np.array([5, 1, 3]), np.array([2, 1, 7, 1])))(
    lambda s0, s1: np.array(np.broadcast_shapes(s0, s1))
)
row("ExpandDims", case(normal(3, 5), dim=-2), case(booleans(), dim=0), second_order=True)(
    lambda x, dim: np.expand_dims(x, dim)
)
row(
    "Tile",
    case(normal(3, 5), reps=[2, 3]),
    case(normal(2, 1, 1, 3, 4), reps=[1, 3, 1, 2, 1]),
    case(integers(0, 2**31, 3, 2), reps=[0, 2]),
    second_order=True,
)(lambda x, reps: np.tile(x, reps))


@row(
    "DepthToSpace",
    case(normal(2, 3, 5, 12), block_size=2, data_format="NHWC"),
    case(normal(2, 18, 3, 5), block_size=3, data_format="NCHW"),
    second_order=True,
)
def depth_to_space(x: Array, block_size: int, data_format: str) -> Array:
    if data_format == "NCHW":
        return np.moveaxis(depth_to_space(np.moveaxis(x, 1, 3), block_size, "NHWC"), 3, 1)
    parts = np.split(x, block_size**2, axis=3)
    y = parts[0].repeat(block_size, 1).repeat(block_size, 2)
    for (row_offset, column), part in zip(np.ndindex(block_size, block_size), parts, strict=True):
        y[:, row_offset::block_size, column::block_size] = part
    return y
