"""Matrix products."""

from __future__ import annotations

from ..engine import Tensor, TensorLike
from .base import op, operands, run

__all__ = ["matmul"]


@op
def matmul(
    a: TensorLike, b: TensorLike, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """The matrix product over the last two axes; the others broadcast.

    As in NumPy, a vector counts as a row on the left and as a column on the right.
    """
    a, b = operands(a, b)
    product = run(
        "BatchMatMul",
        [a.reshape(1, a.size) if a.ndim == 1 else a, b.reshape(b.size, 1) if b.ndim == 1 else b],
        transpose_a=transpose_a and a.ndim > 1,
        transpose_b=transpose_b and b.ndim > 1,
    )
    if a.ndim > 1 and b.ndim > 1:
        return product
    *batch, rows, columns = product.shape
    return product.reshape(batch + [rows] * (a.ndim > 1) + [columns] * (b.ndim > 1))
