"""Activation functions."""

from __future__ import annotations

from ..dtypes import INT32
from ..engine import Backend, Tensor, register_kernel
from ..shapes import as_float
from .primitives.elementwise import Function, elementwise, register_elementwise

_PRELU = Function("opPrelu", "elementwise/activation.glsl")
_STEP = Function("opStep", "elementwise/activation.glsl")

for _name in ("Relu", "Relu6"):
    register_elementwise(_name, "activation", least=INT32)
for _name in ("Elu", "Selu", "Sigmoid", "SigmoidSlope", "Softplus"):
    register_elementwise(_name, "activation")
register_elementwise("Prelu", "activation", ("x", "alpha"))
register_elementwise("EluGrad", "activation", ("dy", "y"))


@register_kernel("LeakyRelu")
def leaky_relu(backend: Backend, x: Tensor, *, alpha: float = 0.2) -> Tensor:
    return elementwise(backend, _PRELU, [x, as_float(alpha, "alpha")])


@register_kernel("Step")
def step(backend: Backend, x: Tensor, *, alpha: float = 0.0) -> Tensor:
    return elementwise(backend, _STEP, [x, as_float(alpha, "alpha")])
