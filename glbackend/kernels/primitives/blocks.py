"""What blocked kernels share: the choice of a block's shape, and the pass that unpacks blocks."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...engine import Backend, Tensor
from ...glsl import LOOP_BUDGET, Define, GPGPUProgram, Size
from ...shapes import Shape, ceil_div, rows_a_texel

_LONGEST_PART = 2048  # steps; short enough for float32 sums to stay accurate
_SHORTEST_PART = 32


@dataclass(frozen=True)
class ArrangeProgram(GPGPUProgram):
    """The heavy program is the same whatever follows it: `jit` fuses biases and the like here."""

    shader = "matmul/arrange.glsl"
    variable_names = ("blocks",)
    output_shape: Shape
    rows: Size[int]
    columns: Size[int]
    rows_a_texel: Define[int]
    block_counts: Size[tuple[int, int]]
    block_shifts: Size[tuple[int, int]]
    is_split: Define[bool]
    parts: Size[int]
    part_texels: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.parts * 4 if self.is_split else 0


def arrange(backend: Backend, blocks: Tensor, rows: int, columns: int) -> Tensor:
    """Turn a block program's output into [outer, rows, columns], summing its parts.

    `blocks` is [parts, outer, row blocks, column blocks, block height, block width in texels, 4].
    """
    parts, outer, row_blocks, column_blocks, block_rows, block_columns, _ = blocks.shape
    program = ArrangeProgram(
        (outer, rows, columns),
        rows,
        columns,
        rows_a_texel(columns),
        (row_blocks, column_blocks),
        (block_rows.bit_length() - 1, block_columns.bit_length() - 1),
        parts > 1,
        parts,
        math.prod(blocks.shape[1:-1]),
    )
    return backend.run_webgl_program(program, [blocks], blocks.dtype)


def split_sum(backend: Backend, steps: int, blocks: int) -> tuple[int, int]:
    """Share a sum among parts, for the loop budget and to keep the device busy.

    Returns the number of parts and the steps in each.
    """
    busy = backend.device_profile.busy_invocations
    parts = max(ceil_div(steps, _LONGEST_PART), min(busy // blocks, steps // _SHORTEST_PART))
    steps_per_part = ceil_div(steps, min(parts, LOOP_BUDGET // 4))
    return ceil_div(steps, steps_per_part), steps_per_part
