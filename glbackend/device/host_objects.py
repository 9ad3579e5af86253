"""Checks the textures and buffers that the host hands over, as moderngl objects or raw names."""

from __future__ import annotations

import ctypes
import numbers
from ctypes import byref, c_int, c_ubyte, c_uint, c_void_p
from typing import Any, NamedTuple, TypeAlias

import moderngl

from ..common.errors import ArgumentError, DeviceError, DTypeError
from .attached import AttachedContext
from .context import GL_TEXTURE0, GL_TEXTURE_2D
from .host_levels import LevelReader
from .host_state import GL_PIXEL_PACK_BUFFER
from .hosts import is_released
from .programs import ProgramCache

HostTexture: TypeAlias = moderngl.Texture
HostBuffer: TypeAlias = moderngl.Buffer

_BUFFER_SIZE = 0x8764


class HostPicture(NamedTuple):
    """Level 0 of a host's 2D texture."""

    name: int
    height: int
    width: int
    channels: int
    is_depth: bool = False

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels


class BufferInfo(NamedTuple):
    name: int
    nbytes: int


class HostObjects:
    """Create and use it inside `Device.call`."""

    def __init__(self, context: AttachedContext, programs: ProgramCache) -> None:
        self._context, load = context, context.load
        self._is_texture = load("glIsTexture", c_uint, result=c_ubyte)
        self._is_buffer = load("glIsBuffer", c_uint, result=c_ubyte)
        self._activate = load("glActiveTexture", c_uint)
        self._bind_texture = load("glBindTexture", c_uint, c_uint)
        self._bind_buffer = load("glBindBuffer", c_uint, c_uint)
        self._levels = LevelReader(context, programs)
        self._get_buffer = load("glGetBufferParameteri64v", c_uint, c_uint, c_void_p)

    def bind_texture(self, name: int) -> None:
        """To unit 0, which is left active."""
        self._activate(GL_TEXTURE0)
        self._bind_texture(GL_TEXTURE_2D, name)

    def describe_texture(self, texture: Any) -> HostPicture:
        """Ask the driver what `texture` is, and refuse it unless it can be copied."""
        name = self._name_of(texture, HostTexture)
        is_wrapped = isinstance(texture, HostTexture)
        if is_wrapped and texture.samples:
            raise ArgumentError(
                "the texture is multisampled; resolve it with copy_framebuffer into one that is not"
            )
        if not self._is_texture(name):
            raise _missing("texture", name)
        self.bind_texture(name)
        if self._context.gl.error != "GL_NO_ERROR":
            raise ArgumentError(
                f"texture {name} is not a GL_TEXTURE_2D. Multisampled, rectangle, array, cube and "
                "3D textures cannot be copied"
            )
        level = self._levels.read(name, texture.size if is_wrapped else None)
        (width, height), has_channel = map(int, level.size), level.has_channel
        if is_wrapped and (width, height) != tuple(texture.size):
            raise _missing("texture", f"{name} of size {texture.size}")
        if not (width and height):
            raise ArgumentError(f"texture {name} is empty: its level 0 has no pixels")
        if level.is_depth:
            return HostPicture(name, height, width, 1, is_depth=True)
        if level.is_integer:
            raise DTypeError(
                "the texture holds integers; use 'f1' (GL_RGBA8) for 8 bits, 'f2' (GL_RGBA16F) for "
                "half floats or 'f4' (GL_RGBA32F) for floats"
            )
        if not has_channel[0]:
            raise DTypeError(
                f"texture {name} has no red channel; use GL_R8, not luminance or alpha"
            )
        return HostPicture(
            name, height, width, texture.components if is_wrapped else sum(has_channel)
        )

    def describe_buffer(self, buffer: Any) -> BufferInfo:
        name, nbytes = self._name_of(buffer, HostBuffer), ctypes.c_int64()
        if not self._is_buffer(name):
            raise _missing("buffer", name)
        try:
            self._bind_buffer(GL_PIXEL_PACK_BUFFER, name)
            self._get_buffer(GL_PIXEL_PACK_BUFFER, _BUFFER_SIZE, byref(nbytes))
        finally:
            self._bind_buffer(GL_PIXEL_PACK_BUFFER, 0)
        return BufferInfo(name, nbytes.value)

    def _name_of(self, value: Any, wrapper: type[Any]) -> int:
        """PyOpenGL gives names as NumPy's integers, and pyglet as those of ctypes."""
        kind = wrapper.__name__.lower()
        if isinstance(value, wrapper):
            if is_released(value):
                raise ArgumentError(f"the {kind} has been released")
            if not self._context.is_wrapped_by(value.ctx):
                raise DeviceError(
                    f"the {kind} belongs to another OpenGL context than the attached one. "
                    f"Create it in that one, or call attach({kind}.ctx)"
                )
            return int(value.glo)
        name = value.value if isinstance(value, c_uint | c_int) else value
        if isinstance(name, bool) or not isinstance(name, numbers.Integral):
            raise DTypeError(
                f"expected a moderngl.{wrapper.__name__} or a {kind}'s integer name, "
                f"got {type(value).__name__}"
            )
        if not 0 < int(name) < 2**32:
            raise ArgumentError(f"{name} is not the name of a {kind}")
        return int(name)


def _missing(kind: str, which: object) -> DeviceError:
    return DeviceError(
        f"the attached context has no {kind} {which}: it was deleted or never allocated, or "
        "another context was current when it was created"
    )
