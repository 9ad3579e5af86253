"""Gradients of the matrix products."""

from __future__ import annotations

from ..engine import Tensor, register_gradient
from ..ops import matmul
from .base import Gradients


@register_gradient("BatchMatMul", inputs_to_save=("a", "b"))
def batch_matmul_grad(
    dy: Tensor, a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool
) -> Gradients:
    def for_a() -> Tensor:
        return (
            matmul(b, dy, transpose_b, True)
            if transpose_a
            else matmul(dy, b, False, not transpose_b)
        )

    def for_b() -> Tensor:
        return matmul(dy, a, True, transpose_a) if transpose_b else matmul(a, dy, not transpose_a)

    return {"a": for_a, "b": for_b}
