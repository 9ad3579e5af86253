"""llvmpipe compiles a program at its first draw. A rehearsal brings that forward.

It is a draw of next to nothing, on scrap textures, so it need not wait for the pass's inputs.
"""

from __future__ import annotations

from contextlib import ExitStack
from ctypes import c_int, c_uint

import moderngl

from ..glsl.assemble import Shader
from ..glsl.layout import TEXEL_BYTES, Layout
from .context import Context
from .linking import CompiledProgram
from .plan import Plan
from .textures import Inline, Texture


def rehearse(context: Context, plan: Plan, shader: Shader, program: CompiledProgram) -> None:
    with ExitStack() as cleanup:

        def scrap(like: Layout) -> Texture:
            # As in any layout, only the width is a power of two.
            texture = Texture(context, like._replace(width=4, height=3))
            cleanup.callback(texture.release)
            return texture

        inputs = [
            scrap(layout) if layout.width else Inline(layout, bytes(TEXEL_BYTES))
            for _, layout, _ in plan.inputs
        ]
        plan.bind(context, program, shader.uniform_data, inputs, scrap(plan.output))
        if plan.stage == "compute":
            context.load("glDispatchCompute", c_uint, c_uint, c_uint, is_slow=True)(1, 1, 1)
        else:
            context.viewport(0, 0, 0, 0)  # so that no fragment runs
            program.bind_vertex_array()
            mode = moderngl.POINTS if plan.stage == "vertex" else moderngl.TRIANGLES
            context.load("glDrawArrays", c_uint, c_int, c_int, is_slow=True)(mode, 0, 3)
