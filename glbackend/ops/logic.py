"""Comparisons, logic and selection. Operands broadcast."""

from __future__ import annotations

from ..engine import Tensor, TensorLike
from .base import op, operands, run

__all__ = [
    "bitwise_and",
    "equal",
    "greater",
    "greater_equal",
    "is_finite",
    "is_inf",
    "is_nan",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
    "where",
]


@op
def equal(a: TensorLike, b: TensorLike) -> Tensor:
    """a == b, for any dtype. NaN equals nothing."""
    return run("Equal", operands(a, b))


@op
def not_equal(a: TensorLike, b: TensorLike) -> Tensor:
    """a != b, for any dtype."""
    return run("NotEqual", operands(a, b))


@op
def less(a: TensorLike, b: TensorLike) -> Tensor:
    """a < b."""
    return run("Less", operands(a, b))


@op
def less_equal(a: TensorLike, b: TensorLike) -> Tensor:
    """a <= b."""
    return run("LessEqual", operands(a, b))


@op
def greater(a: TensorLike, b: TensorLike) -> Tensor:
    """a > b."""
    return run("Greater", operands(a, b))


@op
def greater_equal(a: TensorLike, b: TensorLike) -> Tensor:
    """a >= b."""
    return run("GreaterEqual", operands(a, b))


@op
def is_nan(x: TensorLike) -> Tensor:
    """Whether x is NaN."""
    return run("IsNan", [x])


@op
def is_inf(x: TensorLike) -> Tensor:
    """Whether x is infinite, of either sign."""
    return run("IsInf", [x])


@op
def is_finite(x: TensorLike) -> Tensor:
    """Whether x is neither infinite nor NaN."""
    return run("IsFinite", [x])


@op
def logical_and(a: TensorLike, b: TensorLike) -> Tensor:
    """Whether both of two bools are true."""
    return run("LogicalAnd", operands(a, b))


@op
def logical_or(a: TensorLike, b: TensorLike) -> Tensor:
    """Whether either of two bools is true."""
    return run("LogicalOr", operands(a, b))


@op
def logical_xor(a: TensorLike, b: TensorLike) -> Tensor:
    """Whether exactly one of two bools is true."""
    return run("LogicalXor", operands(a, b))


@op
def logical_not(x: TensorLike) -> Tensor:
    """Whether a bool is false."""
    return run("LogicalNot", [x])


@op
def bitwise_and(a: TensorLike, b: TensorLike) -> Tensor:
    """a & b, for int32 or bool."""
    return run("BitwiseAnd", operands(a, b))


@op
def where(condition: TensorLike, a: TensorLike, b: TensorLike) -> Tensor:
    """a where the bool `condition` holds, and b elsewhere. A NaN that is not picked is harmless."""
    return run("Select", [condition, *operands(a, b)])
