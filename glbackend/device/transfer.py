"""Copies between the host's textures and ours, with one draw each way."""

from __future__ import annotations

import struct
from ctypes import byref, c_int, c_ubyte, c_uint, c_void_p
from functools import cache
from typing import Any, TypeAlias

import moderngl

from ..errors import ArgumentError, DeviceError, DTypeError, LimitError, OutOfMemoryError
from ..glsl.assemble import VERSIONS, Shader
from ..glsl.includes import generated, load
from ..shapes import ceil_div
from .attached import AttachedContext
from .context import GL_FRAMEBUFFER
from .host_state import GL_TEXTURE_2D
from .hosts import is_released
from .programs import ProgramCache
from .textures import Texture

HostTexture: TypeAlias = moderngl.Texture

_COLOR_ATTACHMENT0, _FRAMEBUFFER_COMPLETE = 0x8CE0, 0x8CD5
_TEXTURE_WIDTH, _TEXTURE_HEIGHT = 0x1000, 0x1001
_MAG_FILTER, _MIN_FILTER, _SRGB_DECODE, _SKIP_DECODE = 0x2800, 0x2801, 0x8A48, 0x8A4A
# What a sampler object cannot override: the base level and the swizzle, with their defaults.
_PLAIN_VIEW = {0x813C: 0, **{0x8E42 + channel: 0x1903 + channel for channel in range(4)}}


class Transfers:
    """Create it, and call all but `check`, inside `Device.call`."""

    def __init__(self, context: AttachedContext, programs: ProgramCache) -> None:
        self._context, self._programs = context, programs
        load = context.load
        self._bind_sampler = load("glBindSampler", c_uint, c_uint)
        self._is_texture = load("glIsTexture", c_uint, result=c_ubyte)
        self._get_parameter = load("glGetTexParameteriv", c_uint, c_uint, c_void_p)
        self._set_parameter = load("glTexParameteri", c_uint, c_uint, c_int)
        self._get_level = load("glGetTexLevelParameteriv", c_uint, c_int, c_uint, c_void_p)
        self._framebuffer_status = load("glCheckFramebufferStatus", c_uint, result=c_uint)

        self._framebuffer, self._sampler = c_uint(), c_uint()
        context.gen_framebuffers(1, byref(self._framebuffer))
        load("glGenSamplers", c_int, c_void_p)(1, byref(self._sampler))
        settings = {_MAG_FILTER: moderngl.NEAREST, _MIN_FILTER: moderngl.NEAREST}
        if "GL_EXT_texture_sRGB_decode" in context.gl.extensions:
            settings[_SRGB_DECODE] = _SKIP_DECODE
        for name, value in settings.items():
            load("glSamplerParameteri", c_uint, c_uint, c_int)(self._sampler, name, value)

    def release(self) -> None:
        self._context.delete_framebuffers(1, byref(self._framebuffer))
        self._context.load("glDeleteSamplers", c_int, c_void_p)(1, byref(self._sampler))

    def check(self, texture: Any) -> tuple[int, int, int]:
        """Return the [height, width, channels] of a texture that can be copied from or to."""
        if not isinstance(texture, moderngl.Texture):
            raise DTypeError(f"expected a moderngl.Texture, got {type(texture).__name__}")
        if is_released(texture):
            raise ArgumentError("the texture has been released")
        if texture.ctx is not self._context.host:
            raise DeviceError(
                "the texture belongs to another OpenGL context than the attached one. "
                "Create it in that one, or call attach(texture.ctx)"
            )
        if texture.samples:
            raise ArgumentError(
                "the texture is multisampled; resolve it with copy_framebuffer into one that is not"
            )
        if texture.dtype[0] in "iu":
            raise DTypeError(
                f"the texture holds integers (dtype {texture.dtype!r}); use 'f1' for 8 bits, "
                "'f2' for half floats or 'f4' for floats"
            )
        if not all(texture.size):
            raise ArgumentError(f"the texture is empty: its size is {texture.size}")
        return texture.height, texture.width, texture.components

    def create(self, height: int, width: int, channels: int) -> HostTexture:
        """Return a float texture of the host's own, as if it had made it itself."""
        if max(height, width) > (limit := self._context.profile.max_side):
            raise LimitError(f"a texture's sides stop at {limit:,}, not {height:,} by {width:,}")
        texture = self._context.host.texture((width, height), channels, dtype="f4")
        if (error := self._context.gl.error) != "GL_NO_ERROR":
            texture.release()
            raise OutOfMemoryError(f"cannot allocate a {width} by {height} texture ({error})")
        return texture

    def read(self, source: HostTexture, target: Texture) -> None:
        context = self._context
        self._bind_host_texture(source)
        view = {name: self._ask(self._get_parameter, name) for name in _PLAIN_VIEW}
        unusual = [name for name in view if view[name] != _PLAIN_VIEW[name]]
        try:
            for name in unusual:
                self._set_parameter(GL_TEXTURE_2D, name, _PLAIN_VIEW[name])
            self._bind_sampler(0, self._sampler)
            target.bind_as_target()
            width, values = target.layout.width, source.width * source.height * source.components
            context.viewport(0, 0, width, ceil_div(values, 4 * width))
            self._draw("from_texture", source, target)
        finally:
            self._bind_sampler(0, 0)
            for name in unusual:
                self._set_parameter(GL_TEXTURE_2D, name, view[name])
        context.check("reading the texture")
        target.is_new, target.failure = False, None

    def write(self, source: Texture, target: HostTexture) -> None:
        """`source` holds floats, in one plane."""
        context = self._context
        source.check_written()
        self._bind_host_texture(target)
        source.gl.use(0)
        context.bind_framebuffer(GL_FRAMEBUFFER, self._framebuffer)
        try:
            context.attach_texture(GL_FRAMEBUFFER, _COLOR_ATTACHMENT0, target.glo, 0)
            if self._framebuffer_status(GL_FRAMEBUFFER) != _FRAMEBUFFER_COMPLETE:
                raise ArgumentError(
                    f"{context.renderer} cannot draw into this texture ({target.components} "
                    f"channels of {target.dtype!r}); uncompressed colour with 4 channels is safe"
                )
            context.viewport(0, 0, *target.size)
            self._draw("to_texture", target, source)
        finally:  # or its memory would outlive the host's release()
            context.attach_texture(GL_FRAMEBUFFER, _COLOR_ATTACHMENT0, 0, 0)
        if (
            context.profile.is_software
        ):  # llvmpipe's read() misses a write that follows a pending read
            context.gl.finish()
        context.check("writing the texture")

    def _bind_host_texture(self, texture: HostTexture) -> None:
        """Bind it to unit 0, and make sure that it is what its wrapper says."""
        size = None
        if self._is_texture(texture.glo):
            texture.use(0)
            size = tuple(
                self._ask(self._get_level, 0, n) for n in (_TEXTURE_WIDTH, _TEXTURE_HEIGHT)
            )
        if size != tuple(texture.size):
            raise DeviceError(
                f"the attached context has no texture {texture.glo} of size {texture.size}: it "
                "could not be allocated, or another context was current when it was created"
            )
        if self._context.profile.has_compute:  # the host may have written it as an image
            self._context.gl.memory_barrier()

    @staticmethod
    def _ask(getter: Any, *question: int) -> int:
        answer = c_int()
        getter(GL_TEXTURE_2D, *question, byref(answer))
        return answer.value

    def _draw(self, name: str, picture: HostTexture, packed: Texture) -> None:
        program = self._programs.compile(_shader(name))
        shift = packed.layout.width.bit_length() - 1
        program.parameters.write(struct.pack("4i", *picture.size, picture.components, shift))
        program.vertex_array.render(moderngl.TRIANGLES, 3, first=3)  # all of the viewport


@cache
def _shader(name: str) -> Shader:
    text = f"#version {VERSIONS['fragment']}\n{load(f'interop/{name}.glsl').text}"
    return Shader("fragment", text, tuple(generated(text)), ("glb_source",), b"", 0)
