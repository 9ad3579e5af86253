"""Gradients of arithmetic and selection. The tape sums them over broadcast axes."""

from __future__ import annotations

from .. import ops
from ..common.shapes import Shape
from ..engine import Tensor
from .base import Gradients, register_gradient
from .complex import conjugate


@register_gradient("Add")
def add_grad(dy: Tensor) -> Gradients:
    return {"a": lambda: dy, "b": lambda: dy}


@register_gradient("AddN", shapes_to_save=("tensors",))
def add_n_grad(dy: Tensor, tensors_shape: list[Shape]) -> Gradients:
    return {"tensors": [lambda: dy] * len(tensors_shape)}


@register_gradient("Sub")
def sub_grad(dy: Tensor) -> Gradients:
    return {"a": lambda: dy, "b": lambda: -dy}


@register_gradient("Multiply", inputs_to_save=("a", "b"))
def multiply_grad(dy: Tensor, a: Tensor, b: Tensor) -> Gradients:
    return {"a": lambda: dy * conjugate(b), "b": lambda: dy * conjugate(a)}


@register_gradient("RealDiv", inputs_to_save=("b",), outputs_to_save=("y",))
def real_div_grad(dy: Tensor, b: Tensor, y: Tensor) -> Gradients:
    return {"a": lambda: dy / conjugate(b), "b": lambda: -dy * conjugate(y / b)}


@register_gradient("FloorDiv")
def floor_div_grad(dy: Tensor) -> Gradients:
    return {"a": lambda: None, "b": lambda: None}


@register_gradient("Mod", inputs_to_save=("a", "b"))
def mod_grad(dy: Tensor, a: Tensor, b: Tensor) -> Gradients:
    return {"a": lambda: dy, "b": lambda: -dy * (a // b)}


@register_gradient("Pow", inputs_to_save=("a", "b"), outputs_to_save=("y",))
def pow_grad(dy: Tensor, a: Tensor, b: Tensor, y: Tensor) -> Gradients:
    def for_base() -> Tensor:
        # At 0 ** 0 the formula would multiply 0 by infinity.
        base = ops.where((a == 0) & (b == 0), 1, a)
        return dy * (b * base ** (b - 1.0))

    def for_exponent() -> Tensor:
        positive = a > 0
        return dy * (ops.where(positive, y, 0) * ops.log(ops.where(positive, a, 1)))

    return {"a": for_base, "b": for_exponent}


@register_gradient("SquaredDifference", inputs_to_save=("a", "b"))
def squared_difference_grad(dy: Tensor, a: Tensor, b: Tensor) -> Gradients:
    return {"a": lambda: 2 * (a - b) * dy, "b": lambda: 2 * (b - a) * dy}


@register_gradient("Neg")
def neg_grad(dy: Tensor) -> Gradients:
    return {"x": lambda: -dy}


@register_gradient("Square", inputs_to_save=("x",))
def square_grad(dy: Tensor, x: Tensor) -> Gradients:
    return {"x": lambda: 2 * conjugate(x) * dy}


def _route(dy: Tensor, condition: Tensor, if_true: str, if_false: str) -> Gradients:
    return {
        if_true: lambda: ops.where(condition, dy, 0),
        if_false: lambda: ops.where(condition, 0, dy),
    }


@register_gradient("Select", inputs_to_save=("condition",))
def select_grad(dy: Tensor, condition: Tensor) -> Gradients:
    return _route(dy, condition, "t", "e")


@register_gradient("Maximum", inputs_to_save=("a", "b"))
def maximum_grad(dy: Tensor, a: Tensor, b: Tensor) -> Gradients:
    return _route(dy, b > a, "b", "a")


@register_gradient("Minimum", inputs_to_save=("a", "b"))
def minimum_grad(dy: Tensor, a: Tensor, b: Tensor) -> Gradients:
    return _route(dy, b < a, "b", "a")


@register_gradient("ClipByValue", inputs_to_save=("x",), outputs_to_save=("y",))
def clip_by_value_grad(dy: Tensor, x: Tensor, y: Tensor) -> Gradients:
    return {"x": lambda: ops.where(x == y, dy, 0)}
