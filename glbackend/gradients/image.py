"""Gradients of the image kernels."""

from __future__ import annotations

from typing import Any

from ..engine import Tensor, register_gradient, run_kernel
from .base import Gradients


@register_gradient("ResizeNearestNeighbor", inputs_to_save=("images",))
def resize_nearest_neighbor_grad(dy: Tensor, images: Tensor, **attrs: Any) -> Gradients:
    inputs = {"dy": dy, "images": images}
    return {"images": lambda: run_kernel("ResizeNearestNeighborGrad", inputs, attrs)}
