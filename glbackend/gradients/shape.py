"""Gradients of the kernels that move elements about."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ops
from ..engine import Tensor, register_gradient
from ..shapes import Shape
from .base import Gradients


@register_gradient("Identity")
@register_gradient("BroadcastTo")
def identity_grad(dy: Tensor) -> Gradients:
    return {"x": lambda: dy}


@register_gradient("Reshape", shapes_to_save=("x",))
def reshape_grad(dy: Tensor, x_shape: Shape) -> Gradients:
    return {"x": lambda: ops.reshape(dy, x_shape)}


@register_gradient("Transpose")
def transpose_grad(dy: Tensor, perm: Sequence[int]) -> Gradients:
    return {"x": lambda: ops.transpose(dy, sorted(range(dy.ndim), key=lambda i: perm[i] % dy.ndim))}
