"""Gradients of the kernels that take only a shape and a dtype from their input."""

from __future__ import annotations

from ..engine import Tensor
from .base import Gradients, register_gradient


@register_gradient("ZerosLike")
@register_gradient("OnesLike")
def constant_like_grad(dy: Tensor) -> Gradients:
    return {"x": lambda: None}
