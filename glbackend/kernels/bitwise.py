"""Kernels that work on the bits of each element. BitwiseAnd is with the logic kernels."""

from __future__ import annotations

from ..common.dtypes import BOOL, FLOAT32, INT32, NUMBER
from ..engine import Backend, Tensor, forms, register_kernel
from .primitives.elementwise import TexelFunction, elementwise, register_elementwise

_BITCAST = TexelFunction("opBitcast", "elementwise/bitwise.glsl")

for _name in ("BitwiseOr", "BitwiseXor"):
    register_elementwise(_name, "bitwise", ("a", "b"), least=BOOL, dtypes=(INT32, BOOL))
for _name in ("LeftShift", "RightShift"):
    register_elementwise(_name, "bitwise", ("a", "b"), least=INT32, dtypes=(INT32, BOOL))
register_elementwise("Invert", "bitwise", least=INT32, dtypes=(INT32,))
register_elementwise("OrderKey", "bitwise", returns=INT32, dtypes=(FLOAT32,))


@register_kernel("Bitcast", dtypes=NUMBER, form=forms.Elementwise())
def bitcast(backend: Backend, x: Tensor) -> Tensor:
    """The int32 that has a float32's bits, or the reverse."""
    other = INT32 if x.dtype is FLOAT32 else FLOAT32
    return elementwise(backend, _BITCAST, [x], other, operand_dtypes=x.dtype)
