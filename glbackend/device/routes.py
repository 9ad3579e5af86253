"""Which shader stage runs a pass."""

from __future__ import annotations

from typing import NamedTuple

from ..common.errors import LimitError
from ..glsl import Description
from ..glsl.expression import loads_of
from ..glsl.view_code import lanes_of

_FRAGMENT_TEXELS, _COMPUTE_TEXELS = 8, 32  # in a block; GL 3.3 promises eight render targets

# On one thread this takes about as long as llvmpipe needs to wake its workers and wait for them.
_MOST_VERTEX_WORK = 8192
_MOST_IMAGE_LOADS = 16


class Routes(NamedTuple):
    usual: str  # "fragment" or "compute"
    has_big_blocks: bool = False  # products and blocks too big for render targets go to compute
    has_vertex: bool = False  # small passes go to the vertex stage
    has_images: bool = False  # built-in passes read their inputs as images, not through samplers
    shares_programs: bool = False  # compiling is so slow that a shader saved is worth a pass
    has_winograd: bool = False  # a product's multiplications cost more than two further passes

    def target_for(self, description: Description) -> str:
        most = _COMPUTE_TEXELS if self.has_big_blocks else _FRAGMENT_TEXELS
        if description.block_texels > most:
            raise LimitError(
                f"{description.name} computes {description.block_texels} texels a block, and "
                f"{self.usual} dispatch allows {most}"
            )
        if description.kind == "patch":
            return "patch"
        if description.needs_compute:
            return "compute"
        if self.has_big_blocks and description.kind == "matrix":
            return "compute"
        # A user's program may loop for longer than it says.
        is_small = description.is_builtin and description.work <= _MOST_VERTEX_WORK
        return "vertex" if self.has_vertex and is_small else self.usual

    def loads_images(self, description: Description) -> bool:
        """An image load is quicker than a sampler's call, but each one is compiled anew."""
        loads = [load for expression in description.expressions for load in loads_of(expression)]
        is_short = sum(lanes_of(load.views).fetches for load in loads) <= _MOST_IMAGE_LOADS
        return (
            self.has_images
            and description.is_builtin
            and (is_short or description.kind == "matrix")
        )

    def __str__(self) -> str:
        routes = [self.usual]
        if self.has_big_blocks and self.usual != "compute":
            routes.append("compute for products")
        if self.has_vertex:
            routes.append("vertex for small passes")
        return "; ".join(routes)
