"""Gradients of the elementwise kernels. The tape sums them over broadcast axes."""

from __future__ import annotations

from .. import ops
from ..engine import Tensor, register_gradient
from .base import Gradients


@register_gradient("Add")
def add_grad(dy: Tensor) -> Gradients:
    return {"a": lambda: dy, "b": lambda: dy}


@register_gradient("Sub")
def sub_grad(dy: Tensor) -> Gradients:
    return {"a": lambda: dy, "b": lambda: -dy}


@register_gradient("Multiply", inputs_to_save=("a", "b"))
def multiply_grad(dy: Tensor, a: Tensor, b: Tensor) -> Gradients:
    return {"a": lambda: dy * b, "b": lambda: dy * a}


@register_gradient("RealDiv", inputs_to_save=("b",), outputs_to_save=("y",))
def real_div_grad(dy: Tensor, b: Tensor, y: Tensor) -> Gradients:
    return {"a": lambda: dy / b, "b": lambda: -dy * y / b}


@register_gradient("SquaredDifference", inputs_to_save=("a", "b"))
def squared_difference_grad(dy: Tensor, a: Tensor, b: Tensor) -> Gradients:
    return {"a": lambda: 2 * (a - b) * dy, "b": lambda: 2 * (b - a) * dy}


@register_gradient("Neg")
def neg_grad(dy: Tensor) -> Gradients:
    return {"x": lambda: -dy}


@register_gradient("Square", inputs_to_save=("x",))
def square_grad(dy: Tensor, x: Tensor) -> Gradients:
    return {"x": lambda: 2 * x * dy}


@register_gradient("Exp", outputs_to_save=("y",))
def exp_grad(dy: Tensor, y: Tensor) -> Gradients:
    return {"x": lambda: dy * y}


@register_gradient("Expm1", inputs_to_save=("x",))
def expm1_grad(dy: Tensor, x: Tensor) -> Gradients:
    return {"x": lambda: dy * ops.exp(x)}


@register_gradient("Cast")
def cast_grad(dy: Tensor) -> Gradients:
    return {"x": lambda: dy}
