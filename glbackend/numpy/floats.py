"""Rounding, and functions of a float's sign, fraction and exponent."""

from __future__ import annotations

import math

from .. import ops
from ..common.dtypes import BOOL, FLOAT32, INT32_MAX, INT32_MIN
from ..common.errors import DTypeError
from ..common.shapes import as_int
from ..engine import Tensor, TensorLike, as_tensor
from ..engine.autodiff import stop_gradient
from ..ops.base import run
from .base import by_parts, inexact, order_key, promoted, public, real_only
from .kinks import magnitude

__all__ = [
    "around", "ceil", "copysign", "fix", "floor", "frexp", "ldexp", "modf", "nextafter", "rint",
    "round", "signbit", "trunc",
]  # fmt: skip

_FRACTION_BITS, _EXPONENT_BIAS = 23, 127
_MOST_DECIMALS = 38  # float32 holds no higher power of ten


def _bitcast(x: Tensor) -> Tensor:
    return run("Bitcast", [x])


@public
def floor(x: TensorLike, /) -> Tensor:
    x = as_tensor(x)
    return x if x.dtype.is_integer else ops.floor(x)


@public
def ceil(x: TensorLike, /) -> Tensor:
    x = as_tensor(x)
    return x if x.dtype.is_integer else ops.ceil(x)


@public
def trunc(x: TensorLike, /) -> Tensor:
    x = as_tensor(x)
    return x if x.dtype.is_integer else ops.where(x < 0, ops.ceil(x), ops.floor(x))


@public
def rint(x: TensorLike, /) -> Tensor:
    return by_parts(ops.round, inexact(x))


@public
def round(a: TensorLike, decimals: int = 0) -> Tensor:
    x, decimals = as_tensor(a), as_int(decimals, "decimals")
    if x.dtype.is_integer:
        return x if decimals >= 0 or x.dtype is BOOL else _round_integers(x, 10**-decimals)
    scale = 10.0 ** min(abs(decimals), _MOST_DECIMALS)

    def rounded(part: Tensor) -> Tensor:
        if decimals < 0:
            return ops.round(part / scale) * scale
        scaled = part * scale
        # A float this large has no digits left to drop, and scaling it may overflow.
        is_small = ops.abs(scaled) < 2.0**24
        return ops.where(is_small, ops.round(scaled) / scale, stop_gradient(part))

    return by_parts(rounded if decimals else ops.round, x)


def _round_integers(x: Tensor, unit: int) -> Tensor:
    """To a multiple of `unit`, with halves going to the even one."""
    if unit > INT32_MAX:
        return ops.zeros_like(x)
    whole, rest = x // unit, x % unit
    return (whole + (rest + (whole & 1) > unit // 2)) * unit


@public
def modf(x: TensorLike, /) -> tuple[Tensor, Tensor]:
    x = inexact(x)
    whole = trunc(x)
    return ops.where(ops.is_inf(x), 0.0, x - whole), whole


@public
def signbit(x: TensorLike, /) -> Tensor:
    return _bitcast(inexact(x)) < 0


@public
def copysign(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    size = magnitude(real_only(inexact(x1)))
    return ops.where(signbit(x2), -size, size)


@public
def nextafter(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    """It has no gradient. The neighbours of 0 are denormal, so arithmetic may read them as 0."""
    start, target = promoted(x1, x2, least=FLOAT32)
    here, there = order_key(start), order_key(target)
    key = ops.where(there > here, here + 1, here - 1)
    is_negative = ops.where(key == 0, here < 0, key < 0)
    bits = ops.bitwise_or(ops.abs(key), ops.where(is_negative, INT32_MIN, 0))
    bits = ops.where(here == there, _bitcast(target), bits)
    return ops.where(ops.is_nan(start) | ops.is_nan(target), math.nan, _bitcast(bits))


@public
def ldexp(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    x, exponent = real_only(inexact(x1)), as_tensor(x2)
    if not exponent.dtype.is_integer:
        raise DTypeError(f"the exponents must be integers, got {exponent.dtype}")
    # Two factors, since a power that float32 cannot hold may still give a result that it can.
    limit = _EXPONENT_BIAS - 1
    first = ops.clip_by_value(exponent // 2, -limit, _EXPONENT_BIAS)
    second = ops.clip_by_value(exponent - first, -limit, _EXPONENT_BIAS)
    for part in (first, second):
        # Subtracting 0 keeps the shader compiler from multiplying the two factors first.
        x = x * _bitcast(ops.left_shift(part + _EXPONENT_BIAS, _FRACTION_BITS)) - 0.0
    return x


@public
def frexp(x: TensorLike, /) -> tuple[Tensor, Tensor]:
    x = inexact(x)
    biased = ops.right_shift(_bitcast(x), _FRACTION_BITS) & 0xFF
    exponent = ops.where((biased == 0) | (biased == 0xFF), 0, biased - (_EXPONENT_BIAS - 1))
    return ldexp(x, -exponent), exponent


around, fix = round, trunc
