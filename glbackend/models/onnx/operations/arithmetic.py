"""Elementwise arithmetic, comparisons and logic."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import FLOAT32, INT32, Array
from ....engine import Tensor, tensor
from ...runtime import Value, dtype_of, is_small, kernel, scalar
from ..elements import is_integer, is_narrow, on_gpu
from ..nodes import OnnxNode
from .integers import wrapped
from .registry import EVERY, Operation, define, operation

_ROUNDING_ERROR = 2e-7  # relative: about two steps of float32


def _unary(name: str, numpy_form: Callable[..., Any] | None = None) -> dict[str, Any]:
    on_host = numpy_form and (lambda x: numpy_form(x))
    return {"function": lambda x: kernel(name, x), "on_host": on_host}


def _binary(name: str, numpy_form: Callable[..., Any]) -> dict[str, Any]:
    return {"function": lambda a, b: kernel(name, a, b), "on_host": lambda a, b: numpy_form(a, b)}


def _add(name: str, *, function: Operation, **options: Any) -> None:
    define({name: function}, **options)


_FUNCTIONS = """
    Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Expm1 Log Log1p Sigmoid Sin Sinh Softplus Tan
    Tanh
"""
for _name in _FUNCTIONS.split():
    _add(_name, **_unary(_name))
for _name, _form in {"Ceil": np.ceil, "Floor": np.floor, "Round": np.rint}.items():
    _add(_name, **_unary(_name, _form), fixed=EVERY)
_add("Sqrt", **_unary("Sqrt", np.sqrt))
_add("Reciprocal", **_unary("Reciprocal", np.reciprocal))
_add("Abs", **_unary("Abs", np.abs), grows=EVERY)
_add("Neg", **_unary("Neg", np.negative), grows=EVERY)
_add("Not", **_unary("LogicalNot", np.logical_not))
_add("IsNaN", **_unary("IsNan", np.isnan))
_add("Add", **_binary("Add", np.add), grows=EVERY)
_add("Sub", **_binary("Sub", np.subtract), grows=EVERY)
_add("Mul", **_binary("Multiply", np.multiply), grows=EVERY)
_add("And", **_binary("LogicalAnd", np.logical_and))
_add("Or", **_binary("LogicalOr", np.logical_or))
_add("Xor", **_binary("LogicalXor", np.logical_xor))
_add("Equal", **_binary("Equal", np.equal))
_add("Less", **_binary("Less", np.less))
_add("Greater", **_binary("Greater", np.greater))
_add("LessOrEqual", **_binary("LessEqual", np.less_equal))
_add("GreaterOrEqual", **_binary("GreaterEqual", np.greater_equal))


def _folding(function: Callable[..., Any]) -> Operation:
    return lambda first, *rest: functools.reduce(function, rest, first)


define({"Max": _folding(ops.maximum)}, on_host=_folding(np.maximum))
define({"Min": _folding(ops.minimum)}, on_host=_folding(np.minimum))
define({"Sum": _folding(ops.add)}, on_host=_folding(np.add))
define({"Mean": lambda x, *rest: ops.div(_folding(ops.add)(x, *rest), 1 + len(rest))})
define(
    {"Where": lambda condition, a, b: ops.where(condition, a, b)},
    on_host=lambda condition, a, b: np.where(condition, a, b),
)


@operation("Sign", on_host=lambda x: np.sign(x), fixed=EVERY)
def sign(x: Value) -> Any:
    """The kernel gives 0 for NaN, as TF.js does."""
    return (
        ops.where(ops.is_nan(x), math.nan, ops.sign(x)) if dtype_of(x) is FLOAT32 else ops.sign(x)
    )


def _remainder_on_host(a: Array, b: Array, *, fmod: int = 0) -> Any:
    return np.fmod(a, b) if fmod else np.mod(a, b)


@operation("Mod", on_host=_remainder_on_host, choices={"fmod": (0, 1)})
def remainder(a: Value, b: Value, *, fmod: int = 0) -> Any:
    """The result has the sign of `b` or, with `fmod`, of `a`."""
    if not fmod:
        return ops.mod(a, b)
    if dtype_of(a) is INT32:  # the lowest integer has no magnitude, so correct the other kind
        floored = ops.mod(a, b)
        differs = ops.logical_xor(ops.less(a, 0), ops.less(b, 0)) & (floored != 0)
        return ops.where(differs, floored - b, floored)
    magnitude = ops.mod(ops.abs(a), ops.abs(b))
    return ops.where(ops.less(a, 0), -magnitude, magnitude)


def _divide_on_host(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


@operation("Div", on_host=_divide_on_host)
def divide(a: Any, b: Any, *, node: OnnxNode) -> Any:
    """Integers round towards zero."""
    if not is_integer(node.output_type):
        return ops.div(a, b)
    quotient = ops.floor_div(ops.sub(a, remainder(a, b, fmod=1)), b)
    return wrapped(quotient, node.output_type) if is_narrow(node.output_type) else quotient


def _power_on_host(a: Array, b: Array) -> Any:
    return np.power(a, b if a.dtype.kind == b.dtype.kind and (b >= 0).all() else b.astype(float))


@operation("Pow", on_host=_power_on_host, grows=(0,))
def power(a: Value, b: Value) -> Any:
    """The result has the type of `a`, whatever the exponent's is."""
    is_fixed = is_small(b) and b.size == 1 and b.ndim <= a.ndim and dtype_of(a) is FLOAT32
    if is_fixed and (exponent := scalar(b)) in (2, 3):
        return ops.square(a) if exponent == 2 else ops.square(a) * a
    if dtype_of(a) is FLOAT32 or dtype_of(b) is INT32:
        return ops.pow(a, b)
    # float32 is too coarse for large powers of an integer, so whole exponents count as integers.
    whole = tensor(b, INT32)
    return ops.where(whole == b, ops.pow(a, whole), _truncated(ops.pow(a, b)))


def _truncated(x: Tensor) -> Tensor:
    """A whole number may come out a rounding error too low, and must not then lose one."""
    nearest = ops.round(x)
    is_whole = ops.abs(x - nearest) <= ops.abs(nearest) * _ROUNDING_ERROR
    return tensor(ops.where(is_whole, nearest, x), INT32)


def _clip_on_host(x: Array, min: Any = None, max: Any = None) -> Any:
    raised = x if min is None else np.maximum(x, np.reshape(min, ()))
    return raised if max is None else np.minimum(raised, np.reshape(max, ()))


@operation("Clip", on_host=_clip_on_host, fixed=(1, 2))
def clip(x: Value, min: Any = None, max: Any = None, *, node: OnnxNode) -> Any:
    result = tensor(x)
    for bound, function in ((min, ops.maximum), (max, ops.minimum)):
        if bound is not None:
            result = function(result, tensor(ops.reshape(bound, ()), on_gpu(node.output_type)))
    return result


@operation("IsInf")
def is_infinite(x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Any:
    if detect_negative and detect_positive:
        return ops.is_inf(x)
    if detect_negative or detect_positive:
        return ops.equal(x, math.inf if detect_positive else -math.inf)
    return ops.zeros(x.shape, "bool")
