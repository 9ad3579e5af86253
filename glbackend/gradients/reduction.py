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


@register_gradient("Min", inputs_to_save=("x",), outputs_to_save=("y",))
def min_grad(dy: Tensor, x: Tensor, y: Tensor, axis: Axes) -> Gradients:
    is_chosen = x == _with_kept_dims(y, x.shape, axis)
    return {"x": lambda: ops.where(is_chosen, _with_kept_dims(dy, x.shape, axis), 0.0)}


@register_gradient("Max", inputs_to_save=("x",), outputs_to_save=("y",))
def max_grad(dy: Tensor, x: Tensor, y: Tensor, reduction_indices: Axes) -> Gradients:
    return min_grad(dy, x, y, reduction_indices)


@register_gradient("Prod", inputs_to_save=("x",))
def prod_grad(dy: Tensor, x: Tensor, axis: Axes) -> Gradients:
    """Multiplies what is before and after each element: dividing by it would fail at 0."""

    def through(partial: Tensor, axes: tuple[int, ...]) -> Tensor:
        if not axes:
            return _with_kept_dims(dy, x.shape, axis)
        before = ops.cumprod(partial, axes[0], exclusive=True)
        after = ops.cumprod(partial, axes[0], exclusive=True, reverse=True)
        rest = ops.prod(partial, axes[0], keep_dims=True) if axes[1:] else partial
        return before * after * through(rest, axes[1:])

    return {"x": lambda: through(x, as_axes(axis, x.ndim))}


@register_gradient("Cumsum")
def cumsum_grad(dy: Tensor, axis: int, exclusive: bool, reverse: bool) -> Gradients:
    return {"x": lambda: ops.cumsum(dy, axis, exclusive, not reverse)}


@register_gradient("Cumprod", inputs_to_save=("x",))
def cumprod_grad(dy: Tensor, x: Tensor, axis: int, exclusive: bool, reverse: bool) -> Gradients:
    """Divides each element back out of the products that hold it, with the zeros set apart."""

    def later_terms(factors: Tensor) -> Tensor:
        products = ops.cumprod(factors, axis, exclusive, reverse)
        return ops.cumsum(dy * products, axis, exclusive, not reverse)

    is_zero = x == 0
    is_first_zero = is_zero & (ops.cumsum(is_zero, axis, reverse=reverse) == 1)
    at_first_zero = later_terms(ops.where(is_first_zero, 1.0, x))
    elsewhere = later_terms(x) / ops.where(is_zero, 1.0, x)  # 0 after the first zero
    return {"x": lambda: ops.where(is_first_zero, at_first_zero, elsewhere)}
