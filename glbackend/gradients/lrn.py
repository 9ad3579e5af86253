"""Gradients of local response normalisation, to any order."""

from __future__ import annotations

from typing import Any

from .. import ops
from ..engine import Tensor
from ..engine.autodiff import vjp
from ..ops.base import run
from .base import Gradients, register_gradient


@register_gradient("LRN", inputs_to_save=("x",), outputs_to_save=("y",))
def lrn_grad(dy: Tensor, x: Tensor, y: Tensor, **attrs: Any) -> Gradients:
    return {"x": lambda: run("LRNGrad", [x, y, dy], **attrs)}


@register_gradient("LRNGrad", inputs_to_save=("x", "y", "dy"))
def lrn_grad_grad(
    ddx: Tensor,
    x: Tensor,
    y: Tensor,
    input_dy: Tensor,
    *,
    depth_radius: int,
    bias: float,
    alpha: float,
    beta: float,
) -> Gradients:
    def window_sum(values: Tensor) -> Tensor:
        return run("LRNWindowSum", [values], depth_radius=depth_radius)

    def formula(x: Tensor, y: Tensor, dy: Tensor) -> Tensor:
        """What the kernel computes, in ops that have gradients."""
        norm = window_sum(ops.square(x)) * alpha + bias
        return dy * norm ** -float(beta) - x * window_sum(dy * y / norm) * (2 * alpha * beta)

    for_x, for_y, for_dy = vjp(formula, x, y, input_dy)[1](ddx)
    return {"x": lambda: for_x, "y": lambda: for_y, "dy": lambda: for_dy}


@register_gradient("LRNWindowSum")
def lrn_window_sum_grad(dy: Tensor, depth_radius: int) -> Gradients:
    """Windows are symmetric, so the sum is its own gradient."""
    return {"x": lambda: run("LRNWindowSum", [dy], depth_radius=depth_radius)}
