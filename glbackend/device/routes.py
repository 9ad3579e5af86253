"""Which shader stage runs a pass."""

from __future__ import annotations

from typing import NamedTuple

from ..common.errors import LimitError
from ..glsl import Description
from ..glsl.division import Patches

_COMPUTE_TEXELS = 32  # in a block


class Routes(NamedTuple):
    """Worked out from a profile, as `DeviceProfile.routes`."""

    usual: str  # "fragment" or "compute"
    has_big_blocks: bool  # products, and blocks too big for the draw buffers, go to compute
    draw_buffers: int
    most_vertex_work: int  # passes up to this size go to the vertex stage

    def stage_for(self, description: Description) -> str:
        texels = description.block_texels
        if texels > (most := _COMPUTE_TEXELS if self.has_big_blocks else self.draw_buffers):
            raise LimitError(
                f"{description.name} computes {texels} texels a block, and {self.usual} dispatch "
                f"allows {most}. Choose its block by backend().max_block_texels"
            )
        if isinstance(description.division, Patches):
            return "patch"
        if description.needs_compute or texels > self.draw_buffers:
            return "compute"
        if description.matrix:  # it has no entry point for the vertex stage
            return "compute" if self.has_big_blocks else "fragment"
        # A user's program may loop for longer than it says.
        is_small = description.is_builtin and 0 < description.work <= self.most_vertex_work
        return "vertex" if is_small else self.usual

    def __str__(self) -> str:
        routes = [self.usual]
        if self.has_big_blocks and self.usual != "compute":
            routes.append("compute for products")
        if self.most_vertex_work:
            routes.append("vertex for small passes")
        return "; ".join(routes)
