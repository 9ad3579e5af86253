"""Elementwise ops. Operands broadcast, and promote in the order bool, int32, float32, complex64."""

from __future__ import annotations

from typing import Any

from ..engine import Tensor, TensorLike
from .base import op, operands, run

__all__ = [
    "add",
    "cast",
    "div",
    "exp",
    "expm1",
    "mul",
    "neg",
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
def squared_difference(a: TensorLike, b: TensorLike) -> Tensor:
    """(a - b) ** 2."""
    return run("SquaredDifference", operands(a, b))


@op
def neg(x: TensorLike) -> Tensor:
    """-x."""
    return run("Neg", [x])


@op
def square(x: TensorLike) -> Tensor:
    """x * x."""
    return run("Square", [x])


@op
def exp(x: TensorLike) -> Tensor:
    """e ** x."""
    return run("Exp", [x])


@op
def expm1(x: TensorLike) -> Tensor:
    """exp(x) - 1, accurate near 0."""
    return run("Expm1", [x])


@op
def cast(x: TensorLike, dtype: Any) -> Tensor:
    """Convert to `dtype`. Floats truncate to int32, saturating at its ends; NaN becomes 0."""
    return run("Cast", [x], dtype=dtype)
