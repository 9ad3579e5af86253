"""Copies between the host's textures and ours, with one draw each way."""

from __future__ import annotations

import math
import struct
from ctypes import byref, c_int, c_uint, c_void_p

import moderngl

from ..common.errors import ArgumentError, LimitError
from ..common.shapes import ceil_div
from .attached import AttachedContext
from .context import GL_FRAMEBUFFER, GL_TEXTURE_2D
from .host_objects import HostObjects, HostPicture, HostTexture
from .programs import ProgramCache, transfer_shader
from .queries import COLOR_ATTACHMENT0, FRAMEBUFFER_COMPLETE
from .textures import Texture

_MAG_FILTER, _MIN_FILTER, _SRGB_DECODE, _SKIP_DECODE = 0x2800, 0x2801, 0x8A48, 0x8A4A
# What a sampler object cannot override: the base level and the swizzle, with their defaults.
_PLAIN_VIEW = {0x813C: 0, **{0x8E42 + channel: 0x1903 + channel for channel in range(4)}}


class TextureTransfers:
    """Create and use it inside `Device.call`."""

    def __init__(
        self, context: AttachedContext, programs: ProgramCache, objects: HostObjects
    ) -> None:
        self._context, self._programs, self._objects = context, programs, objects
        load = context.load
        self._bind_sampler = load("glBindSampler", c_uint, c_uint)
        self._get_parameter = load("glGetTexParameteriv", c_uint, c_uint, c_void_p)
        self._set_parameter = load("glTexParameteri", c_uint, c_uint, c_int)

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

    def create(self, height: int, width: int, channels: int) -> HostTexture:
        """Return a float texture of the host's own, as if it had made it itself."""
        if max(height, width) > (limit := self._context.profile.capabilities.max_side):
            raise LimitError(f"a texture's sides stop at {limit:,}, not {height:,} by {width:,}")
        if channels == 3 and self._context.dialect == "es":  # which cannot draw into RGB floats
            channels = 4
        texture = self._context.host.texture((width, height), channels, dtype="f4")
        if (error := self._context.gl.error) != "GL_NO_ERROR":
            texture.release()
            raise MemoryError(f"could not allocate a {width} by {height} texture ({error})")
        return texture

    def read(self, source: HostPicture, target: Texture) -> None:
        context = self._context
        self._objects.bind_texture(source.name)
        view = {name: self._ask(name) for name in _PLAIN_VIEW}
        unusual = [name for name in view if view[name] != _PLAIN_VIEW[name]]
        try:
            for name in unusual:
                self._set_parameter(GL_TEXTURE_2D, name, _PLAIN_VIEW[name])
            self._bind_sampler(0, self._sampler)
            target.bind_as_target()
            width = target.layout.width
            context.viewport(0, 0, width, ceil_div(math.prod(source.shape), 4 * width))
            self._draw("from_texture", source, target)
        finally:
            self._bind_sampler(0, 0)
            for name in unusual:
                self._set_parameter(GL_TEXTURE_2D, name, view[name])
        context.check("reading the texture")
        target.mark_written()

    def write(self, source: Texture, channels: int, target: HostPicture) -> None:
        """`source` holds floats, in one plane, `channels` to a pixel."""
        context = self._context
        source.check_written()
        source.gl.use(0)
        context.bind_framebuffer(GL_FRAMEBUFFER, self._framebuffer)
        try:
            context.attach_texture(GL_FRAMEBUFFER, COLOR_ATTACHMENT0, GL_TEXTURE_2D, target.name, 0)
            if context.framebuffer_status(GL_FRAMEBUFFER) != FRAMEBUFFER_COMPLETE:
                raise ArgumentError(
                    f"{context.renderer} cannot draw into this texture of {target.channels} "
                    "channels; uncompressed colour with 4 channels is safe"
                )
            context.viewport(0, 0, target.width, target.height)
            self._draw("to_texture", target._replace(channels=channels), source)
        finally:  # or its memory would outlive the host's release()
            context.attach_texture(GL_FRAMEBUFFER, COLOR_ATTACHMENT0, GL_TEXTURE_2D, 0, 0)
        if context.profile.bugs.transfers_overtake_draws:
            context.gl.finish()
        context.check("writing the texture")

    def _ask(self, parameter: int) -> int:
        self._get_parameter(GL_TEXTURE_2D, parameter, byref(answer := c_int()))
        return answer.value

    def _draw(self, name: str, picture: HostPicture, packed: Texture) -> None:
        program = self._programs.compile(transfer_shader(name, self._context.dialect))
        shift = packed.layout.width.bit_length() - 1
        sizes = picture.width, picture.height, picture.channels, shift
        program.use(struct.pack("4i", *sizes))
        self._context.order_memory()
        program.draw(moderngl.TRIANGLES, 3, 3)  # all of the viewport
        self._context.order_memory()
