"""Matrix products."""

from __future__ import annotations

from ..engine import Tensor, TensorLike, as_tensor
from .base import op, operands, run
from .packed import PackedMatrix

__all__ = ["matmul"]


@op
def matmul(
    a: TensorLike,
    b: TensorLike | PackedMatrix,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Tensor:
    """The matrix product over the last two axes; the others broadcast.

    As in NumPy, a vector counts as a row on the left and as a column on the right.
    `b` may come from `quantize_weights`.
    """
    if isinstance(b, PackedMatrix):
        left = as_tensor(a)
        if transpose_a and left.ndim > 1:
            left = left.transpose(*range(left.ndim - 2), -1, -2)
        return b.multiplied(left, transpose_b)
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
