"""Comparisons, logic and bitwise operations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Protocol

from .. import ops
from ..common.dtypes import COMPLEX64, FLOAT32, INT32, INT32_MAX, INT32_MIN
from ..common.errors import ArgumentError
from ..common.shapes import broadcast_shapes
from ..common.symbols import type_of
from ..engine import Tensor, TensorLike, as_tensor, tensor
from .base import named, promoted, public, real_only, truth

__all__ = [
    "allclose", "array_equal", "array_equiv", "bitwise_and", "bitwise_invert", "bitwise_left_shift",
    "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "equal", "greater",
    "greater_equal", "invert", "isclose", "iscomplex", "isfinite", "isinf", "isnan", "isneginf",
    "isposinf", "isreal", "left_shift", "less", "less_equal", "logical_and", "logical_not",
    "logical_or", "logical_xor", "not_equal", "right_shift",
]  # fmt: skip

_BEYOND_INT32 = 2**31 + 256  # the next float32 after 2^31, which INT32_MAX itself rounds to


class Binary(Protocol):
    def __call__(self, x1: TensorLike, x2: TensorLike, /) -> Tensor: ...


def _binary(
    name: str,
    op: Callable[[TensorLike, TensorLike], Tensor],
    convert: Callable[[TensorLike], TensorLike] = lambda x: x,
) -> Binary:
    def function(x1: TensorLike, x2: TensorLike, /) -> Tensor:
        return op(convert(x1), convert(x2))

    return named(name, function)


def _comparable(x: Any) -> TensorLike:
    """A Python int beyond int32 becomes a float that is beyond it too, even once rounded."""
    if type_of(x) is int and not INT32_MIN <= x <= INT32_MAX:
        return math.copysign(max(abs(x), _BEYOND_INT32), x)
    return x  # type: ignore[no-any-return]


equal = _binary("equal", ops.equal, _comparable)
not_equal = _binary("not_equal", ops.not_equal, _comparable)
less = _binary("less", ops.less, _comparable)
less_equal = _binary("less_equal", ops.less_equal, _comparable)
greater = _binary("greater", ops.greater, _comparable)
greater_equal = _binary("greater_equal", ops.greater_equal, _comparable)

logical_and = _binary("logical_and", ops.logical_and, truth)
logical_or = _binary("logical_or", ops.logical_or, truth)
logical_xor = _binary("logical_xor", ops.logical_xor, truth)

bitwise_and = _binary("bitwise_and", ops.bitwise_and)
bitwise_or = _binary("bitwise_or", ops.bitwise_or)
bitwise_xor = _binary("bitwise_xor", ops.bitwise_xor)
left_shift = bitwise_left_shift = _binary("left_shift", ops.left_shift)
right_shift = bitwise_right_shift = _binary("right_shift", ops.right_shift)


@public
def logical_not(x: TensorLike, /) -> Tensor:
    return ~truth(x)


@public
def invert(x: TensorLike, /) -> Tensor:
    return ops.bitwise_not(x)


bitwise_invert = bitwise_not = invert


def _in_either_part(test: Callable[[Tensor], Tensor], x: TensorLike) -> Tensor:
    x = as_tensor(x)
    return test(ops.real(x)) | test(ops.imag(x)) if x.dtype is COMPLEX64 else test(x)


@public
def isnan(x: TensorLike, /) -> Tensor:
    return _in_either_part(ops.is_nan, x)


@public
def isinf(x: TensorLike, /) -> Tensor:
    return _in_either_part(ops.is_inf, x)


@public
def isfinite(x: TensorLike, /) -> Tensor:
    x = as_tensor(x)
    return ~(isnan(x) | isinf(x)) if x.dtype is COMPLEX64 else ops.is_finite(x)


@public
def isposinf(x: TensorLike) -> Tensor:
    return ops.equal(real_only(x), math.inf)


@public
def isneginf(x: TensorLike) -> Tensor:
    return ops.equal(real_only(x), -math.inf)


@public
def isreal(x: TensorLike) -> Tensor:
    return ops.equal(ops.imag(x), 0)


@public
def iscomplex(x: TensorLike) -> Tensor:
    return ~isreal(x)


@public
def isclose(
    a: TensorLike,
    b: TensorLike,
    rtol: TensorLike = 1e-5,
    atol: TensorLike = 1e-8,
    equal_nan: bool = False,
) -> Tensor:
    x, y = promoted(a, b, least=INT32)
    if x.dtype is INT32:  # float32 would lose a small gap between large integers
        gap = ops.abs(ops.where((x < 0) == (y < 0), x - y, tensor(x, FLOAT32) - y))
        y = tensor(y, FLOAT32)
        return gap <= ops.abs(y) * rtol + atol
    is_close: Tensor = ((ops.abs(x - y) <= ops.abs(y) * rtol + atol) & isfinite(y)) | (x == y)
    return is_close | (isnan(x) & isnan(y)) if equal_nan else is_close


@public
def allclose(
    a: TensorLike,
    b: TensorLike,
    rtol: TensorLike = 1e-5,
    atol: TensorLike = 1e-8,
    equal_nan: bool = False,
) -> Tensor:
    """The answer is a bool tensor of rank 0, so that `jit` can capture it."""
    return ops.all(isclose(a, b, rtol, atol, equal_nan))


@public
def array_equal(a1: TensorLike, a2: TensorLike, equal_nan: bool = False) -> Tensor:
    """The answer is a bool tensor of rank 0, so that `jit` can capture it."""
    a, b = as_tensor(a1), as_tensor(a2)
    if a.shape != b.shape:
        return tensor(False)
    return ops.all((a == b) | (isnan(a) & isnan(b)) if equal_nan else a == b)


@public
def array_equiv(a1: TensorLike, a2: TensorLike) -> Tensor:
    """The answer is a bool tensor of rank 0, so that `jit` can capture it."""
    a, b = as_tensor(a1), as_tensor(a2)
    try:
        broadcast_shapes(a.shape, b.shape)
    except ArgumentError:
        return tensor(False)
    return ops.all(a == b)
