"""Triangles and diagonals."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import ops
from ..common.dtypes import BOOL, INT32
from ..common.shapes import as_int, check_rank
from ..engine import Tensor, TensorLike, as_tensor, tensor
from . import reductions
from .axes import moveaxis, ravel
from .base import check_least_rank, counting, promoted, public, supported_dtype
from .selection import nonzero

__all__ = [
    "diag", "diag_indices", "diagflat", "diagonal", "eye", "identity", "trace", "tri", "tril",
    "tril_indices", "triu", "triu_indices", "vander",
]  # fmt: skip


def _diagonal_numbers(rows: int, columns: int | None) -> Tensor:
    """The diagonal that each element lies on: 0 for the main one, and positive above it."""
    rows = as_int(rows, "the number of rows", minimum=0)
    columns = rows if columns is None else as_int(columns, "the number of columns", minimum=0)
    return counting(columns) - counting(rows).reshape(rows, 1)


@public
def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Tensor:
    return tensor(_diagonal_numbers(N, M) == as_int(k, "k"), supported_dtype(dtype))


@public
def identity(n: int, dtype: Any = None) -> Tensor:
    return eye(n, dtype=dtype)


@public
def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Tensor:
    return tensor(_diagonal_numbers(N, M) <= as_int(k, "k"), supported_dtype(dtype))


def _lower_mask(x: Tensor, k: int) -> Tensor:
    check_least_rank(x, 1)
    rows = x.shape[-2] if x.ndim > 1 else x.size  # a vector stands for each row of a square
    return tri(rows, x.shape[-1], k, BOOL)


@public
def tril(m: TensorLike, k: int = 0) -> Tensor:
    x = as_tensor(m)
    return ops.where(_lower_mask(x, k), x, tensor(0, x.dtype))


@public
def triu(m: TensorLike, k: int = 0) -> Tensor:
    x = as_tensor(m)
    return ops.where(_lower_mask(x, as_int(k, "k") - 1), tensor(0, x.dtype), x)


def _lower_count(rows: int, columns: int, k: int) -> int:
    return int(np.clip(np.arange(rows) + k + 1, 0, columns).sum())


@public
def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    mask = tri(n, m, k, BOOL)
    return nonzero(mask, size=_lower_count(n, mask.shape[1], k))


@public
def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    mask = ~tri(n, m, as_int(k, "k") - 1, BOOL)
    return nonzero(mask, size=mask.size - _lower_count(n, mask.shape[1], k - 1))


@public
def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    return (counting(as_int(n, "n", minimum=0)),) * as_int(ndim, "ndim", minimum=0)


@public
def diagonal(a: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    check_least_rank(x := as_tensor(a), 2)
    x, offset = moveaxis(x, (axis1, axis2), (-2, -1)), as_int(offset, "offset")
    *batch, rows, columns = x.shape
    row, column = max(-offset, 0), max(offset, 0)
    length, start = max(min(rows - row, columns - column), 0), row * columns + column
    flat = x.reshape(*batch, rows * columns)
    return flat[..., start : start + length * (columns + 1) : columns + 1]


@public
def trace(
    a: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None
) -> Tensor:
    return reductions.sum(diagonal(a, offset, axis1, axis2), -1, dtype)


@public
def diagflat(v: TensorLike, k: int = 0) -> Tensor:
    x, k = ravel(v), as_int(k, "k")
    columns = ops.pad(x, [(max(k, 0), max(-k, 0))])
    return ops.where(eye(columns.size, k=k, dtype=BOOL), columns, tensor(0, x.dtype))


@public
def diag(v: TensorLike, k: int = 0) -> Tensor:
    """A matrix's diagonal, or the matrix that has a vector on its diagonal."""
    check_rank((x := as_tensor(v)).shape, "v", 1, 2)
    return diagflat(x, k) if x.ndim == 1 else diagonal(x, k)


@public
def vander(x: TensorLike, N: int | None = None, increasing: bool = False) -> Tensor:
    (x,) = promoted(x, least=INT32)
    check_rank(x.shape, "x", 1)
    exponents = counting(x.size if N is None else as_int(N, "N", minimum=0))
    return x[:, None] ** (exponents if increasing else exponents[::-1])
