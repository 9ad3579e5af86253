"""The blocked product behind both matrix multiplication and convolution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...engine import Backend, Tensor
from ...glsl import Define, GPGPUProgram, Size
from ...shapes import Shape, ceil_div
from .blocks import arrange, split_sum
from .tiles import suits_tiles, tiled_product

Triple = tuple[int, int, int]

# A bigger shader takes longer to compile, which only this many texel steps repay.
_WORTH_A_BIG_SHADER = 500_000
# Software renderers store slowly from compute shaders. Bigger blocks make up for it in long sums.
_WORTH_COMPUTE, _WORTH_COMPUTE_STEPS = 25_000_000, 96


class Sweep(NamedTuple):
    """An axis of the work, and the texels that a step along it moves in each operand."""

    extent: int
    left: int
    right: int = 0


@dataclass(frozen=True)
class BlockProductProgram(GPGPUProgram):
    shader = "matmul/block.glsl"
    variable_names = ("left", "right")
    output_shape: Shape
    rows: Define[int]
    columns: Define[int]
    window: Define[int]
    row_blocks: Size[int]
    column_blocks: Size[int]
    row_stride: Size[int]
    channel_texels: Size[int]
    column_texels: Size[int]
    outer_extents: Size[Triple]
    left_strides: Size[Triple]
    right_strides: Size[Triple]
    tap_extents: Size[Triple]
    tap_strides: Size[Triple]
    total_steps: Size[int]
    steps_per_part: Size[int]

    @property
    def block_texels(self) -> int:
        return self.rows * self.columns

    @property
    def loop_steps(self) -> int:
        return self.steps_per_part


def merge_sweeps(sweeps: Sequence[Sweep]) -> list[Sweep]:
    """Drop axes of one step, and join neighbours that run on from each other."""
    merged: list[Sweep] = []
    for extent, left, right in sweeps:
        if merged and merged[-1][1:] == (left * extent, right * extent):
            extent *= merged.pop().extent
        if extent != 1:
            merged.append(Sweep(extent, left, right))
    return merged


def block_product(
    backend: Backend,
    left: Tensor,
    right: Tensor,
    positions: Sequence[Sweep],
    taps: Sequence[Sweep],
    columns: int,
) -> Tensor:
    """Compute out[p, n] = sum over taps t and channels c of left[p + t, c] * right[p][t, c, n].

    The last axis of `left` (channels) and the last two of `right` (channels, columns) must be
    padded with zeros to multiples of 4. After merging, there may be three axes of taps, and of
    positions three that move through `right` and a last one that does not.
    The result is [positions, columns], with the positions' axes in no particular grouping.
    """
    outer = merge_sweeps(positions)
    row = outer.pop() if outer and not outer[-1].right else Sweep(1, 0)
    outer_extents, left_strides, right_strides = _as_triples(outer)
    tap_extents, tap_strides, _ = _as_triples([tap for tap in taps if tap.extent > 1])
    channel_texels, column_texels = left.shape[-1] // 4, right.shape[-1] // 4
    batches = math.prod(outer_extents)

    steps = math.prod(tap_extents) * channel_texels
    is_plain = steps == channel_texels and len(outer) <= 1
    if is_plain and suits_tiles(backend, batches, row.extent, 4 * steps, columns):
        batch = outer[0] if outer else Sweep(1, 0)
        return tiled_product(backend, left, right, batch, row.extent, row.left, columns)

    work = batches * row.extent * column_texels * steps
    is_large = work >= _WORTH_A_BIG_SHADER
    window = 1
    if is_large and tap_strides[2] == row.left and row.extent >= 4:
        window = next((size for size in (5, 4, 3, 2) if tap_extents[2] % size == 0), 1)
    shapes = _block_shapes(backend, work, steps, window)
    block_rows, block_columns = _cheapest(shapes, row.extent, column_texels, window)
    row_blocks = ceil_div(row.extent, block_rows)
    column_blocks = ceil_div(column_texels, block_columns)
    parts, steps_per_part = split_sum(
        backend, steps // window, batches * row_blocks * column_blocks
    )

    program = BlockProductProgram(
        (parts, batches, row_blocks, column_blocks, block_rows, block_columns, 4),
        block_rows,
        block_columns,
        window,
        row_blocks,
        column_blocks,
        row.left,
        channel_texels,
        column_texels,
        outer_extents,
        left_strides,
        right_strides,
        (tap_extents[0], tap_extents[1], tap_extents[2] // window),
        (tap_strides[0], tap_strides[1], tap_strides[2] * window),
        steps // window,
        steps_per_part,
    )
    blocks = backend.run_webgl_program(program, [left, right], left.dtype)
    return arrange(backend, blocks, row.extent, columns)


def _as_triples(sweeps: Sequence[Sweep]) -> tuple[Triple, Triple, Triple]:
    extents, left, right = zip(*[Sweep(1, 0)] * (3 - len(sweeps)), *sweeps, strict=True)
    return extents, left, right


def _block_shapes(backend: Backend, work: int, steps: int, window: int) -> list[tuple[int, int]]:
    """The blocks worth compiling, in rows and texels."""
    shapes = [(8, 1), (1, 1)]
    if work < _WORTH_A_BIG_SHADER:
        return shapes
    if window > 1:
        return [*shapes, (8, 2)] if backend.dispatch == "compute" else shapes
    is_long = work >= _WORTH_COMPUTE and steps >= _WORTH_COMPUTE_STEPS
    if backend.dispatch == "compute" or (backend.routes.has_big_blocks and is_long):
        shapes += [(8, 2), (16, 2)]
    return [*shapes, (4, 2)]


def _cheapest(
    shapes: list[tuple[int, int]], rows: int, column_texels: int, window: int
) -> tuple[int, int]:
    def fetches(shape: tuple[int, int]) -> int:
        blocks = ceil_div(rows, shape[0]) * ceil_div(column_texels, shape[1])
        return blocks * (shape[0] + window - 1 + 4 * window * shape[1])

    return min(shapes, key=fetches)
