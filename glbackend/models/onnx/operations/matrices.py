"""Products of matrices."""

from __future__ import annotations

import math
from typing import Any

from .... import ops
from ....common.errors import ArgumentError
from ....common.shapes import broadcasts_to, check_rank
from ....engine import tensor
from ...runtime import Value, dtype_of
from .registry import EVERY, operation


@operation("MatMul", grows=EVERY)
def matmul(a: Value, b: Value) -> Any:
    """As in NumPy, a vector counts as one row or one column, and that axis is then dropped."""
    rows = a.reshape(1, a.size) if a.ndim == 1 else a
    columns = b.reshape(b.size, 1) if b.ndim == 1 else b
    product = ops.matmul(rows, columns)
    *batch, height, width = product.shape
    return product.reshape((*batch, *[height] * (a.ndim > 1), *[width] * (b.ndim > 1)))


@operation("Gemm", grows=EVERY)
def gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    check_rank(b.shape, "B", 2)
    rows = a.reshape(1, a.size) if a.ndim == 1 else a
    result = ops.matmul(rows, b, bool(transA) and a.ndim > 1, bool(transB))
    if a.ndim == 1:
        result = result.reshape(result.size)
    if alpha != 1:
        result = result * alpha
    if c is not None and beta:
        if not broadcasts_to(c.shape, result.shape):
            raise ArgumentError(f"C of shape {c.shape} does not broadcast to {result.shape}")
        result = result + (c if beta == 1 else ops.mul(c, beta))
    return tensor(result, dtype_of(a))


@operation("Einsum", grows=EVERY)
def einsum(first: Value, *rest: Value, equation: str) -> Any:
    return ops.einsum(equation.replace(" ", ""), first, *rest)


@operation("Det")
def determinant(x: Value) -> Any:
    """Gaussian elimination. Each step brings the row with the largest entry to the top."""
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ArgumentError(f"expected square matrices, got shape {x.shape}")
    count, side = math.prod(x.shape[:-2]), x.shape[-1]
    rest, result = tensor(x).reshape(count, side, side), ops.ones([count])
    for size in range(side, 0, -1):
        best = ops.argmax(abs(rest[:, :, 0]), 1)[:, None]
        rows = ops.range(size, dtype="int32")
        rest = ops.gather(rest, ops.where(rows == 0, best, ops.where(rows == best, 0, rows)), 1, 1)
        pivot = rest[:, :1, :1]
        result = result * pivot[:, 0, 0] * ops.where(best[:, 0] == 0, 1.0, -1.0)
        factors = rest[:, 1:, :1] / ops.where(pivot == 0, 1.0, pivot)
        rest = rest[:, 1:, 1:] - factors * rest[:, :1, 1:]
    return result.reshape(x.shape[:-2])
