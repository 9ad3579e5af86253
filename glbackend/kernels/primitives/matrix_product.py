"""Batched matrix multiplication: brings the operands into the form that a product reads."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from ...common.dtypes import DType
from ...common.shapes import Shape, broadcast_shapes, broadcast_strides, ceil_div, round_up
from ...common.symbols import hint
from ...common.views import padded_view
from ...engine import Backend, Tensor
from ...engine.compound import CompoundProgram
from ...glsl.expression import Expression, Move
from .elementwise import IDENTITY, elementwise
from .product import FEW_ROWS, Product
from .remap import Axis, pad_to, remap


class _Sweep(NamedTuple):
    """An axis of the batch, and the texels that a step along it moves in each operand."""

    extent: int
    left: int
    right: int


@dataclass(frozen=True)
class MatMulProgram(CompoundProgram):
    """`a @ b`, with batch axes that broadcast. Neither is empty."""

    output_shape: Shape
    dtype: DType
    transpose_a: bool = False
    transpose_b: bool = False

    def run(self, backend: Backend, *inputs: Tensor) -> Tensor:
        a, b = (x.read_as(x.shape, self.dtype) for x in inputs)
        return multiply_matrices(backend, a, b, self.transpose_a, self.transpose_b)


def multiply_matrices(
    backend: Backend, a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """The passes of a `MatMulProgram`. The result has the product's elements, but not its shape."""
    if _rows(b, not transpose_b) == 1 < _rows(a, transpose_a):
        # A single column would fill one lane in four. The same numbers as a row fill all.
        a, b, transpose_a, transpose_b = b, a, not transpose_b, not transpose_a
    rows, columns = _rows(a, transpose_a), _rows(b, not transpose_b)
    depth = round_up(_rows(a, not transpose_a), 4)
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    right_matrix = (columns, depth) if transpose_b else (depth, round_up(columns, 4))
    if len(_sweeps(batch, a.shape[:-2], b.shape[:-2], 1, 1)) > 3:
        a, b = (elementwise(backend, IDENTITY, [x], x.dtype, shape=(*batch, 1, 1)) for x in (a, b))

    sweeps = _sweeps(
        batch, a.shape[:-2], b.shape[:-2], rows * depth // 4, math.prod(right_matrix) // 4
    )
    left = _left_operand(backend, a, transpose_a, rows, depth)
    if sweeps and not sweeps[-1].right:  # these matrices share their right operand
        rows *= sweeps.pop().extent
    stack, left_strides, right_strides = zip(*[(1, 0, 0)] * (3 - len(sweeps)), *sweeps, strict=True)

    # A copy of the right operand would cost as much as a product with few rows.
    right_shape = (*b.shape[:-2], *right_matrix)
    reader: Expression = ()
    if right_shape != b.shape and hint(rows) > FEW_ROWS:
        b = pad_to(backend, b, right_shape)
    elif right_shape != b.shape:
        reader = Move(padded_view(b.shape, right_shape)).expression(b.dtype)
    product = Product(
        stack=stack,
        rows=rows,
        channel_texels=ceil_div(depth, 4),
        columns=columns,
        left_strides=left_strides,
        right_strides=right_strides,
        transposed=transpose_b,
        right_reader=reader,
        gathers=padded_as_read(backend, a.size != left.size),
    )
    return product.multiply(backend, left, b)


def padded_as_read(backend: Backend, is_padded: bool) -> tuple[str, ...]:
    """Name the left operand if a capture should pad its channels as it reads them.

    That doubles its fetches, which on the fragment path costs more than a pass does.
    """
    return ("left",) if is_padded and backend.dispatch == "compute" else ()


def _rows(x: Tensor, transposed: bool) -> int:
    return x.shape[-1 if transposed else -2]


def _left_operand(backend: Backend, x: Tensor, transposed: bool, rows: int, depth: int) -> Tensor:
    """Undo a transposition and pad with zeros, in one pass or none."""
    *batch, height, width = x.shape
    down, across = Axis(rows, width), Axis(depth, 1, 0, width)
    if transposed:
        down, across = Axis(rows, 1), Axis(depth, width, 0, height)
    moved = remap(backend, x, [Axis(math.prod(batch), height * width), down, across])
    return moved.read_as((*batch, rows, depth))


def _sweeps(batch: Shape, a: Shape, b: Shape, left_texels: int, right_texels: int) -> list[_Sweep]:
    """The batch's axes, without those of one step, and with neighbours joined where they can be."""
    merged: list[_Sweep] = []
    for extent, left, right in zip(
        batch, *(broadcast_strides(x, batch) for x in (a, b)), strict=True
    ):
        left, right = left * left_texels, right * right_texels
        if extent > 1:
            if merged and merged[-1][1:] == (left * extent, right * extent):
                extent *= merged.pop().extent
            merged.append(_Sweep(extent, left, right))
    return merged
