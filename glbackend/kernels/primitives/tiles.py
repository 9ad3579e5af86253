"""Large matrix products through shared memory: an extra for compute dispatch."""

from __future__ import annotations

from dataclasses import dataclass

from ...engine import Backend, Tensor
from ...glsl import GPGPUProgram, Size
from ...shapes import Shape, ceil_div
from .blocks import arrange

_TILE = 128
_FEWEST_TILES = 64  # with fewer work groups, most of a big GPU would idle
_DEEPEST = 2048  # texels; longer sums are split, which only the blocked program does


@dataclass(frozen=True)
class TiledProductProgram(GPGPUProgram):
    shader = "matmul/tile.glsl"
    variable_names = ("left", "right")
    block_texels = 16
    group_size = 256
    output_shape: Shape
    row_blocks: Size[int]
    column_blocks: Size[int]
    row_stride: Size[int]
    left_stride: Size[int]
    right_stride: Size[int]
    channel_texels: Size[int]
    column_texels: Size[int]

    @property
    def loop_steps(self) -> int:
        return 7 * ceil_div(self.channel_texels, 4)


def suits_tiles(backend: Backend, batches: int, rows: int, depth: int, columns: int) -> bool:
    tiles = ceil_div(rows, _TILE) * ceil_div(columns, _TILE)
    is_mostly_full = rows * columns >= 0.75 * tiles * _TILE**2
    is_large = batches * tiles >= _FEWEST_TILES and 16 <= depth <= 4 * _DEEPEST
    return backend.dispatch == "compute" and is_large and is_mostly_full


def tiled_product(
    backend: Backend,
    left: Tensor,
    right: Tensor,
    batch: tuple[int, int, int],
    rows: int,
    row_stride: int,
    columns: int,
) -> Tensor:
    """`batch` is its extent and its stride in each operand. Strides count texels."""
    batches, left_stride, right_stride = batch
    row_blocks, column_blocks = (16 * ceil_div(extent, _TILE) for extent in (rows, columns))
    program = TiledProductProgram(
        (1, batches, row_blocks, column_blocks, 8, 2, 4),
        row_blocks,
        column_blocks,
        row_stride,
        left_stride,
        right_stride,
        left.shape[-1] // 4,
        right.shape[-1] // 4,
    )
    return arrange(backend, backend.run_webgl_program(program, [left, right]), rows, columns)
