from __future__ import annotations

from typing import Any

import numpy as np

from ...common.dtypes import Array
from ..table import Maker, case, normal, row


def _invertible(*shape: int) -> Maker:
    """Well conditioned, with the large entries off the diagonal, so that rows must be swapped."""
    size = shape[-1]
    return lambda rng: (
        rng.normal(0, 0.2, (*shape, size)) + rng.permutation(np.eye(size)) * size**0.5
    )


def _positive(*shape: int) -> Maker:
    """The upper triangles do not mirror the lower ones, and must not be read."""
    size = shape[-1]
    return lambda rng: rng.normal(0, 0.3, (*shape, size)) + np.eye(size) * size


_SQUARES = [case(_invertible(*shape)) for shape in [(3, 1), (5, 2), (2, 3, 3), (4,), (3, 7)]]


@row("MatrixInverse", *_SQUARES, second_order=True)
def matrix_inverse(a: Array) -> Any:
    return np.linalg.inv(a)


@row(
    "MatrixSolve",
    case(_invertible(5, 3), normal(5, 3, 2)),
    case(_invertible(3), normal(2, 3, 1)),
    case(_invertible(2, 1, 4), normal(3, 4, 5)),
    case(_invertible(2, 7), normal(7, 3)),
    second_order=True,
)
def matrix_solve(a: Array, b: Array) -> Any:
    return np.linalg.solve(a, b)


@row("MatrixDeterminant", *_SQUARES, second_order=True)
def matrix_determinant(a: Array) -> Any:
    return np.linalg.det(a)


@row("LogMatrixDeterminant", *_SQUARES[2::2], second_order=True)
def log_matrix_determinant(a: Array) -> Any:
    return list(np.linalg.slogdet(a))


@row("Cholesky", *[case(_positive(*shape)) for shape in [(5, 3), (4,), (3, 7)]], second_order=True)
def cholesky(a: Array) -> Any:
    return np.linalg.cholesky(a)
