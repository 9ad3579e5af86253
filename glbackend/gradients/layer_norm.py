"""The gradient of layer and RMS normalisation."""

from __future__ import annotations

from functools import cache

from .. import ops
from ..engine import Tensor
from ..ops.normalization import centered_moments
from .base import Gradients, register_gradient


@register_gradient("LayerNorm", inputs_to_save=("x", "scale"))
def layer_norm_grad(
    dy: Tensor, x: Tensor, scale: Tensor | None, epsilon: float, centered: bool
) -> Gradients:
    def row_mean(values: Tensor) -> Tensor:
        return ops.mean(values, -1, keep_dims=True)

    @cache
    def normalized_and_factor() -> tuple[Tensor, Tensor]:
        if centered:
            deviations, _, variance = centered_moments(x, [-1])
        else:
            deviations, variance = x, row_mean(ops.square(x))
        factor = ops.rsqrt(variance + epsilon)
        return deviations * factor, factor

    def for_x() -> Tensor:
        normalized, factor = normalized_and_factor()
        scaled = dy if scale is None else dy * scale
        # Normalising undoes any stretch or shift of a row, so those directions are taken out.
        rest = scaled - normalized * row_mean(scaled * normalized)
        return (rest - row_mean(scaled) if centered else rest) * factor

    return {"x": for_x, "scale": lambda: dy * normalized_and_factor()[0], "offset": lambda: dy}
