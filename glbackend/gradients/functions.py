"""Gradients of mathematical functions, in forms that neither cancel nor overflow early."""

from __future__ import annotations

import math
from collections.abc import Callable

from .. import ops
from ..engine import Tensor
from ..ops.base import run
from .base import Gradients, register_gradient

Rule = Callable[[Tensor, Tensor], Tensor]


def from_input(kernel: str, rule: Rule) -> None:
    """Register `rule(dy, x)` as the gradient of a kernel whose one input is x."""
    register_gradient(kernel, inputs_to_save=("x",))(lambda dy, x: {"x": lambda: rule(dy, x)})


def from_output(kernel: str, rule: Rule) -> None:
    """Like `from_input`, for `rule(dy, y)`."""
    register_gradient(kernel, outputs_to_save=("y",))(lambda dy, y: {"x": lambda: rule(dy, y)})


def _one_minus_square(x: Tensor) -> Tensor:
    return (1 - x) * (1 + x)


for _kernel in ("Floor", "Ceil", "Round", "Sign", "Step"):
    register_gradient(_kernel)(lambda dy: {"x": lambda: None})

from_input("Abs", lambda dy, x: ops.where(x > 0, dy, -dy))
from_output("Reciprocal", lambda dy, y: -dy * y * y)
from_output("Sqrt", lambda dy, y: dy / (2 * y))
from_output("Rsqrt", lambda dy, y: -0.5 * dy * y * y * y)

from_output("Exp", lambda dy, y: dy * y)
from_input("Expm1", lambda dy, x: dy * ops.exp(x))
from_input("Log", lambda dy, x: dy / x)
from_input("Log1p", lambda dy, x: dy / (1 + x))
from_input("Log2", lambda dy, x: dy / (x * math.log(2)))
from_input("Log10", lambda dy, x: dy / (x * math.log(10)))
from_input("Erf", lambda dy, x: dy * (2 / math.sqrt(math.pi)) * ops.exp(-ops.square(x)))

from_input("Sin", lambda dy, x: dy * ops.cos(x))
from_input("Cos", lambda dy, x: -dy * ops.sin(x))
from_output("Tan", lambda dy, y: dy * (1 + ops.square(y)))
from_input("Asin", lambda dy, x: dy * ops.rsqrt(_one_minus_square(x)))
from_input("Acos", lambda dy, x: -dy * ops.rsqrt(_one_minus_square(x)))
from_input("Atan", lambda dy, x: dy / (1 + ops.square(x)))

from_input("Sinh", lambda dy, x: dy * ops.cosh(x))
from_input("Cosh", lambda dy, x: dy * ops.sinh(x))
# 1 - y * y has no digits left from |x| = 9 on, so the slope has a kernel of its own.
from_input("Tanh", lambda dy, x: dy * run("TanhSlope", [x]))
from_input("Asinh", lambda dy, x: dy / run("Hypot", [x, 1.0]))
from_input("Acosh", lambda dy, x: dy * ops.rsqrt(x - 1) * ops.rsqrt(x + 1))
from_input("Atanh", lambda dy, x: dy / _one_minus_square(x))


@register_gradient("TanhSlope", inputs_to_save=("x",), outputs_to_save=("y",))
def tanh_slope_grad(dy: Tensor, x: Tensor, y: Tensor) -> Gradients:
    return {"x": lambda: -2 * dy * y * ops.tanh(x)}


@register_gradient("Hypot", inputs_to_save=("a", "b"), outputs_to_save=("y",))
def hypot_grad(dy: Tensor, a: Tensor, b: Tensor, y: Tensor) -> Gradients:
    return {"a": lambda: dy * (a / y), "b": lambda: dy * (b / y)}


@register_gradient("Atan2", inputs_to_save=("a", "b"))
def atan2_grad(dy: Tensor, a: Tensor, b: Tensor) -> Gradients:
    # a * a + b * b would leave float32's range long before the slopes do.
    radius = run("Hypot", [a, b])
    return {"a": lambda: dy * (b / radius / radius), "b": lambda: -dy * (a / radius / radius)}
