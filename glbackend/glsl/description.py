"""An immutable snapshot of a pass: all that building and fusing shaders needs to know."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..common.shapes import Shape, ceil_div
from .expression import Expression, loads_of
from .includes import Source
from .layout import Blocking
from .parameters import Parameter

MAX_INPUTS = 15  # GL 3.3 promises 16 texture units, and moderngl uses the last as scratch


class Block(NamedTuple):
    """What one invocation computes: rows, by texels of columns."""

    rows: int
    columns: int


class Tile(NamedTuple):
    """The blocks that one work group computes together, through shared memory."""

    block: Block
    row_blocks: int
    column_blocks: int

    @property
    def rows(self) -> int:
        return self.block.rows * self.row_blocks

    @property
    def columns(self) -> int:
        return self.block.columns * self.column_blocks

    @property
    def invocations(self) -> int:
        return self.row_blocks * self.column_blocks

    @property
    def shared_bytes(self) -> int:
        """For a slice of each operand, four texels deep: see matmul/tile.glsl."""
        return 16 * 4 * (self.rows + 4 * self.columns)


@dataclass(frozen=True)
class Description:
    """A program, an elementwise expression (the epilogue), or a program and then an epilogue.

    A program's variable either is an input of the pass, or is computed by its entry in `readers`.
    The pass's inputs are the former, and then the operands that all the expressions share.
    """

    name: str
    output_shape: Shape
    source: Source | None = None
    kind: str = "texel"
    variable_names: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    parameters: tuple[Parameter, ...] = ()
    loop_steps: int | None = None  # per invocation; None if the program does not say
    readers: tuple[tuple[str, Expression], ...] = ()
    epilogue: Expression = ()

    # How the work is shared out. A "matrix" program's output is [matrices, rows, columns].
    block: Block = Block(1, 1)  # noqa: RUF009 - immutable
    tile: Tile | None = None
    team: int = 1  # invocations that each take a part of one block's sums
    patches: int = 0  # texels that a "patch" program overwrites

    row_texels: int = 1  # of the rows along which the program moves cursors

    # What the compiler may rely on.
    streams: tuple[str, ...] = ()  # variables that are read about once, so may be computed instead
    gathers: tuple[str, ...] = ()  # variables that are worth reading through a cheap view
    is_partial: bool = False  # the results are sums, which must not be rounded to half floats

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        program = (self.source, self.defines, self.parameters)
        return hash((self.output_shape, program, self.readers, self.epilogue))

    @cached_property
    def size(self) -> int:
        return math.prod(self.output_shape)

    @cached_property
    def stored_variables(self) -> tuple[str, ...]:
        return tuple(name for name in self.variable_names if name not in dict(self.readers))

    @property
    def is_builtin(self) -> bool:
        return self.source is None or self.source.is_builtin

    @property
    def expressions(self) -> list[Expression]:
        return [*(reader for _, reader in self.readers), self.epilogue]

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        operands = [load.operand for part in self.expressions for load in loads_of(part)]
        count = max(operands, default=-1) + 1
        return self.stored_variables + tuple(f"operand{number}" for number in range(count))

    @cached_property
    def block_texels(self) -> int:
        return self.block.rows * self.block.columns

    @property
    def block_counts(self) -> tuple[int, int]:
        """The blocks down and across each matrix of a "matrix" program."""
        _, rows, columns = self.output_shape
        return ceil_div(rows, self.block.rows), ceil_div(columns, 4 * self.block.columns)

    @cached_property
    def invocations(self) -> int:
        if self.kind == "matrix":
            return self.output_shape[0] * math.prod(self.block_counts)
        return self.patches or ceil_div(self.size, 4 * self.block_texels)

    @cached_property
    def work(self) -> int:
        """A rough count of fetches and stores."""
        steps = 1 + self.team * (self.loop_steps or 0) + len(self.input_names)
        return self.invocations * self.block_texels * steps

    @property
    def needs_compute(self) -> bool:
        """Whether draw buffers cannot hold its blocks, or its invocations work together."""
        is_wide = self.kind == "matrix" and self.block.columns > 1
        return is_wide or self.block_texels > 8 or self.team > 1 or self.tile is not None

    def storage_on(self, stage: str) -> tuple[int, int, Blocking | None]:
        """The elements and planes of the texture that the pass writes, and their order."""
        if self.kind != "matrix":
            return self.size, self.block_texels, None
        if stage == "compute" or self.block_texels == 1:
            return self.size, 1, None
        _, rows, columns = self.output_shape
        elements = 4 * self.block_texels * self.invocations
        return elements, self.block_texels, Blocking(rows, columns // 4)
