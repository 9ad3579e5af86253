"""Elementwise ops."""

from __future__ import annotations

from typing import Any

from .... import ops
from ....common.dtypes import FLOAT32, INT32, DType
from ...runtime import Value, dtype_of, kernel
from .registry import Operation, define, operation

_UNARY = """
    Abs Acos Acosh Asin Asinh Atan Atanh Ceil ComplexAbs Cos Cosh Elu Erf Exp Expm1 Floor Imag
    IsFinite IsInf IsNan Log Log1p LogicalNot Neg OnesLike Real Reciprocal Relu Relu6 Round Rsqrt
    Selu Sigmoid Sign Sin Sinh Softplus Sqrt Square Tan Tanh ZerosLike
"""
_BINARY = """
    Add Atan2 BitwiseAnd Complex Equal FloorDiv Greater GreaterEqual Less LessEqual LogicalAnd
    LogicalOr Maximum Minimum NotEqual Pow Prelu SquaredDifference Sub
"""


def _unary(name: str) -> Operation:
    return lambda x: kernel(name, x)


def _binary(name: str) -> Operation:
    return lambda a, b: kernel(name, a, b)


define({name: _unary(name) for name in _UNARY.split()})
define({name: _binary(name) for name in _BINARY.split()})
define(
    {
        "AddV2": _binary("Add"),
        "Mul": _binary("Multiply"),
        "FloorMod": _binary("Mod"),
        "AddN": lambda first, *rest: kernel("AddN", first, *rest),
        "DivNoNan": lambda a, b: ops.div_no_nan(a, b),
        "LeakyRelu": lambda x, *, alpha=0.2: kernel("LeakyRelu", x, alpha=alpha),
        "SelectV2": lambda condition, a, b: kernel("Select", condition, a, b),
    }
)


def per_channel(vector: Value, rank: int, data_format: str) -> Any:
    """Shape `vector` to broadcast along the channel axis."""
    if rank < 3 or vector.ndim != 1 or not data_format.upper().startswith("NC"):
        return vector
    return vector.reshape(-1, *[1] * (rank - 2))


@operation("BiasAdd")
def bias_add(x: Value, bias: Value, *, data_format: str = "NHWC") -> Any:
    return kernel("Add", x, per_channel(bias, x.ndim, data_format))


@operation("Cast")
def cast(x: Value, *, DstT: DType = FLOAT32) -> Any:
    return kernel("Cast", x, dtype=DstT)


@operation("Mod")
def truncated_mod(a: Value, b: Value) -> Any:
    """The remainder has the sign of `a`."""
    remainder = kernel("Mod", kernel("Abs", a), kernel("Abs", b))
    return kernel("Multiply", kernel("Sign", a), remainder)


@operation("Div RealDiv")
def divide(a: Value, b: Value) -> Any:
    """Integers round towards zero."""
    if dtype_of(a) is INT32 and dtype_of(b) is INT32:
        return kernel("FloorDiv", kernel("Sub", a, truncated_mod(a, b)), b)
    return kernel("RealDiv", a, b)


@operation("ClipByValue")
def clip(x: Value, low: Value, high: Value) -> Any:
    return kernel("Maximum", kernel("Minimum", x, high), low)


@operation("Select")
def select(condition: Value, a: Value, b: Value) -> Any:
    return kernel("Select", by_rows(condition, a), a, b)


def by_rows(condition: Value, a: Value) -> Any:
    """In the first Select, a vector of conditions chooses among whole rows."""
    if condition.ndim == 1 and a.ndim > 1 and condition.shape[0] == a.shape[0]:
        return condition.reshape(condition.shape[0], *[1] * (a.ndim - 1))
    return condition
