"""Linear algebra beyond `matmul`: other products, diagonals and bands."""

from __future__ import annotations

from ..common.errors import ArgumentError
from ..common.shapes import as_int, check_rank
from ..engine import Tensor, TensorLike, as_tensor
from .base import op, operands, run
from .creation import range, zeros_like
from .matmul import matmul
from .shape import broadcast_to

__all__ = ["band_part", "diag", "dot", "einsum", "outer_product"]


@op
def einsum(equation: str, *tensors: TensorLike) -> Tensor:
    """A sum of products in Einstein's notation, such as "bij,bjk->bik", as in NumPy.

    It takes any number of operands, repeated indices ("ii->i"), an ellipsis, axes of size 1 that
    broadcast, and equations without "->", whose output is the lone indices in alphabetical order.
    """
    return run("Einsum", operands(*tensors), equation=equation)


@op
def dot(a: TensorLike, b: TensorLike) -> Tensor:
    """The product of two vectors or matrices: a sum over the last axis of `a` and first of `b`."""
    a, b = operands(a, b)
    check_rank(a.shape, "a", 1, 2)
    check_rank(b.shape, "b", 1, 2)
    if a.shape[-1] != b.shape[0]:
        raise ArgumentError(f"the inner sizes of shapes {a.shape} and {b.shape} differ")
    return einsum("i,i", a, b) if a.ndim == b.ndim == 1 else matmul(a, b)


@op
def outer_product(a: TensorLike, b: TensorLike) -> Tensor:
    """The matrix of `a[i] * b[j]` for two vectors."""
    a, b = operands(a, b)
    check_rank(a.shape, "a", 1)
    check_rank(b.shape, "b", 1)
    return a.reshape(a.size, 1) * b


@op
def diag(x: TensorLike) -> Tensor:
    """A tensor of shape `x.shape + x.shape`, with `x` on its diagonal and zeros elsewhere."""
    return run("Diag", [x])


@op
def band_part(x: TensorLike, num_lower: int, num_upper: int) -> Tensor:
    """Keep each matrix's diagonal, `num_lower` diagonals below it and `num_upper` above it.

    The rest becomes 0. A negative number keeps that whole triangle.
    """
    x = as_tensor(x)
    if x.ndim < 2:
        raise ArgumentError(f"x must have rank 2 or more, got shape {x.shape}")
    rows, columns = x.shape[-2:]
    lower, upper = as_int(num_lower, "num_lower"), as_int(num_upper, "num_upper")
    above = range(columns, dtype="int32") - range(rows, dtype="int32").reshape(rows, 1)
    not_too_low = above >= -(lower if 0 <= lower < rows else rows)
    not_too_high = above <= (upper if 0 <= upper < columns else columns)
    inside = run("LogicalAnd", [not_too_low, not_too_high])
    return run("Select", [broadcast_to(inside, x.shape), x, zeros_like(x)])
