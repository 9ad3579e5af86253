"""What a shader is written for: a stage, a dialect of GLSL, and the forms that the device likes."""

from __future__ import annotations

from typing import NamedTuple

# For each dialect, the oldest version that serves, and the first that has images.
_VERSIONS = {"gl": ("330 core", "430 core"), "es": ("300 es", "310 es")}
_SAMPLERS = ("sampler2D", "isampler2D", "sampler2DArray", "isampler2DArray")


class Target(NamedTuple):
    stage: str  # "fragment", "compute", "vertex", or "patch" for a few texels of a texture
    dialect: str = "gl"  # "gl" or "es"; WebGL's is "es"
    largest_group: int = 256  # the invocations that a work group may have

    # Other ways to write the same shader. The device's profile says which of them pay.
    loads_images: bool = False  # inputs are images from unit 1 on, and not samplers
    flat_slots: int = 0  # parameters that fit so many ivec4s come as flat inputs, not as uniforms
    discards: bool = False  # it holds a `discard` that never happens
    rolls_epilogue: bool = False  # a block's epilogue is a loop that cannot be unrolled
    converts_by_bits: bool = False  # floats become integers through an addition
    divides_exactly: bool = False  # so quotients and roots need no correction

    @property
    def stores_to_image(self) -> bool:
        return self.stage in ("compute", "vertex")

    @property
    def preamble(self) -> str:
        """The lines that a shader starts with. In ES, anything not marked highp may lose bits."""
        version = _VERSIONS[self.dialect][self.stores_to_image or self.loads_images]
        kinds = ("float", "int", *_SAMPLERS) if self.dialect == "es" else ()
        return "\n".join([f"#version {version}", *(f"precision highp {kind};" for kind in kinds)])
