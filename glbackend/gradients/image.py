"""Gradients of the image kernels."""

from __future__ import annotations

from typing import Any

from ..common.shapes import Shape
from ..engine import Tensor, run_kernel
from .base import Gradients, register_gradient


def _register_resize(forward: str) -> None:
    """A resize is linear, so it and its gradient kernel are each other's gradients."""
    backward = f"{forward}Grad"

    @register_gradient(forward, inputs_to_save=("images",))
    def resize_grad(dy: Tensor, images: Tensor, **attrs: Any) -> Gradients:
        return {"images": lambda: run_kernel(backward, {"dy": dy, "images": images}, attrs)}

    @register_gradient(backward, shapes_to_save=("dy",))
    def resize_grad_grad(ddx: Tensor, dy_shape: Shape, **attrs: Any) -> Gradients:
        resized = {**attrs, "size": dy_shape[1:3]}
        return {"dy": lambda: run_kernel(forward, [ddx], resized), "images": lambda: None}


_register_resize("ResizeNearestNeighbor")
_register_resize("ResizeBilinear")
_register_resize("ResizeBicubic")
_register_resize("ResizeArea")
