"""Arithmetic, extremes and the parts of complex numbers, element by element."""

from __future__ import annotations

import builtins
import math

import numpy as np

from .. import ops
from ..common.dtypes import BOOL, COMPLEX64, FLOAT32, INT32, INT32_MAX, INT32_MIN
from ..common.errors import DTypeError
from ..common.symbols import derive, type_of
from ..engine import Tensor, TensorLike, as_tensor
from ..gradients.complex import conjugate as _conjugate
from ..ops.base import operands, run
from .base import by_parts, inexact, one_of, promoted, public, real_only
from .kinks import extreme_of_two, magnitude

__all__ = [
    "abs", "absolute", "add", "angle", "clip", "conj", "conjugate", "divide", "divmod", "fabs",
    "floor_divide", "fmax", "fmin", "fmod", "gcd", "heaviside", "imag", "lcm", "maximum", "minimum",
    "mod", "multiply", "nan_to_num", "negative", "positive", "real", "reciprocal", "remainder",
    "sign", "square", "subtract", "true_divide",
]  # fmt: skip

_LARGEST = float(np.finfo(np.float32).max)


@public
def add(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    a, b = operands(x1, x2)
    return a | b if a.dtype is b.dtype is BOOL else a + b


@public
def subtract(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    a, b = operands(x1, x2)
    if a.dtype is b.dtype is BOOL:
        raise DTypeError("bools cannot be subtracted; use logical_xor, or convert them")
    return a - b


@public
def multiply(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    a, b = operands(x1, x2)
    return a & b if a.dtype is b.dtype is BOOL else a * b


@public
def divide(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    return ops.div(*[derive(float, x) if type_of(x) is int else x for x in (x1, x2)])


@public
def floor_divide(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    return ops.floor_div(x1, x2)


@public
def remainder(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    return ops.mod(x1, x2)


@public
def divmod(x1: TensorLike, x2: TensorLike, /) -> tuple[Tensor, Tensor]:
    a, b = operands(x1, x2)
    return a // b, a % b


@public
def fmod(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    a, b = promoted(x1, x2, least=INT32)
    if a.dtype is INT32:  # abs overflows for the lowest int32, so start from mod
        floored = a % b
        return ops.where((floored != 0) & ((a < 0) != (b < 0)), floored - b, floored)
    rest = magnitude(a) % magnitude(b)
    return ops.where(a < 0, -rest, rest)


@public
def negative(x: TensorLike, /) -> Tensor:
    if (x := as_tensor(x)).dtype is BOOL:
        raise DTypeError("bools cannot be negated; use logical_not, or convert them")
    return -x


@public
def positive(x: TensorLike, /) -> Tensor:
    return as_tensor(x)


@public
def square(x: TensorLike, /) -> Tensor:
    return ops.square(x)


@public
def reciprocal(x: TensorLike, /) -> Tensor:
    """As in NumPy, integers stay integers: all but 1 and -1 give 0."""
    if (x := as_tensor(x)).dtype.is_integer:
        return ops.where(ops.abs(x) == 1, x, 0)
    return 1 / x if x.dtype is COMPLEX64 else ops.reciprocal(x)


@public
def absolute(x: TensorLike, /) -> Tensor:
    x = as_tensor(x)
    return x if x.dtype is BOOL else magnitude(x)


@public
def fabs(x: TensorLike, /) -> Tensor:
    return magnitude(real_only(inexact(x)))


@public
def sign(x: TensorLike, /) -> Tensor:
    x = as_tensor(x)
    return ops.div_no_nan(x, ops.abs(x)) if x.dtype is COMPLEX64 else ops.sign(x)


@public
def heaviside(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    x, at_zero = promoted(x1, x2, least=FLOAT32)
    return ops.where(x == 0, at_zero, (ops.sign(x) + 1) * 0.5)


@public
def maximum(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    return extreme_of_two(ops.maximum, *promoted(x1, x2))


@public
def minimum(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    return extreme_of_two(ops.minimum, *promoted(x1, x2))


@public
def fmax(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    a, b = operands(x1, x2)
    return ops.where((a > b) | ops.is_nan(b), a, b)


@public
def fmin(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    a, b = operands(x1, x2)
    return ops.where((a < b) | ops.is_nan(b), a, b)


@public
def clip(
    a: TensorLike,
    a_min: TensorLike | None = None,
    a_max: TensorLike | None = None,
    *,
    min: TensorLike | None = None,
    max: TensorLike | None = None,
) -> Tensor:
    x = as_tensor(a)
    low, high = one_of(("a_min", "min"), a_min, min), one_of(("a_max", "max"), a_max, max)
    if x.dtype is INT32:  # a bound beyond the dtype's range is no bound
        low = builtins.max(low, INT32_MIN) if type_of(low) is int else low
        high = builtins.min(high, INT32_MAX) if type_of(high) is int else high
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


@public
def nan_to_num(
    x: TensorLike,
    copy: bool = True,
    nan: TensorLike = 0.0,
    posinf: TensorLike | None = None,
    neginf: TensorLike | None = None,
) -> Tensor:
    if not copy:
        raise DTypeError("copy=False is not supported, since tensors never change; use the result")

    def replaced(part: Tensor) -> Tensor:
        result = ops.where(ops.is_nan(part), nan, part)
        result = ops.where(part == math.inf, _LARGEST if posinf is None else posinf, result)
        return ops.where(part == -math.inf, -_LARGEST if neginf is None else neginf, result)

    x = as_tensor(x)
    return by_parts(replaced, x) if x.dtype.is_inexact else x


@public
def gcd(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    return run("Gcd", operands(x1, x2))


@public
def lcm(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    a, b = operands(x1, x2)
    return ops.abs(a // gcd(a, b) * b)


@public
def real(val: TensorLike) -> Tensor:
    return ops.real(val)


@public
def imag(val: TensorLike) -> Tensor:
    return ops.imag(val)


@public
def conjugate(x: TensorLike, /) -> Tensor:
    return _conjugate(as_tensor(x))


@public
def angle(z: TensorLike, deg: bool = False) -> Tensor:
    z = as_tensor(z)
    radians = ops.atan2(ops.imag(z), ops.real(z))
    return radians * (180 / math.pi) if deg else radians


abs, conj, mod, true_divide = absolute, conjugate, remainder, divide
