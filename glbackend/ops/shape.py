"""Ops that change a tensor's shape or the order of its elements."""

from __future__ import annotations

from collections.abc import Sequence

from ..engine import Tensor, TensorLike, as_tensor
from .base import op, run

__all__ = ["broadcast_to", "identity", "reshape", "transpose"]


@op
def identity(x: TensorLike) -> Tensor:
    """A new tensor with the same values. Nothing is copied."""
    return run("Identity", [x])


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
