"""The ways in which a pass divides its output among invocations."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple


class Texels(Enum):
    """An invocation computes one texel. The members differ in how it calls the program."""

    BY_ELEMENT = "main(), in TF.js's dialect, once for each lane"
    BY_SCALAR = "computeValue(), once for each lane"
    BY_VECTOR = "computeValue(), once"
    WHOLE = "computeTexel(), once"


@dataclass(frozen=True)
class TexelBlocks:
    """An invocation computes consecutive texels."""

    texels: int


class Block(NamedTuple):
    """A part of a matrix: rows, by texels of columns."""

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
class MatrixBlocks:
    """The output is [matrices, rows, columns], and an invocation computes a block of one matrix."""

    block: Block
    tile: Tile | None = None
    team: int = 1  # invocations that each take a part of one block's sums
    row_texels: int = 1  # of the input rows along which the program moves cursors
    group_width: int = 64  # the blocks of a work group, if there is neither a tile nor a team
    strip: int | None = None  # if an invocation walks down so many blocks, of one texel each

    @property
    def blocks_each(self) -> int:
        return 1 if self.strip is None else self.strip


@dataclass(frozen=True)
class Patches:
    """It overwrites `count` runs of texels in an existing texture, and the others stay."""

    count: int

    @property
    def vertices(self) -> int:
        return 18 * self.count  # three rectangles; see runtime/patch_entry.glsl


@dataclass(frozen=True)
class Unrouted:
    """In a capture's graph: `program` chooses its passes once its sizes are known exactly."""

    program: Any
    signature: Any  # the shapes and dtypes of its inputs


Division = Texels | TexelBlocks | MatrixBlocks | Patches | Unrouted
