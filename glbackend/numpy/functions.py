"""Powers, logarithms and trigonometry, element by element."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from .. import ops
from ..common.dtypes import COMPLEX64, FLOAT32
from ..common.errors import ArgumentError
from ..engine import Tensor, TensorLike
from ..engine.autodiff import stop_gradient
from ..ops.base import operands, run
from .arithmetic import absolute, angle
from .base import by_parts, holds_tensor, inexact, named, promoted, public, real_only
from .floats import copysign

__all__ = [
    "acos", "acosh", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "deg2rad", "degrees", "exp",
    "exp2", "expm1", "float_power", "hypot", "log", "log1p", "log2", "log10", "logaddexp",
    "logaddexp2", "pow", "power", "rad2deg", "radians", "sin", "sinc", "sinh", "sqrt", "tan",
    "tanh",
]  # fmt: skip

# A whole power up to this is multiplied out, which is more exact than exp(n log z).
_MOST_COMPLEX_FACTORS = 16
_SAFE_EXPONENT = 80.0  # exp of this is well within float32


class Unary(Protocol):
    def __call__(self, x: TensorLike, /) -> Tensor: ...


def _unary(
    name: str,
    of_real: Callable[[Tensor], Tensor],
    of_complex: Callable[[Tensor, Tensor], Tensor] | None = None,
) -> Unary:
    """`of_complex` takes the real and the imaginary part. Without it, complex64 is refused."""

    def function(x: TensorLike, /) -> Tensor:
        if (x := inexact(x)).dtype is COMPLEX64 and of_complex:
            return of_complex(ops.real(x), ops.imag(x))
        return of_real(real_only(x))

    return named(name, function)


def _times_exp(excess: Tensor, real: Tensor, imag: Tensor) -> Tensor:
    """(real + i imag) * exp(excess), through finite factors, so that a part of 0 stays 0."""
    root = ops.exp(ops.minimum(0.5 * excess, _SAFE_EXPONENT))
    return ops.complex(real * root * root, imag * root * root)


def _complex_exp(a: Tensor, b: Tensor) -> Tensor:
    is_large = a > _SAFE_EXPONENT
    length = ops.exp(ops.where(is_large, _SAFE_EXPONENT, a))
    excess = ops.where(is_large, a - _SAFE_EXPONENT, 0.0)
    return _times_exp(excess, length * ops.cos(b), length * ops.sin(b))


def _complex_log(a: Tensor, b: Tensor) -> Tensor:
    return ops.complex(ops.log(hypot(a, b)), ops.atan2(b, a))


def _complex_sqrt(a: Tensor, b: Tensor) -> Tensor:
    # The larger part of the root comes from a sum, and the smaller from it, so nothing cancels.
    larger = ops.sqrt(0.5 * hypot(a, b) + 0.5 * ops.where(a < 0, -a, a))
    smaller = ops.div_no_nan(b, 2 * larger)
    side = copysign(1.0, b)
    return ops.complex(
        ops.where(a < 0, side * smaller, larger), ops.where(a < 0, side * larger, smaller)
    )


def _hyperbolic(a: Tensor, b: Tensor, of_real: Unary, of_imag: Unary) -> Tensor:
    """Far from 0, sinh and cosh grow as exp does."""
    bounded = ops.where(ops.abs(a) > _SAFE_EXPONENT, copysign(_SAFE_EXPONENT, a), a)
    excess = ops.abs(a) - ops.abs(bounded)
    return _times_exp(excess, of_real(bounded) * ops.cos(b), of_imag(bounded) * ops.sin(b))


def _complex_sinh(a: Tensor, b: Tensor) -> Tensor:
    return _hyperbolic(a, b, ops.sinh, ops.cosh)


def _complex_cosh(a: Tensor, b: Tensor) -> Tensor:
    return _hyperbolic(a, b, ops.cosh, ops.sinh)


def _over_i(z: Tensor) -> Tensor:
    """A product with -1j would turn an infinite part into NaN."""
    return ops.complex(ops.imag(z), -ops.real(z))


def _complex_tanh(a: Tensor, b: Tensor) -> Tensor:
    bounded, unbounded = ops.tanh(a), ops.tan(b)
    return ops.complex(bounded, unbounded) / ops.complex(1.0, bounded * unbounded)


def _logarithm(name: str, base: float) -> Unary:
    def of_complex(a: Tensor, b: Tensor) -> Tensor:
        return by_parts(lambda part: part / math.log(base), _complex_log(a, b))

    return _unary(name, lambda x: run(name.capitalize(), [x]), of_complex)


def _cube_root(x: Tensor) -> Tensor:
    root = copysign(absolute(x) ** (1 / 3), x)
    # One third is not a float32, so one of Newton's steps makes up for the difference.
    correction = (x / ops.square(root) - root) / 3
    return root + stop_gradient(ops.where(ops.is_finite(correction), correction, 0.0))


def _sinc(x: Tensor) -> Tensor:
    angles = math.pi * x
    # Near 0 the quotient's slope would cancel, so the Taylor series takes over.
    is_small = ops.abs(angles) < 0.3
    far = ops.where(is_small, 1.0, angles)
    square = ops.square(ops.where(is_small, angles, 0.0))
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42))
    return ops.where(is_small, series, ops.sin(far) / far)


exp = _unary("exp", ops.exp, _complex_exp)
exp2 = _unary("exp2", lambda x: ops.pow(2.0, x))
expm1 = _unary("expm1", ops.expm1)
log = _unary("log", ops.log, _complex_log)
log2 = _logarithm("log2", 2.0)
log10 = _logarithm("log10", 10.0)
log1p = _unary("log1p", ops.log1p)
sqrt = _unary("sqrt", ops.sqrt, _complex_sqrt)
cbrt = _unary("cbrt", _cube_root)

sin = _unary("sin", ops.sin, lambda a, b: _over_i(_complex_sinh(-b, a)))
cos = _unary("cos", ops.cos, lambda a, b: _complex_cosh(-b, a))
tan = _unary("tan", ops.tan, lambda a, b: _over_i(_complex_tanh(-b, a)))
sinh = _unary("sinh", ops.sinh, _complex_sinh)
cosh = _unary("cosh", ops.cosh, _complex_cosh)
tanh = _unary("tanh", ops.tanh, _complex_tanh)
sinc = _unary("sinc", _sinc)
arcsin = asin = _unary("arcsin", ops.asin)
arccos = acos = _unary("arccos", ops.acos)
arctan = atan = _unary("arctan", ops.atan)
arcsinh = asinh = _unary("arcsinh", ops.asinh)
arccosh = acosh = _unary("arccosh", ops.acosh)
arctanh = atanh = _unary("arctanh", ops.atanh)
deg2rad = radians = _unary("deg2rad", lambda x: x * (math.pi / 180))
rad2deg = degrees = _unary("rad2deg", lambda x: x * (180 / math.pi))


@public
def arctan2(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    return ops.atan2(*promoted(x1, x2, least=FLOAT32))


@public
def hypot(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    a, b = promoted(x1, x2, least=FLOAT32)
    # The kernel's gradient at the origin is 0 / 0. JAX's is a half for each operand.
    at_origin = (a == 0) & (b == 0)
    length = run("Hypot", [ops.where(at_origin, 1.0, a), b])
    return ops.where(at_origin, 0.5 * (a + b) + 0.0, length)  # adding 0 turns -0 into 0


@public
def power(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    base, exponent = operands(x1, x2)
    if COMPLEX64 in (base.dtype, exponent.dtype):
        if isinstance(x2, (int, float)) and abs(x2) in range(1, _MOST_COMPLEX_FACTORS + 1):
            product = math.prod([base] * (int(abs(x2)) - 1), start=base)
            return product if x2 > 0 else 1 / product
        return _complex_power(*promoted(base, exponent))
    are_integers = base.dtype.is_integer and exponent.dtype.is_integer
    if are_integers and not holds_tensor(x2) and np.any(np.less(x2, 0)):
        raise ArgumentError("integers cannot be raised to negative powers; convert them to floats")
    return ops.pow(base, x2 if type(x2) is int else exponent)


def _complex_power(base: Tensor, exponent: Tensor) -> Tensor:
    is_zero = base == 0
    safe = ops.where(is_zero, 1.0, base)
    result = exp(exponent * ops.complex(ops.log(ops.abs(safe)), angle(safe)))
    at_zero = ops.where(ops.real(exponent) > 0, 0j, complex(math.nan, math.nan))
    return ops.where(is_zero & (exponent != 0), at_zero, result)


@public
def float_power(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    return power(inexact(x1), x2)


def _log_of_sum(x1: TensorLike, x2: TensorLike, log_of_base: float) -> Tensor:
    a, b = promoted(x1, x2, least=FLOAT32)
    # `larger` and `gap` take the same side at a tie, so the slopes of every order are right.
    is_first = a > b
    larger = ops.where(is_first, a, b)
    is_same_infinity = (a == b) & ops.is_inf(a)
    gap = ops.where(is_same_infinity, 0.0, ops.where(is_first, b - a, a - b))
    return larger + ops.log1p(ops.exp(gap * log_of_base)) / log_of_base


@public
def logaddexp(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    return _log_of_sum(x1, x2, 1.0)


@public
def logaddexp2(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    return _log_of_sum(x1, x2, math.log(2))


atan2, pow = arctan2, power
