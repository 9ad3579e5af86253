"""`numpy.linalg`'s norms, products and solvers. Of its decompositions there is only Cholesky's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..common.dtypes import COMPLEX64, FLOAT32
from ..common.errors import ArgumentError
from ..common.shapes import Axes, as_axes, as_axis, as_float, as_int, as_ints, reduced_shape
from ..engine import Tensor, TensorLike, as_tensor
from ..ops.base import run, run_many
from . import matrices, products, reductions
from .arithmetic import absolute
from .axes import matrix_transpose, moveaxis
from .base import check_least_rank, inexact, promoted, public, real_only
from .products import matmul, outer, tensordot, vecdot

__all__ = [
    "cholesky", "cross", "det", "diagonal", "inv", "matmul", "matrix_norm", "matrix_power",
    "matrix_transpose", "multi_dot", "norm", "outer", "slogdet", "solve", "tensordot", "trace",
    "vecdot", "vector_norm",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    is_numpys = not name.startswith("_") and hasattr(np.linalg, name)
    hint = ": its one decomposition is cholesky, so use NumPy's on x.numpy()" if is_numpys else ""
    raise AttributeError(f"glbackend.numpy.linalg has no {name!r}{hint}")


@public
def vector_norm(
    x: TensorLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """Norms of positive order neither overflow nor underflow, and have a gradient of 0 at 0."""
    x, order = inexact(x), as_float(ord, "ord")
    axes = as_axes(axis, x.ndim)
    shape = reduced_shape(x.shape, axes, keepdims)
    sizes = x if order == 2 and x.dtype is not COMPLEX64 else absolute(x)
    if order == math.inf:
        return reductions.max(sizes, axes, keepdims=keepdims, initial=None if x.size else 0.0)
    if order == -math.inf:
        return reductions.min(sizes, axes, keepdims=keepdims)
    if order in (0, 1):
        return ops.sum(sizes if order else inexact(sizes != 0), axes, keepdims)
    if order < 0:
        return ops.sum(sizes**order, axes, keepdims) ** (1 / order)
    if len(axes) == 1:
        return ops.norm(sizes, "euclidean" if order == 2 else order, axes, keepdims)
    rows = moveaxis(sizes, axes, range(-len(axes), 0))
    rows = rows.reshape(math.prod(shape), math.prod(x.shape[index] for index in axes))
    return vector_norm(rows, axis=1, ord=order).reshape(shape)


def _matrix_norm(x: Tensor, ord: Any, axes: Sequence[int], keepdims: bool) -> Tensor:
    if ord in (None, "fro", "f"):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if ord in (2, -2, "nuc"):
        raise ArgumentError(f"ord {ord!r} needs singular values, which are not supported")
    if ord not in (1, -1, math.inf, -math.inf):
        raise ArgumentError(f'ord must be "fro", 1, -1, inf or -inf for matrices, got {ord!r}')
    rows, columns = axes
    sums = ops.sum(absolute(inexact(x)), rows if abs(ord) == 1 else columns, True)
    return vector_norm(sums, axis=axes, keepdims=keepdims, ord=math.copysign(math.inf, ord))


@public
def matrix_norm(x: TensorLike, /, *, keepdims: bool = False, ord: Any = "fro") -> Tensor:
    check_least_rank(x := as_tensor(x), 2)
    return _matrix_norm(x, ord, (-2, -1), keepdims)


@public
def norm(x: TensorLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """For matrices, the orders that need singular values (2, -2 and "nuc") are refused."""
    x = as_tensor(x)
    if axis is None and ord is None:
        return vector_norm(x, keepdims=keepdims)
    axes = [as_axis(i, x.ndim) for i in as_ints(range(x.ndim) if axis is None else axis, "axis")]
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ArgumentError(f"a norm is over one axis or two, not {len(axes)} of shape {x.shape}")
    return _matrix_norm(x, ord, axes, keepdims)


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


@public
def solve(a: TensorLike, b: TensorLike) -> Tensor:
    """The x of `a @ x == b`, or NaN where `a` is singular. Only a `b` of rank 1 is a vector."""
    a, b = promoted(a, b, least=FLOAT32)
    if b.ndim == 1:
        return ops.squeeze(solve(a, b.reshape(len(b), 1)), -1)
    if a.dtype is not COMPLEX64:
        return run("MatrixSolve", [a, b])
    # A complex system is a real one of twice the size, with the real parts of x above the others.
    _check_square(a)
    check_least_rank(b, 2)
    rows = [ops.concat(pair, -1) for pair in ([a.real, -a.imag], [a.imag, a.real])]
    x, size = solve(ops.concat(rows, -2), ops.concat([b.real, b.imag], -2)), a.shape[-1]
    return ops.complex(x[..., :size, :], x[..., size:, :])


@public
def inv(a: TensorLike) -> Tensor:
    """The inverse of a singular matrix is all NaN."""
    if (x := inexact(a)).dtype is not COMPLEX64:
        return run("MatrixInverse", [x])
    _check_square(x)
    return solve(x, matrices.eye(x.shape[-1]))


@public
def det(a: TensorLike) -> Tensor:
    """The determinant of a matrix that is singular to float32's precision is 0."""
    return run("MatrixDeterminant", [real_only(inexact(a))])


@public
def slogdet(a: TensorLike) -> SlogdetResult:
    """The determinant's sign and the logarithm of its magnitude: 0 and -inf if it is singular."""
    return SlogdetResult(*run_many("LogMatrixDeterminant", [real_only(inexact(a))]))


@public
def cholesky(a: TensorLike, /, *, upper: bool = False) -> Tensor:
    """Reads only the triangle that it returns. A matrix that is not positive definite gives NaN."""
    _check_square(x := real_only(inexact(a)))
    return cholesky(x.mT).mT if upper else run("Cholesky", [x])


def _check_square(x: Tensor) -> None:
    check_least_rank(x, 2)
    if x.shape[-1] != x.shape[-2]:
        raise ArgumentError(f"the matrices must be square, got shape {x.shape}")


@public
def matrix_power(a: TensorLike, n: int) -> Tensor:
    _check_square(x := as_tensor(a))
    if not (n := as_int(n, "n")):
        return ops.broadcast_to(matrices.eye(x.shape[-1], dtype=x.dtype), x.shape)
    result = x = inv(x) if n < 0 else x
    for bit in f"{abs(n):b}"[1:]:
        result = matmul(result, result)
        result = matmul(result, x) if bit == "1" else result
    return result


@public
def multi_dot(arrays: Sequence[TensorLike]) -> Tensor:
    """Neighbours whose product is smallest are multiplied first."""
    factors = [as_tensor(item) for item in arrays]
    if len(factors) < 2:
        raise ArgumentError("expected at least two tensors")

    def product_size(place: int) -> int:
        return math.prod(factors[place].shape[:-1] + factors[place + 1].shape[1:])

    while len(factors) > 1:
        place = min(range(len(factors) - 1), key=product_size)
        factors[place : place + 2] = [products.dot(factors[place], factors[place + 1])]
    return factors[0]


@public
def cross(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> Tensor:
    return products.cross(x1, x2, axis=axis)


@public
def diagonal(x: TensorLike, /, *, offset: int = 0) -> Tensor:
    return matrices.diagonal(x, offset, -2, -1)


@public
def trace(x: TensorLike, /, *, offset: int = 0, dtype: Any = None) -> Tensor:
    return matrices.trace(x, offset, -2, -1, dtype)
