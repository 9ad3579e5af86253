"""Ops that change a tensor's shape or the order of its elements."""

from __future__ import annotations

from collections.abc import Sequence

from ..common.errors import ArgumentError
from ..common.shapes import Axes, as_axes
from ..engine import Tensor, TensorLike, as_tensor
from .base import op, run
from .gathering import as_indices

__all__ = [
    "broadcast_args",
    "broadcast_to",
    "clone",
    "depth_to_space",
    "expand_dims",
    "identity",
    "reshape",
    "squeeze",
    "tile",
    "transpose",
]


@op
def identity(x: TensorLike) -> Tensor:
    """A new tensor with the same values. Nothing is copied."""
    return run("Identity", [x])


@op
def clone(x: TensorLike) -> Tensor:
    """A copy, which shares its original's memory. Either lasts if the other is donated to `jit`."""
    return identity(x)


@op
def reshape(x: TensorLike, shape: int | Sequence[int]) -> Tensor:
    """The same elements under another shape, one size of which may be -1. Nothing is copied."""
    return run("Reshape", [x], shape=shape)


@op
def transpose(x: TensorLike, perm: Sequence[int] | None = None) -> Tensor:
    """Make axis `perm[i]` of `x` the axis `i` of the result. By default, reverse the axes."""
    x = as_tensor(x)
    return run("Transpose", [x], perm=range(x.ndim)[::-1] if perm is None else perm)


@op
def broadcast_to(x: TensorLike, shape: Sequence[int]) -> Tensor:
    """Repeat `x` along new leading axes and along its axes of size 1."""
    return run("BroadcastTo", [x], shape=shape)


@op
def broadcast_args(s0: TensorLike, s1: TensorLike) -> Tensor:
    """The shape that two shapes, given as int32 vectors, broadcast to. Runs on the host."""
    return run("BroadcastArgs", [as_indices(s0), as_indices(s1)])


@op
def expand_dims(x: TensorLike, axis: int = 0) -> Tensor:
    """Insert an axis of size 1, which is axis `axis` of the result. Nothing is copied."""
    return run("ExpandDims", [x], dim=axis)


@op
def squeeze(x: TensorLike, axis: Axes = None) -> Tensor:
    """Remove the given axes of size 1, or by default all of them. Nothing is copied."""
    x = as_tensor(x)
    axes = as_axes(axis, x.ndim)
    if axis is not None and any(x.shape[index] != 1 for index in axes):
        raise ArgumentError(f"axis {axis} of shape {x.shape} does not have size 1")
    dropped = axes or range(x.ndim)  # as in TF.js, an empty list means all
    return reshape(x, [n for index, n in enumerate(x.shape) if n != 1 or index not in dropped])


@op
def tile(x: TensorLike, reps: int | Sequence[int]) -> Tensor:
    """Repeat the whole of `x`, `reps[i]` times along axis `i`."""
    return run("Tile", [x], reps=reps)


@op
def depth_to_space(x: TensorLike, block_size: int, data_format: str = "NHWC") -> Tensor:
    """Spread each pixel's channels over a square of `block_size` by `block_size` pixels.

    Channels are taken in the order (row, column, channel). `data_format` is "NHWC" or "NCHW".
    """
    return run("DepthToSpace", [x], block_size=block_size, data_format=data_format)
