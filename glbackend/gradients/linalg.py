"""Gradients of inverses, solutions, determinants and Cholesky factors."""

from __future__ import annotations

from functools import cache

import numpy as np

from .. import ops
from ..engine import Tensor
from ..kernels.linalg import LARGEST_SMALL
from ..ops.base import run
from .base import Gradients, register_gradient


def _transposed(a: Tensor) -> Tensor:
    return ops.transpose(a, [*range(a.ndim - 2), a.ndim - 1, a.ndim - 2])


def _for_each_matrix(values: Tensor) -> Tensor:
    return values.reshape(*values.shape, 1, 1)


@register_gradient("MatrixInverse", outputs_to_save=("y",))
def inverse_grad(dy: Tensor, y: Tensor) -> Gradients:
    return {"a": lambda: -ops.matmul(y, ops.matmul(dy, y, transpose_b=True), transpose_a=True)}


@register_gradient("MatrixSolve", inputs_to_save=("a",), outputs_to_save=("x",))
def solve_grad(dy: Tensor, a: Tensor, x: Tensor) -> Gradients:
    @cache
    def for_b() -> Tensor:
        return run("MatrixSolve", [_transposed(a), dy])

    def for_a() -> Tensor:
        if a.ndim == 2:  # one product sums over the batch, with no matrix for each of its items
            left, right = (_transposed(m).reshape(-1, len(a) or 1) for m in (for_b(), x))
            return -ops.matmul(left, right, transpose_a=True) if a.size else a
        return -ops.matmul(for_b(), x, transpose_b=True)

    return {"a": for_a, "b": for_b}


@register_gradient("MatrixDeterminant", inputs_to_save=("a",), outputs_to_save=("y",))
def determinant_grad(dy: Tensor, a: Tensor, y: Tensor) -> Gradients:
    def for_a() -> Tensor:
        if 0 < a.shape[-1] <= LARGEST_SMALL:
            return _for_each_matrix(dy) * _cofactors(a)
        return _for_each_matrix(dy * y) * _transposed(run("MatrixInverse", [a]))

    return {"a": for_a}


def _cofactors(a: Tensor) -> Tensor:
    """Unlike the determinant times the inverse, these exist for a singular matrix too."""
    size, batch = a.shape[-1], a.shape[:-2]
    others = np.array([np.delete(np.arange(size), place) for place in range(size)])
    places = others[:, None, :, None] * size + others[None, :, None, :]
    minors = ops.gather(a.reshape(*batch, size * size), places.ravel(), -1)
    signs = 1.0 - 2 * (np.indices((size, size)).sum(0) % 2)
    return ops.mul(run("MatrixDeterminant", [minors.reshape(*batch, *places.shape)]), signs)


@register_gradient("LogMatrixDeterminant", inputs_to_save=("a",))
def log_determinant_grad(dy: list[Tensor], a: Tensor) -> Gradients:
    return {"a": lambda: _for_each_matrix(dy[1]) * _transposed(run("MatrixInverse", [a]))}


@register_gradient("Cholesky", outputs_to_save=("y",))
def cholesky_grad(dy: Tensor, y: Tensor) -> Gradients:
    """Only the lower triangle was read, so each of its entries stands for its mirror image too."""

    def lower_half(m: Tensor) -> Tensor:
        places = ops.range(y.shape[-1])
        rows = places.reshape(len(places), 1)
        return ops.where(rows > places, m, ops.where(rows == places, 0.5 * m, 0.0))

    def for_a() -> Tensor:
        inverse = run("MatrixInverse", [y])
        middle = lower_half(ops.matmul(y, dy, transpose_a=True))
        whole = ops.matmul(inverse, ops.matmul(middle, inverse), transpose_a=True)
        return lower_half(whole + _transposed(whole))

    return {"a": for_a}
