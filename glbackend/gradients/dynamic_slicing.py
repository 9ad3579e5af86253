"""Gradients of the dynamic slices: reading a block and writing it differentiate into each other."""

from __future__ import annotations

from .. import ops
from ..engine import Tensor, register_gradient
from ..shapes import Shape
from .base import Gradients


@register_gradient("DynamicSlice", inputs_to_save=("starts",), shapes_to_save=("x",))
def dynamic_slice_grad(dy: Tensor, starts: Tensor, x_shape: Shape) -> Gradients:
    return {"x": lambda: ops.dynamic_update_slice(ops.zeros(x_shape, dy.dtype), dy, starts)}


@register_gradient("DynamicUpdateSlice", inputs_to_save=("starts",), shapes_to_save=("update",))
def dynamic_update_slice_grad(dy: Tensor, starts: Tensor, update_shape: Shape) -> Gradients:
    return {
        "x": lambda: ops.dynamic_update_slice(dy, ops.zeros(update_shape, dy.dtype), starts),
        "update": lambda: ops.dynamic_slice(dy, starts, update_shape),
    }
