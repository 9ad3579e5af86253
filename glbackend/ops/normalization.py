"""Normalisation."""

from __future__ import annotations

from ..engine import Tensor, TensorLike
from ..engine.autodiff import stop_gradient
from ..shapes import as_axis
from .base import as_float_tensor, op, run

__all__ = ["batch_norm", "local_response_normalization", "log_softmax", "softmax"]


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


@op
def softmax(logits: TensorLike, dim: int = -1) -> Tensor:
    """exp(logits) / sum(exp(logits)) along the axis `dim`, without overflow."""
    return run("Softmax", [as_float_tensor(logits)], dim=dim)


@op
def log_softmax(logits: TensorLike, axis: int = -1) -> Tensor:
    """log(softmax(logits)), which stays finite where the softmax itself rounds to 0."""
    logits = as_float_tensor(logits)
    axis = as_axis(axis, logits.ndim)
    shifted = logits - stop_gradient(logits).max(axis, keep_dims=True)
    return shifted - run("Log", [run("Exp", [shifted]).sum(axis, keep_dims=True)])


@op
def batch_norm(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike | None = None,
    scale: TensorLike | None = None,
    variance_epsilon: float = 0.001,
) -> Tensor:
    """(x - mean) / sqrt(variance + variance_epsilon) * scale + offset.

    The parameters broadcast to `x`; usually each is a vector over its last axis.
    """
    given = (x, mean, variance, offset, scale)
    inputs = [None if value is None else as_float_tensor(value) for value in given]
    return run("FusedBatchNorm", inputs, variance_epsilon=variance_epsilon)
