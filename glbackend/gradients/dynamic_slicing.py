"""Gradients of the dynamic slices: reading a block and writing it differentiate into each other."""

from __future__ import annotations

import numpy as np

from .. import ops
from ..common.shapes import Shape, Span
from ..engine import Tensor
from .base import Gradients, register_gradient
from .picks import Cut, Picks


@register_gradient("DynamicSlice", inputs_to_save=("starts",), shapes_to_save=("x",))
def dynamic_slice_grad(dy: Tensor, starts: Tensor, x_shape: Shape) -> Gradients:
    at_origin = Cut(x_shape, [Span(0, size) for size in dy.shape])

    def positions() -> Tensor:
        wrapped = ops.where(starts < 0, starts + x_shape, starts)
        first = ops.minimum(ops.maximum(wrapped, 0), np.subtract(x_shape, dy.shape))
        return ops.sum(first[at_origin.axes] * at_origin.strides) + at_origin.positions()

    def alone() -> Tensor:
        return ops.dynamic_update_slice(ops.zeros(x_shape, dy.dtype), dy, starts)

    return {"x": lambda: Picks(dy, at_origin.group, positions, alone) if dy.size else None}


@register_gradient("DynamicUpdateSlice", inputs_to_save=("starts",), shapes_to_save=("update",))
def dynamic_update_slice_grad(dy: Tensor, starts: Tensor, update_shape: Shape) -> Gradients:
    return {
        "x": lambda: ops.dynamic_update_slice(dy, ops.zeros(update_shape, dy.dtype), starts),
        "update": lambda: ops.dynamic_slice(dy, starts, update_shape),
    }
