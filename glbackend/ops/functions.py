"""Mathematical functions of each element. Angles are in radians."""

from __future__ import annotations

import math

from ..common.dtypes import COMPLEX64
from ..engine import Tensor, TensorLike, as_tensor
from .base import op, operands, run

__all__ = [
    "abs",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "ceil",
    "cos",
    "cosh",
    "erf",
    "exp",
    "expm1",
    "floor",
    "log",
    "log1p",
    "reciprocal",
    "round",
    "rsqrt",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]


@op
def abs(x: TensorLike) -> Tensor:
    """|x|. For complex64 it is the float32 magnitude."""
    x = as_tensor(x)
    return run("ComplexAbs" if x.dtype is COMPLEX64 else "Abs", [x])


@op
def sign(x: TensorLike) -> Tensor:
    """-1, 0 or 1 by the sign of x. NaN stays NaN."""
    return run("Sign", [x], nan_value=math.nan)


@op
def floor(x: TensorLike) -> Tensor:
    """The largest whole number not above x, in the same dtype."""
    return run("Floor", [x])


@op
def ceil(x: TensorLike) -> Tensor:
    """The smallest whole number not below x, in the same dtype."""
    return run("Ceil", [x])


@op
def round(x: TensorLike) -> Tensor:
    """The nearest whole number, in the same dtype. Halves go to the even one."""
    return run("Round", [x])


@op
def reciprocal(x: TensorLike) -> Tensor:
    """1 / x."""
    return run("Reciprocal", [x])


@op
def sqrt(x: TensorLike) -> Tensor:
    """The square root; NaN below 0."""
    return run("Sqrt", [x])


@op
def rsqrt(x: TensorLike) -> Tensor:
    """1 / sqrt(x)."""
    return run("Rsqrt", [x])


@op
def exp(x: TensorLike) -> Tensor:
    """e ** x."""
    return run("Exp", [x])


@op
def expm1(x: TensorLike) -> Tensor:
    """exp(x) - 1, accurate near 0."""
    return run("Expm1", [x])


@op
def log(x: TensorLike) -> Tensor:
    """The natural logarithm; -inf at 0 and NaN below."""
    return run("Log", [x])


@op
def log1p(x: TensorLike) -> Tensor:
    """log(1 + x), accurate near 0."""
    return run("Log1p", [x])


@op
def erf(x: TensorLike) -> Tensor:
    """The error function."""
    return run("Erf", [x])


@op
def sin(x: TensorLike) -> Tensor:
    """The sine of x radians."""
    return run("Sin", [x])


@op
def cos(x: TensorLike) -> Tensor:
    """The cosine of x radians."""
    return run("Cos", [x])


@op
def tan(x: TensorLike) -> Tensor:
    """The tangent of x radians."""
    return run("Tan", [x])


@op
def asin(x: TensorLike) -> Tensor:
    """The inverse sine, from -pi/2 to pi/2; NaN beyond -1 and 1."""
    return run("Asin", [x])


@op
def acos(x: TensorLike) -> Tensor:
    """The inverse cosine, from 0 to pi; NaN beyond -1 and 1."""
    return run("Acos", [x])


@op
def atan(x: TensorLike) -> Tensor:
    """The inverse tangent, from -pi/2 to pi/2."""
    return run("Atan", [x])


@op
def atan2(a: TensorLike, b: TensorLike) -> Tensor:
    """The angle of the point with y = a and x = b, from -pi to pi."""
    return run("Atan2", operands(a, b))


@op
def sinh(x: TensorLike) -> Tensor:
    """The hyperbolic sine."""
    return run("Sinh", [x])


@op
def cosh(x: TensorLike) -> Tensor:
    """The hyperbolic cosine."""
    return run("Cosh", [x])


@op
def tanh(x: TensorLike) -> Tensor:
    """The hyperbolic tangent."""
    return run("Tanh", [x])


@op
def asinh(x: TensorLike) -> Tensor:
    """The inverse hyperbolic sine."""
    return run("Asinh", [x])


@op
def acosh(x: TensorLike) -> Tensor:
    """The inverse hyperbolic cosine; NaN below 1."""
    return run("Acosh", [x])


@op
def atanh(x: TensorLike) -> Tensor:
    """The inverse hyperbolic tangent; NaN beyond -1 and 1."""
    return run("Atanh", [x])
