"""Gradients of the normalisations."""

from __future__ import annotations

from typing import Any

from ..engine import Tensor, register_gradient, run_kernel
from .base import Gradients


@register_gradient("LRN", inputs_to_save=("x",), outputs_to_save=("y",))
def lrn_grad(dy: Tensor, x: Tensor, y: Tensor, **attrs: Any) -> Gradients:
    return {"x": lambda: run_kernel("LRNGrad", {"x": x, "y": y, "dy": dy}, attrs)}
