"""Operations on the bits of int32 and bool tensors. Operands broadcast."""

from __future__ import annotations

from ..common.dtypes import BOOL
from ..engine import Tensor, TensorLike, as_tensor
from .base import op, operands, run

__all__ = ["bitwise_not", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"]


@op
def bitwise_or(a: TensorLike, b: TensorLike) -> Tensor:
    """a | b, for int32 or bool."""
    return run("BitwiseOr", operands(a, b))


@op
def bitwise_xor(a: TensorLike, b: TensorLike) -> Tensor:
    """a ^ b, for int32 or bool."""
    return run("BitwiseXor", operands(a, b))


@op
def bitwise_not(x: TensorLike) -> Tensor:
    """~x, for int32 or bool."""
    x = as_tensor(x)
    return run("LogicalNot" if x.dtype is BOOL else "Invert", [x])


@op
def left_shift(a: TensorLike, b: TensorLike) -> Tensor:
    """a << b in int32. A count outside 0 to 31 gives 0."""
    return run("LeftShift", operands(a, b))


@op
def right_shift(a: TensorLike, b: TensorLike) -> Tensor:
    """a >> b in int32, which keeps the sign. A count outside 0 to 31 gives 0 or -1."""
    return run("RightShift", operands(a, b))
