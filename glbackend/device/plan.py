"""A pass made ready to draw, for given shapes and texture layouts."""

from __future__ import annotations

from collections.abc import Sequence

import moderngl

from ..glsl import Description
from ..glsl.accessors import Input
from ..glsl.assemble import Shader, assemble, group_side
from ..glsl.layout import Layout
from ..shapes import ceil_div
from .context import Context
from .programs import CompiledProgram, ProgramCache
from .textures import Buffer, Texture

# Baking in the sizes saves about a tenth, and a compile costs about 100 ms. So bake once a plan
# has done enough work to have paid for that.
_WORK_BEFORE_BAKING = 2_000_000_000


class Plan:
    def __init__(
        self,
        description: Description,
        inputs: Sequence[Input],
        output: Layout,
        target: str,
        *,
        always_bake: bool = False,
    ) -> None:
        self.description = description
        self.inputs = inputs
        self.output = output
        self.target = target
        self.always_bake = always_bake
        self.program: CompiledProgram | None = None

        positions = description.invocations
        self._extent = (min(positions, output.width), ceil_div(positions, output.width))
        if description.group_size:
            self._extent = (positions // description.group_size, 1)
        elif target == "compute":
            side = group_side(description)
            self._extent = (ceil_div(self._extent[0], side), ceil_div(self._extent[1], side))
        self.work = description.work
        self._draws_before_baking = 16 + _WORK_BEFORE_BAKING // self.work
        self._uniform_data = b""

    def shader(self, target: str | None = None, bake: bool = False) -> Shader:
        bake = bake or self.always_bake
        return assemble(self.description, self.inputs, self.output, target or self.target, bake)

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
        if program is None or program.gl is None or self._draws_before_baking == 0:
            shader = self.shader(bake=self._draws_before_baking <= 0)
            program = programs.compile(shader)
            self.link(shader, program)
        program.last_used = clock

        data, unit = self._uniform_data, 0
        for buffer in inputs:
            if isinstance(buffer, Texture):
                buffer.gl.use(unit)
                unit += 1
            else:
                data += buffer.data
        if program.parameter_bytes:
            program.parameters.write(data[: program.parameter_bytes])
        if self.target == "fragment":
            output.bind_as_target()
            width, height = self._extent
            scale = (
                2 if 2 * max(width, height) <= context.profile.max_side else 1
            )  # see vertex.glsl
            context.viewport(0, 0, scale * width, scale * height)
            context.scissor(0, 0, width, height)
            program.vertex_array.render(moderngl.TRIANGLES, 3, first=0 if scale == 2 else 3)
            return
        if (
            context.profile.is_software
        ):  # its other stages may overtake fragment shaders still in flight
            context.gl.finish()
        output.gl.bind_to_image(0, read=False, write=True)
        if self.target == "compute":
            program.gl.run(*self._extent)
        else:
            output.bind_as_target()  # any draw needs a complete framebuffer
            context.scissor(0, 0, 0, 0)
            program.vertex_array.render(moderngl.POINTS, self.description.invocations)
        context.gl.memory_barrier()
