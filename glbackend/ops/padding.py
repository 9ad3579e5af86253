"""Ops that pad, and those that pad or crop while they rearrange."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..engine import Tensor, TensorLike, as_tensor, tensor
from .base import is_traced_number, op, run
from .logic import where

__all__ = ["batch_to_space_nd", "mirror_pad", "pad", "space_to_batch_nd"]


@op
def pad(x: TensorLike, paddings: Sequence[Sequence[int]], constant_value: Any = 0) -> Tensor:
    """Surround `x` with `constant_value`. `paddings` has a (before, after) pair for each axis."""
    if is_traced_number(constant_value):
        x = as_tensor(x)
        inside = pad(run("Fill", {}, shape=x.shape, value=True, dtype="bool"), paddings)
        return where(inside, pad(x, paddings), tensor(constant_value, x.dtype))
    return run("PadV2", [x], paddings=paddings, constant_value=constant_value)


@op
def mirror_pad(x: TensorLike, paddings: Sequence[Sequence[int]], mode: str = "reflect") -> Tensor:
    """Surround `x` with its mirror image. `paddings` has a (before, after) pair for each axis.

    "reflect" pads [1, 2, 3] as [3, 2, 1, 2, 3, 2, 1]; "symmetric" repeats the edges too.
    """
    return run("MirrorPad", [x], paddings=paddings, mode=mode)


@op
def space_to_batch_nd(
    x: TensorLike, block_shape: Sequence[int], paddings: Sequence[Sequence[int]]
) -> Tensor:
    """Pad the axes after the first, cut them into blocks, and batch each position in a block."""
    return run("SpaceToBatchND", [x], block_shape=block_shape, paddings=paddings)


@op
def batch_to_space_nd(
    x: TensorLike, block_shape: Sequence[int], crops: Sequence[Sequence[int]]
) -> Tensor:
    """Undo `space_to_batch_nd`: interleave parts of the batch as blocks, then cut `crops` off."""
    return run("BatchToSpaceND", [x], block_shape=block_shape, crops=crops)
