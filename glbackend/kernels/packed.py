"""Products and lookups over a packed matrix, which unpack it as they go.

A matrix of [depth, columns] is cut into blocks down its columns, and a weight is
`(code - zero) * scale`. `words` holds the unsigned codes, one column after another, each filled up
to whole blocks. `scales` and `zeros` are [blocks, columns]. Without `zeros`, the middle code is 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..common.dtypes import FLOAT32, INT32, NUMBER
from ..common.errors import ArgumentError
from ..common.packing import Packing
from ..common.shapes import Shape, as_axis, as_int, ceil_div, check_shape, in_values, round_up
from ..common.views import Axis, View, join, padded_view, view_of
from ..engine import Backend, Tensor, forms, register_kernel, run_kernel
from ..engine.compound import CompoundProgram
from ..glsl import Define, ExpressionProgram, Size
from ..glsl.division import Block
from ..glsl.expression import Apply, Constant, Expression, Load, Within
from .gathering import GatherProgram
from .primitives.blocks import SumProgram, finish_sums, share_sums
from .primitives.elementwise import cast, fill
from .primitives.matrix_product import multiply_matrices
from .primitives.product import Product
from .primitives.remap import pad_to

_TEXEL_BITS = 128
_LEAST_TILED_ROWS = 64  # from here on a GPU's tiles, which unpack into shared memory, are quicker


@dataclass(frozen=True, kw_only=True)
class PackedProductProgram(SumProgram):
    shader = "packed/product.glsl"
    bits: Define[int]
    one_row: Define[bool]
    unrolled: Define[bool]
    has_zeros: Define[bool]
    small_blocks: Define[bool]
    block_shift: Size[int]
    column_texels: Size[int]

    @property
    def variable_names(self) -> tuple[str, ...]:
        # Constants are prepared in this order, so the words take the room that the others free.
        return ("left", "scales", *["zeros"] * self.has_zeros, "words")

    @property
    def row_texels(self) -> int:
        return self.total_steps * 32 // self.bits

    @property
    def loop_steps(self) -> int:
        return 5 * self.steps_per_part  # a step, and its four words


@dataclass(frozen=True)
class PackedGatherProgram(GatherProgram):
    """A lookup whose table is computed as it is read."""

    readers: tuple[tuple[str, Expression], ...]


@dataclass(frozen=True)
class UnpackProgram(ExpressionProgram):
    """Writes a packed matrix out as floats."""

    output_shape: Shape
    weights: Expression

    @property
    def expression(self) -> Expression:
        return self.weights


class _Matrix(NamedTuple):
    words: Tensor
    scales: Tensor
    zeros: Tensor | None
    depth: int
    bits: int
    block: int

    @property
    def columns(self) -> int:
        return self.scales.shape[1]

    @property
    def stored_depth(self) -> int:
        return len(self.scales) * self.block

    @property
    def operands(self) -> list[Tensor]:
        return [self.words, self.scales, *([] if self.zeros is None else [self.zeros])]

    def read_through(self, view: View) -> Expression:
        """The weights, from `operands`. The view's source is [columns, stored_depth]."""
        columns, blocks = self.columns, len(self.scales)
        to_blocks = view_of([Axis(columns, 1), Axis(blocks, columns), Axis(self.block, 0)])
        of_block = join((view,), (to_blocks,))
        terms = (
            Load(0, (view,), Packing(self.bits)),
            Constant(2 ** (self.bits - 1), INT32) if self.zeros is None else Load(2, of_block),
            Load(1, of_block),
            Apply("opDequantize", "packed/values.glsl", (0, 1, 2), FLOAT32),
        )
        if not view.is_padded:
            return terms
        return (*terms, Constant(0, FLOAT32), Within((view,), (3, 4)))


@dataclass(frozen=True)
class PackedMatMulProgram(CompoundProgram):
    """Its inputs are a matrix of floats, and then a packed matrix's `operands`."""

    output_shape: Shape
    depth: int
    bits: int
    block: int
    transpose_b: bool

    def run(self, backend: Backend, *inputs: Tensor) -> Tensor:
        left, words, scales, *zeros = inputs
        b = _Matrix(words, scales, zeros[0] if zeros else None, self.depth, self.bits, self.block)
        profile, is_plain = backend.device_profile, _has_whole_texels(b) and not self.transpose_b
        # Unpacking once is quicker, and then the floats take less room than the activations do.
        has_many_rows = left.shape[0] * (b.depth + b.columns) >= b.depth * b.columns
        if has_many_rows or (profile.costs.has_few_registers and not is_plain):
            view = padded_view((b.columns, b.stored_depth), (b.columns, b.depth))
            unpack = UnpackProgram((b.columns, b.depth), b.read_through(view))
            floats = backend.run_webgl_program(unpack, b.operands, FLOAT32)
            return multiply_matrices(backend, left, floats, transpose_b=not self.transpose_b)
        has_tiles = backend.dispatch == "compute" and profile.tiles
        if is_plain and not (has_tiles and left.shape[0] >= _LEAST_TILED_ROWS):
            return _multiply_words(backend, left, b)
        return _multiply_through_reader(backend, left, b, self.transpose_b)


def as_bits(bits: int) -> int:
    if (count := as_int(bits, "bits")) not in (2, 4, 8):
        raise ArgumentError(f"bits must be 2, 4 or 8, got {bits}")
    return count


def _checked(backend: Backend, matrix: _Matrix) -> _Matrix:
    words, scales, zeros, depth, bits, block = matrix
    depth, block = as_int(depth, "depth", minimum=0), as_int(block, "block", minimum=1)
    bits = as_bits(bits)
    if scales.ndim != 2 or len(scales) != ceil_div(depth, block):
        raise ArgumentError(
            f"{depth} rows in blocks of {block} need a matrix of {ceil_div(depth, block)} rows of "
            f"scales, got shape {scales.shape}"
        )
    if zeros is not None and zeros.shape != scales.shape:
        raise ArgumentError(f"zeros has shape {zeros.shape}, but scales has {scales.shape}")
    check_shape(words.shape, "words", (ceil_div(scales.size * block * bits, 32),))
    return _Matrix(words, cast(backend, scales, FLOAT32), zeros, depth, bits, block)


def _unpacked(
    words: Tensor, scales: Tensor, depth: int, bits: int, block: int, zeros: Tensor | None = None
) -> Tensor:
    """The whole matrix, in other kernels."""
    blocks, columns = scales.shape
    fields = (words.reshape(-1, 1) >> np.arange(0, 32, bits)) & (2**bits - 1)
    codes = fields.reshape(-1)[: scales.size * block].reshape(columns, blocks, block)
    middle = 2 ** (bits - 1) if zeros is None else zeros.reshape(blocks, 1, columns)
    weights: Tensor = (codes.transpose(1, 2, 0) - middle) * scales.reshape(blocks, 1, columns)
    return weights.reshape(blocks * block, columns)[:depth].astype(FLOAT32)


def _product_of_unpacked(a: Tensor, transpose_b: bool, **matrix: Any) -> Any:
    b = _unpacked(**matrix)
    return a.astype(FLOAT32) @ (b.T if transpose_b else b)


def _rows_of_unpacked(indices: Tensor, axis: int, **matrix: Any) -> Any:
    table = _unpacked(**matrix)
    return run_kernel("GatherV2", [table.T if axis % 2 else table, indices])


def _form(of_unpacked: Callable[..., Any], count: int) -> forms.Form:
    """Where each example of a batch has its own matrix, those are unpacked."""
    return forms.LastAxes(count, ("words", "scales", "zeros"), forms.Composite(of_unpacked))


@register_kernel(
    "PackedMatMul", dtypes=NUMBER, indices=("words",), form=_form(_product_of_unpacked, 1)
)
def packed_matmul(
    backend: Backend,
    a: Tensor,
    words: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    *,
    depth: int,
    bits: int,
    block: int,
    transpose_b: bool = False,
) -> Tensor:
    """The last axis of `a` times the matrix, or with `transpose_b` its transpose."""
    b = _checked(backend, _Matrix(words, scales, zeros, depth, bits, block))
    inner, outer = (b.columns, b.depth) if transpose_b else (b.depth, b.columns)
    if a.shape[-1:] != (inner,):
        raise ArgumentError(f"inner sizes differ, for shapes {a.shape} and {(inner, outer)}")
    rows, shape = math.prod(a.shape[:-1]), (*a.shape[:-1], outer)
    if not inner or not rows * outer:
        return fill(backend, shape, 0, FLOAT32)

    program = PackedMatMulProgram(shape, b.depth, b.bits, b.block, bool(transpose_b))
    left = cast(backend, a, FLOAT32).read_as((rows, inner))
    return backend.run_webgl_program(program, [left, *b.operands])


def _has_whole_texels(b: _Matrix) -> bool:
    """Whether each column is whole texels, and each block a power of two of words."""
    block_bits = b.block * b.bits
    is_regular = block_bits >= 32 and not block_bits & (block_bits - 1)
    return is_regular and not b.stored_depth * b.bits % _TEXEL_BITS


def _multiply_words(backend: Backend, left: Tensor, b: _Matrix) -> Tensor:
    profile, rows = backend.device_profile, left.shape[0]
    costs = profile.costs
    block_bits, column_texels = b.block * b.bits, ceil_div(b.columns, 4)
    height = min(2 if rows == 1 else 4 if rows <= 4 else 8, profile.tallest_block)
    if not costs.spills_cheaply:  # a word of 2-bit codes is 16 weights, for each texel of a block
        height = 1 if b.bits == 2 or costs.has_few_registers else min(height, 4)
    result, block = (1, column_texels, 4) if rows == 1 else (1, rows, b.columns), Block(height, 1)
    program = PackedProductProgram(
        **share_sums(profile, result, block, b.stored_depth * b.bits // _TEXEL_BITS),
        bits=b.bits,
        has_zeros=b.zeros is not None,
        small_blocks=block_bits < _TEXEL_BITS,
        block_shift=(block_bits // 32).bit_length() - 1,
        column_texels=column_texels,
        one_row=rows == 1,
        unrolled=rows == 1 and costs.spills_cheaply,
    )
    by_block = [pad_to(backend, x, (len(x), round_up(b.columns, 4))) for x in b.operands[1:]]
    left = pad_to(backend, left, (rows, b.stored_depth))
    sums = backend.run_webgl_program(program, [left, *by_block, b.words])
    sums = finish_sums(backend, sums, result)
    return pad_to(backend, sums.read_as((rows, sums.size // rows)), (rows, b.columns))


def _multiply_through_reader(
    backend: Backend, left: Tensor, b: _Matrix, transpose_b: bool
) -> Tensor:
    """An ordinary product, which takes any layout, and unpacks a texel at each fetch."""
    rows, inner = left.shape
    stored_rows = round_up(b.columns, 4) if transpose_b else b.columns
    view = view_of(
        [Axis(stored_rows, b.stored_depth, 0, b.columns), Axis(round_up(b.depth, 4), 1, 0, b.depth)]
    )
    product = Product(
        stack=(1, 1, 1),
        rows=rows,
        channel_texels=ceil_div(inner, 4),
        columns=b.depth if transpose_b else b.columns,
        transposed=not transpose_b,
        right_reader=b.read_through(view),
    )
    return product.multiply(backend, pad_to(backend, left, (rows, round_up(inner, 4))), *b.operands)


@register_kernel(
    "PackedGather", dtypes=NUMBER, indices=("indices", "words"), form=_form(_rows_of_unpacked, 0)
)
def packed_gather(
    backend: Backend,
    indices: Tensor,
    words: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    *,
    depth: int,
    bits: int,
    block: int,
    axis: int = 0,
) -> Tensor:
    """A row of the matrix for each index, or with `axis=1` a column. Out of range gives zeros."""
    table = _checked(backend, _Matrix(words, scales, zeros, depth, bits, block))
    axes = [Axis(table.depth, 1), Axis(table.columns, table.stored_depth)]
    picked, kept = axes[::-1] if as_axis(axis, 2) else axes
    shape = (*indices.shape, kept.extent)
    if not picked.extent or not math.prod(shape):
        return fill(backend, shape, 0, FLOAT32)
    program = PackedGatherProgram(
        shape,
        1,
        (picked.extent,),
        1,
        indices.size,
        *in_values(kept.extent),
        readers=(("x", table.read_through(view_of([picked, kept]))),),
    )
    return backend.run_webgl_program(program, [indices, *table.operands], FLOAT32)
