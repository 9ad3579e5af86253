"""Activation functions."""

from __future__ import annotations

from ..common.dtypes import FLOAT32, INT32, INT32_MAX, INT32_MIN
from ..common.shapes import as_float
from ..engine import Backend, Tensor, forms, register_kernel
from .primitives.elementwise import TexelFunction, elementwise, register_elementwise

_PRELU = TexelFunction("opPrelu", "elementwise/activation.glsl")
_STEP = TexelFunction("opStep", "elementwise/activation.glsl")

for _name in ("Relu", "Relu6"):
    register_elementwise(_name, "activation", least=INT32)
for _name in ("Elu", "Selu", "Sigmoid", "SigmoidSlope", "Softplus"):
    register_elementwise(_name, "activation")
register_elementwise("Prelu", "activation", ("x", "alpha"))
register_elementwise("EluGrad", "activation", ("dy", "y"))


@register_kernel("LeakyRelu", form=forms.Elementwise())
def leaky_relu(backend: Backend, x: Tensor, *, alpha: float = 0.2) -> Tensor:
    return elementwise(backend, _PRELU, [x, as_float(alpha, "alpha")])


@register_kernel("Step", form=forms.Elementwise())
def step(backend: Backend, x: Tensor, *, alpha: float = 0.0) -> Tensor:
    alpha = as_float(alpha, "alpha")
    # int32 stays int32, as in TF.js, unless that would change alpha.
    is_whole = x.dtype is INT32 and alpha.is_integer() and INT32_MIN <= alpha <= INT32_MAX
    return elementwise(backend, _STEP, [x, alpha], INT32 if is_whole else FLOAT32)
