"""Gradients of the reductions."""

from __future__ import annotations

import math

from .. import ops
from ..engine import Tensor, register_gradient
from ..shapes import Axes, Shape, as_axes, reduced_shape
from .base import Gradients


def _with_kept_dims(reduced: Tensor, shape: Shape, axis: Axes) -> Tensor:
    return reduced.reshape(reduced_shape(shape, as_axes(axis, len(shape)), keep_dims=True))


@register_gradient("Sum", shapes_to_save=("x",))
def sum_grad(dy: Tensor, x_shape: Shape, axis: Axes) -> Gradients:
    return {"x": lambda: ops.broadcast_to(_with_kept_dims(dy, x_shape, axis), x_shape)}


@register_gradient("Mean", shapes_to_save=("x",))
def mean_grad(dy: Tensor, x_shape: Shape, axis: Axes) -> Gradients:
    return sum_grad(dy / (math.prod(x_shape) // max(dy.size, 1)), x_shape, axis)
