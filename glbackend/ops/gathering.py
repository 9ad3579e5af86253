"""Ops that look elements up by index."""

from __future__ import annotations

from typing import Any

from ..engine import Tensor, TensorLike, as_tensor, tensor
from .base import op, run

__all__ = ["gather", "gather_nd", "one_hot"]


def as_indices(indices: TensorLike) -> Tensor:
    """Convert to a tensor. An empty list, which has no dtype of its own, becomes int32."""
    value = as_tensor(indices)
    return value if value.size else tensor(value, "int32")


@op
def gather(x: TensorLike, indices: TensorLike, axis: int = 0, batch_dims: int = 0) -> Tensor:
    """Pick positions along `axis`, which gives way to the axes of `indices`.

    The first `batch_dims` axes of `x` and `indices` pair up. An index that is negative or out of
    range gives 0.
    """
    return run("GatherV2", [x, as_indices(indices)], axis=axis, batch_dims=batch_dims)


@op
def gather_nd(x: TensorLike, indices: TensorLike) -> Tensor:
    """Pick elements or slices. The last axis of `indices` holds coordinates on the first of `x`.

    A coordinate that is negative or out of range gives 0.
    """
    return run("GatherNd", [x, as_indices(indices)])


@op
def one_hot(
    indices: TensorLike, depth: int, on_value: float = 1, off_value: float = 0, dtype: Any = "int32"
) -> Tensor:
    """Add a last axis of size `depth`, with `on_value` at each index and `off_value` elsewhere.

    An index that is negative or out of range gives `off_value` throughout.
    """
    values = {"on_value": on_value, "off_value": off_value}
    return run("OneHot", [as_indices(indices)], depth=depth, dtype=dtype, **values)
