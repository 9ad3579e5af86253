"""Gradients of the kernels over a packed matrix. Its codes have none."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from .. import ops
from ..engine import Tensor
from ..ops import PackedMatrix
from .base import Gradients, register_gradient
from .picks import sum_at

_MATRIX = ("words", "scales", "zeros")


def _of_blocks(matrix: PackedMatrix, of_weights: Callable[[], Tensor]) -> Gradients:
    """The gradients of the scales and the zeros, given that of the unpacked weights."""
    blocks, columns = matrix.scales.shape

    def block_sums(x: Tensor) -> Tensor:
        padded = ops.pad(x, [(0, blocks * matrix.block - matrix.depth), (0, 0)])
        return padded.reshape(blocks, matrix.block, columns).sum(1)

    def for_scales() -> Tensor:
        steps = replace(matrix, scales=ops.ones((blocks, columns))).unpack()
        return block_sums(of_weights() * steps)

    return {"scales": for_scales, "zeros": lambda: -block_sums(of_weights()) * matrix.scales}


@register_gradient("PackedMatMul", inputs_to_save=("a", *_MATRIX))
def packed_matmul_grad(
    dy: Tensor,
    a: Tensor,
    words: Tensor,
    scales: Tensor,
    depth: int,
    bits: int,
    block: int,
    transpose_b: bool,
    zeros: Tensor | None = None,
) -> Gradients:
    matrix = PackedMatrix(words, scales, zeros, depth, bits, block)

    def of_weights() -> Tensor:
        rows, pair = math.prod(a.shape[:-1]), (dy, a) if transpose_b else (a, dy)
        left, right = (x.reshape(rows, x.shape[-1]) for x in pair)
        return ops.matmul(left, right, transpose_a=True)

    return {
        "a": lambda: ops.matmul(dy, matrix, transpose_b=not transpose_b),
        **_of_blocks(matrix, of_weights),
    }


@register_gradient("PackedGather", inputs_to_save=("indices", *_MATRIX))
def packed_gather_grad(
    dy: Tensor,
    indices: Tensor,
    words: Tensor,
    scales: Tensor,
    depth: int,
    bits: int,
    block: int,
    axis: int,
    zeros: Tensor | None = None,
) -> Gradients:
    matrix = PackedMatrix(words, scales, zeros, depth, bits, block)

    def of_weights() -> Tensor:
        shape = (matrix.T if axis % 2 else matrix).shape
        sums = sum_at(dy, indices, (1, *shape)).reshape(shape)
        return sums.T if axis % 2 else sums

    return _of_blocks(matrix, of_weights)
