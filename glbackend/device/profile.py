"""All that depends on the driver, in one value: what it can do, its bugs, and what work costs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..common.errors import DeviceError
from ..common.shapes import as_choice
from ..common.symbols import largest, smallest
from ..glsl.description import Description
from ..glsl.division import Block, Tile
from ..glsl.expression import loads_of
from ..glsl.layout import Blocking, Layout, layout_for
from ..glsl.target import Target
from ..glsl.view_code import lanes_of
from .routes import Routes

_SHORTEST_STRIP = 8  # a shorter one would spend its time on getting started
_STRIPS_EACH = 4  # for each invocation that the device runs at once, so that all end together


@dataclass(frozen=True)
class Capabilities:
    """What the driver says that it can do."""

    dialect: str = "gl"  # or "es"
    max_side: int = 2048  # of a texture
    draw_buffers: int = 8  # float targets that one draw can fill: 4 or 8
    has_compute: bool = False
    largest_group: int = 1024  # the invocations of a work group
    shared_bytes: int = 32_768  # of a work group
    has_image_inputs: bool = False  # every stage can bind all of a pass's inputs as images
    has_vertex_stores: bool = False  # a vertex shader can run alone, and store to an image


@dataclass(frozen=True)
class Bugs:
    """Faults of the driver whose workarounds cost too much to give to every device."""

    stages_overtake_draws: bool = False  # compute and vertex shaders do not wait for fragments
    transfers_overtake_draws: bool = False  # nor do copies to and from the host's objects


@dataclass(frozen=True)
class Costs:
    """Choices that change only speed, some of which `glbackend tune` tries. Defaults are cautious.

    Work is counted as `Description.work` counts it, in fetches and stores.
    """

    # Where passes run, if there are compute shaders. "mixed" has those for products and strips.
    dispatch: str = "compute"  # or "mixed", or "fragment"
    most_vertex_work: int = 0  # a built-in pass up to this size runs as a vertex shader
    band_work: int | None = 200_000_000  # a larger pass is cut up, so no watchdog resets the GPU

    # How sums are shared out.
    tallest_block: int = 8  # in rows; each takes four registers for its sums
    big_blocks: tuple[Block, ...] = ()  # for compute shaders, beside those that fit draw buffers
    depthwise_rows: int = 4  # the pixels that a block of a depthwise convolution takes
    longest_strip: int = 0  # the texels that an invocation of a compute shader may write in turn
    widest_window: int = 1  # the taps of a convolution that a block takes at once
    tiles: tuple[Tile, ...] = ()
    fewest_tiles: int = 16  # with fewer work groups than this, most of the device would idle
    busy_invocations: int = 8192  # sums are shared out until a pass has this many invocations
    shortest_chunk: int = 32  # of a reduction that would otherwise leave the device idle
    group_width: int = 64  # the blocks of a work group, where those do not work together
    largest_team: int = 16  # of invocations that share one block's sum within a work group
    has_few_registers: bool = False  # so that programs which hold much become several passes
    spills_cheaply: bool = False  # so that products may hold more than a GPU has registers for
    jumps_in_sums: bool = False  # which helps a CPU to decode them: see matmul/block.glsl
    winograd_channels: int | None = None  # 3x3 convolutions with so many use Winograd's method

    # What repays a compile.
    work_before_baking: int = (
        2_000_000_000  # by one pass, until its sizes are baked in; 0 for at once
    )
    big_shader_steps: int = 500_000  # of a product, over all its texels, for a larger shader
    winograd_saving: int = 300_000_000  # multiplications in a replay, for three more shaders
    most_lent_work: int = 8_000_000  # in the slower of two stages, whose shader exists already
    twin: str | None = None  # other contexts compile too, in one of the ways in twin.py

    # How shaders are written: see `Target`.
    most_image_loads: int = 0  # a built-in pass with up to so many loads reads images
    flat_slots: int = 0
    discards_below: int = 0  # invocations, in a pass that reads images; any tiny pass does too
    rolls_epilogues: bool = False  # in a pass that reads images
    converts_by_bits: bool = False
    divides_exactly: bool = False


@dataclass(frozen=True)
class DeviceProfile:
    """Chosen when a context opens, and passed down to kernels and to the compiler."""

    name: str
    basis: str  # what its costs rest on
    costs: Costs = Costs()
    bugs: Bugs = Bugs()
    capabilities: Capabilities = Capabilities()
    is_software: bool = False
    dispatch: str = "auto"  # or "fragment" or "compute", to run every pass plainly in that stage

    def __hash__(self) -> int:
        return hash((self.name, self.dispatch))  # quick, since every call of a jit function asks

    def with_costs(self, **changes: Any) -> DeviceProfile:
        return replace(self, costs=replace(self.costs, **changes))

    def with_capabilities(self, **changes: Any) -> DeviceProfile:
        return replace(self, capabilities=replace(self.capabilities, **changes))

    def with_dispatch(self, mode: str) -> DeviceProfile:
        """Return the profile for "auto", "fragment" or "compute" dispatch."""
        mode = as_choice(mode, "GLBACKEND_DISPATCH", ("auto", "fragment", "compute"))
        if mode == "compute" and not self.capabilities.has_compute:
            raise DeviceError(
                "compute dispatch needs OpenGL 4.3 or OpenGL ES 3.1, which this driver lacks; "
                "set GLBACKEND_DISPATCH to fragment or auto"
            )
        return replace(self, dispatch=mode)

    @cached_property
    def routes(self) -> Routes:
        can, is_auto = self.capabilities, self.dispatch == "auto"
        path = self.dispatch if not is_auto else self.costs.dispatch
        if not can.has_compute:
            path = "fragment"
        return Routes(
            usual="compute" if path == "compute" else "fragment",
            has_big_blocks=path != "fragment",
            draw_buffers=can.draw_buffers,
            most_vertex_work=self.costs.most_vertex_work * (is_auto and can.has_vertex_stores),
        )

    @cached_property
    def tiles(self) -> tuple[Tile, ...]:
        """Those of `costs.tiles` that the driver has room for."""
        can = self.capabilities
        return tuple(
            tile
            for tile in self.costs.tiles
            if tile.invocations <= can.largest_group and tile.shared_bytes <= can.shared_bytes
        )

    @property
    def tallest_block(self) -> int:
        """The rows that a product's block may have in any stage."""
        return min(self.costs.tallest_block, self.capabilities.draw_buffers)

    @property
    def has_strips(self) -> bool:
        return bool(self.costs.longest_strip) and self.routes.has_big_blocks

    def longest_strip(self, texels: int) -> int:
        """For a pass of so many texels, in which strips must still keep the device busy."""
        share = texels // (_STRIPS_EACH * self.costs.busy_invocations)
        longest: int = largest(_SHORTEST_STRIP, smallest(share, self.costs.longest_strip))
        return longest

    @property
    def max_block_texels(self) -> int:
        return 32 if self.routes.usual == "compute" else self.capabilities.draw_buffers

    def target_for(self, description: Description) -> Target:
        return self._target_in(self.routes.stage_for(description), description)

    def second_target_for(self, description: Description) -> Target | None:
        """Where vertex shaders run passes, they and fragment shaders can replace each other."""
        routes, stage = self.routes, self.routes.stage_for(description)
        if description.matrix or not description.is_builtin or not routes.most_vertex_work:
            return None
        other = {"vertex": routes.usual, "fragment": "vertex"}.get(stage)
        return self._target_in(other, description) if other in ("vertex", "fragment") else None

    def _target_in(self, stage: str, description: Description) -> Target:
        can, costs = self.capabilities, self.costs
        loads_images = self._loads_images(description)
        # Flat inputs speed up light passes, but make the vertex shader slow to compile.
        is_light = stage == "fragment" and not description.matrix
        is_small = self.dispatch == "auto" and description.invocations < costs.discards_below
        return Target(
            stage,
            can.dialect,
            can.largest_group,
            loads_images=loads_images,
            flat_slots=costs.flat_slots * is_light,
            discards=is_light and is_small,
            rolls_epilogue=loads_images and costs.rolls_epilogues,
            converts_by_bits=costs.converts_by_bits,
            divides_exactly=costs.divides_exactly and self.dispatch == "auto",
        )

    def _loads_images(self, description: Description) -> bool:
        """An image load may be quicker than a sampler's call, but each one is compiled anew."""
        most = self.costs.most_image_loads
        is_open = most and self.dispatch == "auto" and self.capabilities.has_image_inputs
        if not (is_open and description.is_builtin):
            return False
        if description.matrix:
            return True
        loads = [load for expression in description.expressions for load in loads_of(expression)]
        return sum(lanes_of(load.views).fetches for load in loads) <= most

    def layout_for(
        self, elements: int, is_integer: bool, planes: int = 1, *, is_half: bool = False
    ) -> Layout:
        return layout_for(elements, is_integer, planes, self.capabilities.max_side, is_half)

    def output_of(
        self, description: Description, is_integer: bool, *, is_half: bool = False
    ) -> tuple[Layout, Blocking | None]:
        """The texture that a pass writes, and its order if that is not row-major."""
        if description.body is None:  # a map, which most passes are
            return self.layout_for(description.size, is_integer, is_half=is_half), None
        elements, planes, blocking = description.storage_on(self.routes.stage_for(description))
        return self.layout_for(elements, is_integer, planes, is_half=is_half), blocking
