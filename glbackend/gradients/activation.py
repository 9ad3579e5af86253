"""Gradients of activation functions. At 0, each has the slope of its negative side."""

from __future__ import annotations

from .. import ops
from ..engine import Tensor
from ..ops.base import run
from .base import Gradients, register_gradient
from .functions import from_input, from_output

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _elu_slope(x: Tensor) -> Tensor:
    """From x, because y + 1 cancels where x is very negative."""
    return ops.exp(ops.minimum(x, 0))


def _selu_grad(dy: Tensor, x: Tensor) -> Tensor:
    return dy * ops.where(x > 0, _SELU_SCALE, _SELU_SCALE * _SELU_ALPHA) * _elu_slope(x)


from_output("Relu", lambda dy, y: ops.where(y > 0, dy, 0))
from_input("Relu6", lambda dy, x: ops.where((x > 0) & (x <= 6), dy, 0))
from_input("Elu", lambda dy, x: dy * _elu_slope(x))
from_input("Selu", _selu_grad)
from_input("Sigmoid", lambda dy, x: dy * run("SigmoidSlope", [x]))
from_input("Softplus", lambda dy, x: dy * ops.sigmoid(x))


@register_gradient("SigmoidSlope", inputs_to_save=("x",), outputs_to_save=("y",))
def sigmoid_slope_grad(dy: Tensor, x: Tensor, y: Tensor) -> Gradients:
    return {"x": lambda: dy * y * ops.tanh(-0.5 * x)}


@register_gradient("LeakyRelu", inputs_to_save=("x",))
def leaky_relu_grad(dy: Tensor, x: Tensor, alpha: float) -> Gradients:
    return {"x": lambda: dy * ops.step(x, alpha)}


@register_gradient("Prelu", inputs_to_save=("x", "alpha"))
def prelu_grad(dy: Tensor, x: Tensor, alpha: Tensor) -> Gradients:
    return {"x": lambda: dy * ops.where(x > 0, 1, alpha), "alpha": lambda: dy * ops.minimum(x, 0)}


@register_gradient("EluGrad", inputs_to_save=("dy", "y"))
def elu_grad_grad(dy: Tensor, input_dy: Tensor, y: Tensor) -> Gradients:
    return {"dy": lambda: run("EluGrad", [dy, y]), "y": lambda: ops.where(y > 0, 0, dy * input_dy)}
