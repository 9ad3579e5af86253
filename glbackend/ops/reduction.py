"""Reductions. `axis` is an int, a sequence of ints, or None for all axes."""

from __future__ import annotations

from ..engine import Tensor, TensorLike
from ..shapes import Axes
from .base import op, run

__all__ = ["mean", "sum"]


@op
def sum(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The sum over `axis`. bool gives int32."""
    return run("Sum", [x], axis=axis, keep_dims=keep_dims)


@op
def mean(x: TensorLike, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    """The mean over `axis`, as float32."""
    return run("Mean", [x], axis=axis, keep_dims=keep_dims)
