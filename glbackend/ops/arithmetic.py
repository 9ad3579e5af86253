"""Arithmetic. Operands broadcast, and promote in the order bool, int32, float32, complex64."""

from __future__ import annotations

from collections.abc import Sequence

from ..common.errors import DTypeError
from ..engine import Tensor, TensorLike
from .base import is_traced_number, op, operands, run
from .logic import equal, where

__all__ = [
    "add",
    "add_n",
    "clip_by_value",
    "div",
    "div_no_nan",
    "floor_div",
    "maximum",
    "minimum",
    "mod",
    "mul",
    "neg",
    "pow",
    "square",
    "squared_difference",
    "sub",
]


@op
def add(a: TensorLike, b: TensorLike) -> Tensor:
    """a + b."""
    return run("Add", operands(a, b))


@op
def sub(a: TensorLike, b: TensorLike) -> Tensor:
    """a - b."""
    return run("Sub", operands(a, b))


@op
def mul(a: TensorLike, b: TensorLike) -> Tensor:
    """a * b."""
    return run("Multiply", operands(a, b))


@op
def div(a: TensorLike, b: TensorLike) -> Tensor:
    """a / b. As in Python, integers give floats; `floor_div` keeps them whole."""
    return run("RealDiv", operands(a, b))


@op
def div_no_nan(a: TensorLike, b: TensorLike) -> Tensor:
    """a / b, or 0 where b is 0. The gradients there are 0 too."""
    a, b = operands(a, b)
    is_zero = equal(b, 0)
    return where(is_zero, 0, div(a, where(is_zero, 1, b)))


@op
def floor_div(a: TensorLike, b: TensorLike) -> Tensor:
    """a / b rounded down, in the dtype of the operands. An int32 divided by 0 gives 0."""
    return run("FloorDiv", operands(a, b))


@op
def mod(a: TensorLike, b: TensorLike) -> Tensor:
    """The exact remainder of `floor_div`, which has the sign of b. An int32 modulo 0 gives 0."""
    return run("Mod", operands(a, b))


@op
def pow(a: TensorLike, b: TensorLike) -> Tensor:
    """a ** b. In int32 it wraps around, and a negative b gives 0 unless a is 1 or -1."""
    if type(b) is int and b == 2:  # the same values, with a much cheaper gradient
        return square(a)
    return run("Pow", operands(a, b))


@op
def squared_difference(a: TensorLike, b: TensorLike) -> Tensor:
    """(a - b) ** 2."""
    return run("SquaredDifference", operands(a, b))


@op
def maximum(a: TensorLike, b: TensorLike) -> Tensor:
    """The larger of a and b, or NaN if either is. On a tie the gradient goes to a."""
    return run("Maximum", operands(a, b))


@op
def minimum(a: TensorLike, b: TensorLike) -> Tensor:
    """The smaller of a and b, or NaN if either is. On a tie the gradient goes to a."""
    return run("Minimum", operands(a, b))


@op
def neg(x: TensorLike) -> Tensor:
    """-x."""
    return run("Neg", [x])


@op
def square(x: TensorLike) -> Tensor:
    """x * x."""
    return run("Square", [x])


@op
def add_n(tensors: Sequence[TensorLike]) -> Tensor:
    """The sum of any number of tensors of one shape."""
    if not isinstance(tensors, (list, tuple)):
        raise DTypeError(f"tensors must be a list, got {type(tensors).__name__}")
    return run("AddN", operands(*tensors))


@op
def clip_by_value(x: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike) -> Tensor:
    """Limit x to the range between two numbers. int32 stays int32 unless one has a fraction."""
    if is_traced_number(clip_value_min) or is_traced_number(clip_value_max):
        value, low, high = operands(x, clip_value_min, clip_value_max)
        return where(value < low, low, where(value > high, high, value))
    return run("ClipByValue", [x], clip_value_min=clip_value_min, clip_value_max=clip_value_max)
