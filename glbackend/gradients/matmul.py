"""Gradients of the matrix products."""

from __future__ import annotations

import math

from ..common.shapes import Shape, broadcast_shapes, with_rank
from ..engine import Tensor
from ..ops import matmul
from .base import Gradients, register_gradient


@register_gradient("BatchMatMul", inputs_to_save=("a", "b"))
def batch_matmul_grad(
    dy: Tensor, a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool
) -> Gradients:
    def for_a() -> Tensor:
        if transpose_a:
            return _product(b, dy, (transpose_b, True), a.shape)
        return _product(dy, b, (False, not transpose_b), a.shape)

    def for_b() -> Tensor:
        if transpose_b:
            return _product(dy, a, (True, transpose_a), b.shape)
        return _product(a, dy, (not transpose_a, False), b.shape)

    return {"a": for_a, "b": for_b}


def _product(left: Tensor, right: Tensor, transposed: tuple[bool, bool], shape: Shape) -> Tensor:
    """The matrix product, summed over the batch axes that `shape` was broadcast along.

    Those axes join the inner one, so that a shared weight's gradient is never written out once
    for each batch item.
    """
    batch = broadcast_shapes(left.shape[:-2], right.shape[:-2])
    rank = len(batch)
    own = with_rank(shape, rank + 2)
    shared = [axis for axis in range(rank) if own[axis] != batch[axis]]
    if not shared:
        return matmul(left, right, *transposed).reshape(shape)
    kept = [axis for axis in range(rank) if axis not in shared]

    def folded(x: Tensor, inner_is_last: bool) -> Tensor:
        x = x.reshape(with_rank(x.shape, rank + 2))
        rows, columns = ([rank], [*shared, -1]) if inner_is_last else ([*shared, rank], [-1])
        sides = [math.prod(x.shape[axis] for axis in side) for side in (rows, columns)]
        return x.transpose(kept + rows + columns).reshape([x.shape[axis] for axis in kept] + sides)

    factors = folded(left, not transposed[0]), folded(right, transposed[1])
    return matmul(*factors, *transposed).reshape(shape)
