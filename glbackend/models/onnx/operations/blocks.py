"""The ops that trade channels for size, and back."""

from __future__ import annotations

from typing import Any

from ....common.errors import ArgumentError
from ....common.shapes import as_int, check_rank
from ...runtime import Value
from .registry import operation
from .windows import channels_first, channels_last


@operation("DepthToSpace", choices={"mode": ("DCR", "CRD")})
def depth_to_space(x: Value, *, blocksize: int, mode: str = "DCR") -> Any:
    check_rank(x.shape, "the input", 4)
    side = as_int(blocksize, "blocksize", minimum=1)
    batch, depth, height, width = x.shape
    if depth % side**2:
        raise ArgumentError(f"{depth} channels do not divide into blocks of {side} by {side}")
    channels, images = depth // side**2, channels_last(x)
    if mode == "DCR":
        split, order = (side, side, channels), [0, 1, 3, 2, 4, 5]
    else:
        split, order = (channels, side, side), [0, 1, 4, 2, 5, 3]
    blocks = images.reshape(batch, height, width, *split).transpose(order)
    return channels_first(blocks.reshape(batch, height * side, width * side, channels))


@operation("SpaceToDepth", choices={"mode": ("DCR", "CRD")})
def space_to_depth(x: Value, *, blocksize: int, mode: str = "DCR") -> Any:
    check_rank(x.shape, "the input", 4)
    side = as_int(blocksize, "blocksize", minimum=1)
    batch, channels, height, width = x.shape
    if height % side or width % side:
        raise ArgumentError(f"{height} by {width} pixels do not divide into blocks of {side}")
    rows, columns = height // side, width // side
    blocks = channels_last(x).reshape(batch, rows, side, columns, side, channels)
    order = [0, 1, 3, 2, 4, 5] if mode == "DCR" else [0, 1, 3, 5, 2, 4]
    return channels_first(blocks.transpose(order).reshape(batch, rows, columns, channels * side**2))
