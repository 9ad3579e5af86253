"""Normalisation."""

from __future__ import annotations

from ..engine import Tensor, TensorLike
from .base import as_float_tensor, op, run

__all__ = ["local_response_normalization"]


@op
def local_response_normalization(
    x: TensorLike, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Tensor:
    """x / (bias + alpha * s) ** beta, with s the sum of squares over nearby channels.

    Channels are the last axis, and those within `depth_radius` are near.
    """
    return run(
        "LRN", [as_float_tensor(x)], depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta
    )
