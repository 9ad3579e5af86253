"""A pass made ready to draw, for given shapes and texture layouts."""

from __future__ import annotations

from collections.abc import Sequence

import moderngl

from ..common.shapes import ceil_div
from ..glsl import Description
from ..glsl.accessors import Input
from ..glsl.assemble import Shader, assemble
from ..glsl.division import Patches
from ..glsl.frame import group_shape
from ..glsl.layout import Layout
from ..glsl.target import Target
from .context import Context
from .linking import CompiledProgram
from .profile import DeviceProfile
from .programs import ProgramCache
from .textures import Buffer, Texture

_MOST_GROUPS = 65_535  # along one axis of a dispatch, as OpenGL 4.3 promises


class Plan:
    def __init__(
        self,
        description: Description,
        inputs: Sequence[Input],
        output: Layout,
        profile: DeviceProfile,
    ) -> None:
        self.description = description
        self.inputs = inputs
        self.output = output
        self._bakes_at_once = not profile.costs.work_before_baking
        self.program: CompiledProgram | None = None
        self.work = description.work
        self._profile = profile
        self._aim(profile.target_for(description))
        # Baking in the sizes saves about a tenth, so wait until that would have paid for a compile.
        self._draws_before_baking = 16 + profile.costs.work_before_baking // self.work
        self._is_borrowing = False
        self._uniform_data = b""

    def _aim(self, target: Target) -> None:
        self.target, self.stage, self._loads_images = target, target.stage, target.loads_images
        self._stores_to_image = target.stores_to_image
        # Windows resets a GPU that one submission holds for two seconds. So a big pass is drawn
        # in bands of rows, and each is sent off alone, as is a pass that is nearly as big.
        band_work = self._profile.costs.band_work
        bands = ceil_div(self.work, band_work) if band_work else 1
        self._flushes = band_work is not None and 8 * self.work > band_work
        width, height = _extent(self.description, self.output, target, bands)
        self._width, self._height = width, height
        can_double = 2 * max(width, height) <= self._profile.capabilities.max_side
        self._viewport_scale = 2 if can_double else 1  # see vertex.glsl
        rows = ceil_div(height, bands)
        self.bands = [(top, min(rows, height - top)) for top in range(0, height, rows)]

    def borrow(self, programs: ProgramCache) -> bool:
        """Run in a nearly as good stage, if earlier work has left a program for that.

        So an input that grows compiles nothing. Once the loan has cost as much as a compile,
        the plan gets its own program after all.
        """
        if (target := self._profile.second_target_for(self.description)) is None:
            return False
        shader = self.shader(target)
        program = programs.find(shader)
        if not program or not program.last_used or not self._may_borrow(program):
            return False
        self._aim(target)
        self.link(shader, program)
        self._is_borrowing = True
        return True

    def _may_borrow(self, program: CompiledProgram) -> bool:
        return program.lent_work + self.work <= self._profile.costs.most_lent_work

    def shader(self, target: Target | None = None, bake: bool = False) -> Shader:
        """The pass's own shader, or else the one that it would have on `target`."""
        target, bake = target or self.target, bake or self._bakes_at_once
        return assemble(self.description, self.inputs, self.output, target, bake=bake)

    def link(self, shader: Shader, program: CompiledProgram) -> None:
        self.program, self._uniform_data = program, shader.uniform_data

    def draw(
        self,
        context: Context,
        programs: ProgramCache,
        inputs: Sequence[Buffer],
        output: Texture,
        clock: int,
    ) -> None:
        self._draws_before_baking -= 1
        program = self.program
        if program and self._is_borrowing:
            if self._may_borrow(program):
                program.lent_work += max(self.work, self._profile.costs.most_vertex_work)
            else:
                self._aim(self._profile.target_for(self.description))
                self._is_borrowing, program = False, None
        if program is None or not program.name or self._draws_before_baking == 0:
            shader = self.shader(bake=self._draws_before_baking <= 0)
            program = programs.compile(shader)
            self.link(shader, program)
        program.last_used = clock

        if program.twin:
            program.twin.visit(self._issue, context, program, inputs, output)
        else:
            self._issue(context, program, inputs, output)

    def bind(
        self,
        context: Context,
        program: CompiledProgram,
        data: bytes,
        inputs: Sequence[Buffer],
        output: Texture,
    ) -> None:
        """`data` is the uniform data of the program's shader."""
        unit = 0
        for buffer in inputs:
            if not isinstance(buffer, Texture):
                data += buffer.data
                continue
            if self._loads_images:
                buffer.gl.bind_to_image(unit + 1, read=True, write=False)
            else:
                buffer.gl.use(unit)
            unit += 1
        program.use(data)
        if self._stores_to_image:
            output.gl.bind_to_image(0, read=False, write=True)
        else:
            output.bind_as_target()
        if self.stage == "vertex":
            context.bind_blank_target()

    def _issue(
        self, context: Context, program: CompiledProgram, inputs: Sequence[Buffer], output: Texture
    ) -> None:
        if self.stage != "fragment" and context.profile.bugs.stages_overtake_draws:
            context.gl.finish()
        self.bind(context, program, self._uniform_data, inputs, output)
        if self._stores_to_image:
            self._store(context, program)
            return
        context.has_drawn = True
        if isinstance(patches := self.description.division, Patches):
            context.viewport(0, 0, *output.layout[:2])
            context.scissor(0, 0, *output.layout[:2])
            program.draw(moderngl.TRIANGLES, 0, patches.vertices)
            return
        width, height, scale = self._width, self._height, self._viewport_scale
        context.viewport(0, 0, scale * width, scale * height)
        for top, rows in self.bands:
            context.scissor(0, top, width, rows)
            program.draw(moderngl.TRIANGLES, 0 if scale == 2 else 3, 3)
            if self._flushes:
                context.flush()

    def _store(self, context: Context, program: CompiledProgram) -> None:
        if context.has_drawn:  # an image store may overtake an earlier draw's fetches
            context.gl.memory_barrier()
            context.has_drawn = False
        if self.stage == "compute":
            for top, rows in self.bands:
                program.dispatch(self._width, top, rows)
                if self._flushes:
                    context.flush()
        else:
            program.draw(moderngl.POINTS, 0, self.description.invocations)
        context.gl.memory_barrier()


def _extent(
    description: Description, output: Layout, target: Target, bands: int
) -> tuple[int, int]:
    """The width and height of what a pass covers: pixels, or a compute shader's work groups."""
    positions = description.invocations
    width, height = min(positions, output.width), ceil_div(positions, output.width)
    if target.stage != "compute":
        return width, height
    group_width, group_height = group_shape(description, target)
    if not description.matrix:
        return ceil_div(width, group_width), ceil_div(height, group_height)
    groups = ceil_div(positions, group_width // description.matrix.team)
    if description.matrix.tile:
        down, across = description.block_counts
        tiles = ceil_div(down, group_height) * ceil_div(across, group_width)
        groups = description.output_shape[0] * tiles
    width = min(_MOST_GROUPS, ceil_div(groups, bands))
    return width, ceil_div(groups, width)
