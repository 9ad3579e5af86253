"""Mathematical functions of each element."""

from __future__ import annotations

from ..common.dtypes import INT32
from ..common.shapes import as_float
from ..engine import Backend, Tensor, forms, register_kernel
from .primitives.elementwise import TexelFunction, elementwise, register_elementwise

_SIGN = TexelFunction("opSign", "elementwise/rounding.glsl")

for _shader, _names in {
    "arithmetic": ("Reciprocal", "Sqrt", "Rsqrt"),
    "exponential": ("Exp", "Expm1", "Log", "Log1p", "Erf"),
    "hyperbolic": ("Sinh", "Cosh", "Tanh", "TanhSlope", "Asinh", "Acosh", "Atanh"),
    "power": ("Log2", "Log10"),
    "trigonometric": ("Sin", "Cos", "Tan", "Asin", "Acos", "Atan"),
}.items():
    for _name in _names:
        register_elementwise(_name, _shader)

register_elementwise("Atan2", "trigonometric", ("a", "b"))
register_elementwise("Hypot", "complex", ("a", "b"))
register_elementwise("RoundMantissa", "rounding", ("x", "bits"))
register_elementwise("Abs", "arithmetic", least=INT32)
for _name in ("Floor", "Ceil", "Round"):
    register_elementwise(_name, "rounding", least=INT32)


@register_kernel("Sign", form=forms.Elementwise())
def sign(backend: Backend, x: Tensor, *, nan_value: float = 0.0) -> Tensor:
    """`nan_value` is the sign of NaN. The default is TF.js's; the `sign` op asks for NumPy's."""
    if x.dtype.is_integer:
        return elementwise(backend, _SIGN, [x], INT32)
    return elementwise(backend, _SIGN, [x, as_float(nan_value, "nan_value")])
