"""Draws textures for people to look at, in the current context. `viz` is built on it."""

from __future__ import annotations

from typing import Any

import moderngl

from ..common.dtypes import Array
from ..glsl.includes import load
from ..glsl.target import Target
from .interrupts import uninterrupted
from .loader import Loader

Rectangle = tuple[int, int, int, int]  # x, y, width and height in pixels, from the bottom left


class Painter:
    def __init__(self, gl: moderngl.Context, target: moderngl.Framebuffer) -> None:
        """`gl` is from `open_context` or `wrap_current_context`."""
        dialect = gl.mglo._context.version.dialect if isinstance(gl.mglo._context, Loader) else "gl"
        self._gl, self._target = gl, target
        header = Target("fragment", dialect).preamble + "\n"
        vertex = header + load("viz/box.glsl").text
        self._boxes = {}
        for name in ("picture", "curve"):
            program = uninterrupted(gl.program, vertex, header + load(f"viz/{name}.glsl").text)
            self._boxes[name] = gl.vertex_array(program, [])
        can_blend = dialect == "gl" or "GL_OES_texture_float_linear" in gl.extensions
        blend = moderngl.LINEAR if can_blend else moderngl.NEAREST  # or floats would read as black
        self._samplers = {
            smooth: gl.sampler(False, False, filter=(blend, enlarging))
            for smooth, enlarging in ((False, moderngl.NEAREST), (True, blend))
        }
        self._textures: dict[Any, moderngl.Texture] = {}
        self._used: set[Any] = set()

    def clear(self, size: tuple[int, int], color: tuple[float, float, float]) -> None:
        """Start a frame, and free the textures that the last one had no use for."""
        for key in self._textures.keys() - self._used:
            self._textures.pop(key).release()
        self._used.clear()
        self._target.use()
        self._target.viewport = (0, 0, *size)
        self._target.scissor = None  # type: ignore[assignment]
        self._target.clear(*color, 1.0)

    def has(self, key: Any) -> bool:
        return key in self._textures

    def texture(self, key: Any, shape: tuple[int, ...] = ()) -> moderngl.Texture:
        """A float texture of [height, width, channels], kept for as long as each frame asks."""
        if key not in self._textures:
            self._textures[key] = self._gl.texture((shape[1], shape[0]), shape[2], dtype="f4")
        self._used.add(key)
        return self._textures[key]

    def upload(self, key: Any, values: Array) -> moderngl.Texture:
        texture = self.texture(key, values.shape)
        texture.write(values.astype("f4", order="C"))
        return texture

    def paint(
        self,
        name: str,
        texture: moderngl.Texture,
        rectangle: Rectangle,
        smooth: bool = False,
        **uniforms: Any,
    ) -> None:
        """Blend the shader `shaders/viz/<name>.glsl` over a rectangle."""
        box = self._boxes[name]
        for uniform, value in uniforms.items():
            box.program[uniform] = value
        self._target.use()
        self._target.viewport = rectangle
        self._gl.enable_only(moderngl.BLEND)
        over = moderngl.ONE_MINUS_SRC_ALPHA
        self._gl.blend_func = (moderngl.SRC_ALPHA, over, moderngl.ONE, over)  # type: ignore[assignment]
        texture.use(0)
        self._samplers[smooth].use(0)
        box.render(moderngl.TRIANGLE_STRIP, 4)
        self._samplers[smooth].clear(0)
        self._gl.disable(moderngl.BLEND)

    def read(self, size: tuple[int, int]) -> bytes:
        """The frame as 8-bit RGBA, which is all that OpenGL ES reads, bottom row first."""
        return self._target.read((0, 0, *size), components=4)
