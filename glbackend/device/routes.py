"""Which shader stage runs a pass."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import DeviceError, LimitError
from ..glsl import Description
from ..shapes import as_choice
from .context import Context

BLOCK_TEXELS = {"fragment": 8, "compute": 32}  # GL 3.3 promises eight render targets

# On one thread this takes about as long as llvmpipe needs to wake its workers and wait for them.
_MOST_VERTEX_WORK = 8192
_CORE_PROFILE = 1


class Routes(NamedTuple):
    usual: str
    has_big_blocks: bool  # blocks too big for render targets may go to compute
    has_vertex: bool  # small passes go to the vertex stage

    def target_for(self, description: Description) -> str:
        most = BLOCK_TEXELS["compute" if self.has_big_blocks else "fragment"]
        if description.block_texels > most:
            raise LimitError(
                f"{description.name} computes {description.block_texels} texels a block, and "
                f"{self.usual} dispatch allows {most}"
            )
        if description.block_texels > BLOCK_TEXELS["fragment"]:
            return "compute"
        # A user's program may loop for longer than it says.
        is_builtin = description.source is None or description.source.is_builtin
        is_small = is_builtin and description.work <= _MOST_VERTEX_WORK
        return "vertex" if self.has_vertex and is_small else self.usual

    def __str__(self) -> str:
        routes = [self.usual]
        if self.has_big_blocks and self.usual != "compute":
            routes.append("compute for very large products")
        if self.has_vertex:
            routes.append("vertex for small passes")
        return "; ".join(routes)


def choose_routes(context: Context, mode: str) -> Routes:
    if as_choice(mode, "GLBACKEND_DISPATCH", ("auto", *BLOCK_TEXELS)) != "auto":
        if mode == "compute" and not context.has_compute:
            raise DeviceError(
                f"compute dispatch needs OpenGL 4.3, and {context.renderer} has "
                f"{context.version}; set GLBACKEND_DISPATCH to fragment or auto"
            )
        return Routes(mode, mode == "compute", False)
    if not context.has_compute:
        return Routes("fragment", False, False)
    # GPUs built for compute give fragment shaders a small part of the chip, while on software
    # renderers fragment shaders are the faster.
    usual = "fragment" if context.is_software else "compute"
    # A compatibility profile refuses to draw into integers without a fragment shader.
    is_core = context.gl.info["GL_CONTEXT_PROFILE_MASK"] == _CORE_PROFILE
    return Routes(usual, True, is_core and "llvmpipe" in context.renderer)
