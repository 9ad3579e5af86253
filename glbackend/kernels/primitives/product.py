"""The programs behind both matrix multiplication and convolution, and the choice between them."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from ...common.shapes import Shape, ceil_div, round_up
from ...common.templates import hinted
from ...device.profile import DeviceProfile
from ...engine import Backend, Tensor
from ...engine.compound import CompoundProgram, Signature
from ...glsl import Define, Description, Size
from ...glsl.description import Body, Promises
from ...glsl.division import Block, Tile, Unrouted
from ...glsl.expression import Expression
from ...glsl.includes import load
from .blocks import LONGEST_PART, SumProgram, share_sums
from .reduce import SUM, reduce
from .remap import pad_to
from .sliding import Overlap, SlidingProgram, Triple, Volume

FEW_ROWS = 8  # one block of them reads each weight just once
_FEW_COLUMNS = 4  # with so few, a window saves more than a wide block
_LEAST_TILE_FILL = 0.7  # tiles that hang further over the result's edges waste too much work
_TOY_SHARE = 64  # a product this many times smaller than a large one is from no real network
_TILE_DEPTH = 4  # texels of the inner axis that a work group stages at a time
_NO_WINDOW = Volume((1, 1, 1), (1, 1, 1), (1, 1, 1), (1, 1, 1), (0, 0, 0), (1, 1, 1))


@dataclass(frozen=True, kw_only=True)
class _ProductProgram(SumProgram, SlidingProgram):
    """matmul/operands.glsl explains the fields."""

    variable_names = ("left", "right")
    readers: tuple[tuple[str, Expression], ...]
    gathers: tuple[str, ...]
    convolves: Define[bool]
    transposed: Define[bool]
    channel_texels: Size[int]
    column_texels: Size[int]
    stack: Size[Triple]
    left_strides: Size[Triple]
    right_strides: Size[Triple]


@dataclass(frozen=True, kw_only=True)
class BlockProductProgram(_ProductProgram):
    shader = "matmul/block.glsl"
    window: Define[int]
    step: Define[int]
    spacing: Size[int]
    jumps: Define[bool]

    @property
    def row_texels(self) -> int:
        return self.channel_texels


@dataclass(frozen=True, kw_only=True)
class TiledProductProgram(_ProductProgram):
    shader = "matmul/tile.glsl"
    tile: Tile
    depth: Define[int] = _TILE_DEPTH


@dataclass(frozen=True, kw_only=True)
class Product(CompoundProgram):
    """A stack of products of [rows, channels] by [channels, columns], or a convolution.

    The operands' channels, and the columns of a right one that is not `transposed`, must be padded
    with zeros to whole texels. Strides count texels. With a `volume`, the left operand is
    [stack, *space, channels], the right one [*taps, channels, columns], and the rows are pixels.
    """

    stack: Triple
    rows: int
    channel_texels: int
    columns: int
    left_strides: Triple = (0, 0, 0)
    right_strides: Triple = (0, 0, 0)
    transposed: bool = False
    volume: Volume | None = None
    right_reader: Expression = ()  # if the right operand is padded or unpacked as it is read
    gathers: tuple[str, ...] = ()

    @property
    def steps(self) -> int:
        return math.prod((self.volume or _NO_WINDOW).filter_size) * self.channel_texels

    @property
    def output_shape(self) -> Shape:
        return math.prod(self.stack), self.rows, round_up(self.columns, 4)

    def likeness(self, profile: DeviceProfile) -> Hashable:
        """Equal for products whose routes are likely to have one shader. It adds no guards."""
        plain = hinted(self)
        window, step, _ = plain._overlap(profile)
        return self.transposed, self.volume is None, window, step, plain.rows == 1

    def outline(self, signature: Signature) -> Description:
        """The best route changes at many sizes, and fusion need not know it."""
        source, names = load(BlockProductProgram.shader), _ProductProgram.variable_names
        body = Body(source, Unrouted(self, signature), names, (), (), self.steps, Promises())
        return Description("Product", self.output_shape, body, self._readers)

    def multiply(self, backend: Backend, left: Tensor, *right: Tensor) -> Tensor:
        """Return [matrices, rows, columns].

        `right` is the right operand, or the operands of `right_reader`.
        """
        sums = backend.run_webgl_program(self, [left, *right], left.dtype)
        return pad_to(backend, sums, (*sums.shape[:2], self.columns))

    def run(self, backend: Backend, *inputs: Tensor) -> Tensor:
        profile = backend.device_profile
        sums = backend.run_webgl_program(self._tiled(profile) or self._blocked(profile), inputs)
        size = math.prod(self.output_shape)
        return reduce(backend, sums.read_as((sums.size // size, size)), SUM, [0])

    @property
    def _readers(self) -> tuple[tuple[str, Expression], ...]:
        return (("right", self.right_reader),) if self.right_reader else ()

    def _tiled(self, profile: DeviceProfile) -> SumProgram | None:
        matrices = math.prod(self.stack)
        result = (
            (1, matrices * self.rows, self.columns)
            if self.volume
            else (matrices, self.rows, self.columns)
        )
        if profile.routes.usual != "compute" or not _TILE_DEPTH <= self.steps <= LONGEST_PART:
            return None
        tile = next((tile for tile in profile.tiles if _suits(tile, profile, result)), None)
        if tile is None:
            return None
        return TiledProductProgram(
            **self._fields(("left", "right")),
            output_shape=(*result[:2], round_up(self.columns, 4)),
            stack=self.stack,
            tile=tile,
            block=tile.block,
            team=1,
            group_width=tile.column_blocks,
            exact=False,
            total_steps=self.steps,
            steps_per_part=self.steps,
        )

    def _overlap(self, profile: DeviceProfile) -> Overlap:
        if not (volume := self.volume):
            return Overlap(1, 1, 1)
        costs = profile.costs
        # A network has 3x3 layers of many sizes. Taking the same window, they share a shader.
        is_toy = _TOY_SHARE * self._work < costs.big_shader_steps
        is_large = self._work >= costs.big_shader_steps and volume.output_size[2] >= 4
        has_window = (volume.filter_size[2] == 3 and not is_toy) or is_large
        # A wide block saves as many fetches as a window, and its shader serves every filter.
        if _usual_wide_block(profile) and self.columns > _FEW_COLUMNS:
            has_window = False
        return Overlap.along(volume, 2, costs.widest_window if has_window else 1)

    def _blocked(self, profile: DeviceProfile) -> SumProgram:
        stack, rows, overlap = self.stack, self.rows, self._overlap(profile)
        costs, most_rows = profile.costs, profile.tallest_block
        if self.right_reader and not costs.spills_cheaply:  # its formula takes registers too
            most_rows = min(most_rows, 4)
        if volume := self.volume:  # a matrix is a plane of pixels, or for a window a row
            depth, height, width = volume.output_size
            lines, rows = (1, height * width) if overlap.window == 1 else (height, width)
            stack = (math.prod(stack), depth, lines)
        result = (math.prod(stack), rows, self.columns)

        def fetches(block: Block) -> int:
            blocks = ceil_div(rows, block.rows) * ceil_div(self.columns, 4 * block.columns)
            inputs = (block.rows - 1) * overlap.step + overlap.window
            return blocks * (inputs + 4 * overlap.window * block.columns)

        # Where teams would have to share the sums, shorter blocks give more invocations, and leave
        # the team its registers.
        is_starved = self._work // self.steps < most_rows * costs.busy_invocations
        in_teams = profile.routes.usual == "compute" and costs.largest_team > 1 and is_starved
        tallest = min(4 if in_teams else 8, most_rows, overlap.most_rows)
        wide = _usual_wide_block(profile) if overlap.window == 1 else None
        blocks = [wide if wide and rows > 2 else Block(tallest, 1), Block(1, 1)]
        if self._work >= costs.big_shader_steps:  # this repays a shader of its own
            # A convolution's rows change with the picture, and each height would be a new shader.
            heights = [tallest] if wide and volume else [tallest, min(4, most_rows)]
            blocks = [*(Block(n, 1) for n in heights), *blocks, *self._big_blocks(profile, overlap)]
        reads_once = not volume and rows <= FEW_ROWS and not self.right_reader
        return BlockProductProgram(
            **self._fields(("right",) * reads_once + self.gathers),
            **share_sums(profile, result, min(blocks, key=fetches), self.steps // overlap.window),
            **overlap._asdict(),
            stack=stack,
            jumps=costs.jumps_in_sums,
        )

    @property
    def _work(self) -> int:
        return math.prod(self.stack) * self.rows * ceil_div(self.columns, 4) * self.steps

    def _big_blocks(self, profile: DeviceProfile, overlap: Overlap) -> list[Block]:
        costs, texels = profile.costs, self._work // self.steps
        if not profile.routes.has_big_blocks or (overlap.window > 1 and costs.spills_cheaply):
            return []
        blocks = costs.big_blocks[:1] if overlap.window > 1 else costs.big_blocks
        return [b for b in blocks if texels >= math.prod(b) * costs.busy_invocations]

    def _fields(self, gathers: tuple[str, ...]) -> dict[str, Any]:
        return {
            **(self.volume or _NO_WINDOW)._asdict(),
            "readers": self._readers,
            "gathers": gathers,
            "convolves": self.volume is not None,
            "transposed": self.transposed,
            "channel_texels": self.channel_texels,
            "column_texels": ceil_div(self.columns, 4),
            "left_strides": self.left_strides,
            "right_strides": self.right_strides,
        }


def _usual_wide_block(profile: DeviceProfile) -> Block | None:
    """Where registers are no object, even a small product does best with a big block."""
    is_usual = profile.costs.spills_cheaply and profile.routes.has_big_blocks
    return next(iter(profile.costs.big_blocks), None) if is_usual else None


def _suits(tile: Tile, profile: DeviceProfile, result: Shape) -> bool:
    matrices, rows, columns = result
    tiles = ceil_div(rows, tile.rows) * ceil_div(columns, 4 * tile.columns)
    is_mostly_full = rows * columns >= _LEAST_TILE_FILL * tiles * tile.rows * 4 * tile.columns
    return is_mostly_full and matrices * tiles >= profile.costs.fewest_tiles
