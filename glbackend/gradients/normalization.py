"""Gradients of the normalisations."""

from __future__ import annotations

from functools import cache

from .. import ops
from ..common.shapes import broadcast_shapes
from ..engine import Tensor
from .base import Gradients, register_gradient


@register_gradient("Softmax", outputs_to_save=("y",))
def softmax_grad(dy: Tensor, y: Tensor, dim: int) -> Gradients:
    return {"logits": lambda: (dy - ops.sum(dy * y, dim, keep_dims=True)) * y}


@register_gradient("FusedBatchNorm", inputs_to_save=("x", "mean", "variance", "scale"))
def fused_batch_norm_grad(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    variance_epsilon: float,
) -> Gradients:
    inverse = ops.rsqrt(variance + variance_epsilon)
    factor = inverse if scale is None else inverse * scale

    # Summed before they are scaled, so that the parameters share one full-size product.
    @cache
    def total(centred: bool) -> Tensor:
        shape = broadcast_shapes(factor.shape, mean.shape, (1,) * dy.ndim)
        axes = [axis for axis, size in enumerate(shape) if size == 1]
        return ops.sum(dy * (x - mean) if centred else dy, axes, keep_dims=True)

    return {
        "x": lambda: dy * factor,
        "mean": lambda: total(centred=False) * -factor,
        "variance": lambda: total(centred=True) * (-0.5 * factor * inverse * inverse),
        "offset": lambda: dy,
        "scale": lambda: total(centred=True) * inverse,
    }
