"""Asks the current context what it can do, and refuses one that lacks something."""

from __future__ import annotations

import re
from collections.abc import Callable, Container
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from dataclasses import replace
from typing import Any, NamedTuple

from ..common.errors import DeviceError
from ..glsl import MAX_INPUTS
from .profile import Capabilities

Load = Callable[..., Any]  # as `Context.load`

VENDOR, RENDERER, _VERSION = 0x1F00, 0x1F01, 0x1F02
FRAMEBUFFER_COMPLETE, COLOR_ATTACHMENT0 = 0x8CD5, 0x8CE0
_MAX_TEXTURE_SIZE, _MAX_VIEWPORT_DIMS = 0x0D33, 0x0D3A
_MAX_DRAW_BUFFERS, _MAX_COLOR_ATTACHMENTS = 0x8824, 0x8CDF
_MAX_FRAGMENT_TEXTURES, _MAX_VERTEX_TEXTURES, _MAX_COMPUTE_TEXTURES = 0x8872, 0x8B4C, 0x91BC
_MAX_GROUP_INVOCATIONS, _MAX_SHARED_MEMORY = 0x90EB, 0x8262
_MAX_IMAGE_UNITS, _MAX_VERTEX_IMAGES = 0x8F38, 0x90CA
_MAX_FRAGMENT_IMAGES, _MAX_COMPUTE_IMAGES = 0x90CE, 0x91BD
_PROFILE_MASK, _CORE_PROFILE = 0x9126, 1
_DRAW_FRAMEBUFFER, _DRAW_FRAMEBUFFER_BINDING = 0x8CA9, 0x8CA6
_RENDERBUFFER, _RENDERBUFFER_BINDING, _RGBA32F = 0x8D41, 0x8CA7, 0x8814

_CORE_ADVICE = """Ask for a core profile before creating the window. With glfw:
  glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
  glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
  glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
  glfw.window_hint(glfw.OPENGL_FORWARD_COMPAT, True)
On a device that has only OpenGL ES, ask for version 3.0, and instead of the last two:
  glfw.window_hint(glfw.CLIENT_API, glfw.OPENGL_ES_API)"""


class Version(NamedTuple):
    dialect: str  # "gl" or "es"
    number: int  # 330 for 3.3
    text: str  # such as "4.5 (Core Profile) Mesa 22.3.6" or "ES 3.1 Mesa 25.0.7"

    def reaches(self, *, gl: int, es: int = 1000) -> bool:
        """Whether it has what these versions brought. By default, no version of ES has it."""
        return self.number >= (es if self.dialect == "es" else gl)

    def require_usable(self) -> None:
        if not self.reaches(gl=330, es=300):
            raise DeviceError(
                f"this is a legacy context (OpenGL {self.text}), and the least that works is "
                f"OpenGL 3.3 or OpenGL ES 3.0. {_CORE_ADVICE}"
            )


def query_text(load: Load, name: int) -> str:
    text: bytes = load("glGetString", c_uint, result=c_char_p)(name) or b""
    return text.decode(errors="replace")


def query_version(load: Load) -> Version:
    text = query_text(load, _VERSION).removeprefix("OpenGL ")
    found = re.search(r"(\d)\.(\d)", text)
    number = 100 * int(found[1]) + 10 * int(found[2]) if found else 0
    return Version("es" if text.startswith("ES") else "gl", number, text)


def query_least(load: Load, *names: int) -> int:
    """The least of some integers of the context's state."""
    answers = []
    for name in names:
        answer = (c_int * 2)(0, 2**31 - 1)  # some have two values
        load("glGetIntegerv", c_uint, c_void_p)(name, answer)
        answers += answer[:]
    return int(min(answers))


def is_compatibility(load: Load, version: Version) -> bool:
    return version.dialect == "gl" and not query_least(load, _PROFILE_MASK) & _CORE_PROFILE


def query_capabilities(load: Load, version: Version, extensions: Container[str]) -> Capabilities:
    def least(*names: int) -> int:
        return query_least(load, *names)

    version.require_usable()
    if not version.reaches(gl=330, es=320) and "GL_EXT_color_buffer_float" not in extensions:
        raise _lacks(load, "EXT_color_buffer_float, to draw into float textures")
    if (units := least(_MAX_FRAGMENT_TEXTURES, _MAX_VERTEX_TEXTURES)) <= MAX_INPUTS:
        raise _lacks(load, f"{MAX_INPUTS + 1} texture units: it has {units}")
    promised = least(_MAX_DRAW_BUFFERS, _MAX_COLOR_ATTACHMENTS)
    draw_buffers = next((n for n in (8, 4) if n <= promised and _can_draw_floats(load, n)), 0)
    if not draw_buffers:
        raise _lacks(load, "framebuffers of four RGBA32F targets")
    max_side = 1 << least(_MAX_TEXTURE_SIZE, _MAX_VIEWPORT_DIMS).bit_length() - 1
    found = Capabilities(version.dialect, max_side, draw_buffers)
    if not version.reaches(gl=430, es=310) or least(_MAX_COMPUTE_TEXTURES) < MAX_INPUTS:
        return found
    images = least(_MAX_IMAGE_UNITS, _MAX_VERTEX_IMAGES, _MAX_FRAGMENT_IMAGES, _MAX_COMPUTE_IMAGES)
    # Only a core profile draws without a fragment shader.
    is_core = version.dialect == "gl" and not is_compatibility(load, version)
    return replace(
        found,
        has_compute=True,
        largest_group=least(_MAX_GROUP_INVOCATIONS),
        shared_bytes=least(_MAX_SHARED_MEMORY),
        has_image_inputs=images > MAX_INPUTS,
        has_vertex_stores=is_core and least(_MAX_VERTEX_IMAGES) > 0,
    )


def _can_draw_floats(load: Load, count: int) -> bool:
    """Try it: some chips refuse so many bits a pixel, whatever their number of draw buffers."""
    bind_framebuffer = load("glBindFramebuffer", c_uint, c_uint)
    bind_renderbuffer = load("glBindRenderbuffer", c_uint, c_uint)
    bound = query_least(load, _DRAW_FRAMEBUFFER_BINDING), query_least(load, _RENDERBUFFER_BINDING)
    framebuffer, targets = c_uint(), (c_uint * count)()
    load("glGenFramebuffers", c_int, c_void_p)(1, byref(framebuffer))
    load("glGenRenderbuffers", c_int, c_void_p)(count, targets)
    try:
        bind_framebuffer(_DRAW_FRAMEBUFFER, framebuffer)
        for attachment, target in enumerate(targets, COLOR_ATTACHMENT0):
            bind_renderbuffer(_RENDERBUFFER, target)
            load("glRenderbufferStorage", *[c_uint] * 4)(_RENDERBUFFER, _RGBA32F, 4, 4)
            attach = load("glFramebufferRenderbuffer", *[c_uint] * 4)
            attach(_DRAW_FRAMEBUFFER, attachment, _RENDERBUFFER, target)
        status = load("glCheckFramebufferStatus", c_uint, result=c_uint)(_DRAW_FRAMEBUFFER)
        return bool(status == FRAMEBUFFER_COMPLETE)
    finally:
        bind_framebuffer(_DRAW_FRAMEBUFFER, bound[0])
        bind_renderbuffer(_RENDERBUFFER, bound[1])
        load("glDeleteFramebuffers", c_int, c_void_p)(1, byref(framebuffer))
        load("glDeleteRenderbuffers", c_int, c_void_p)(count, targets)


def _lacks(load: Load, what: str) -> DeviceError:
    return DeviceError(f"{query_text(load, RENDERER)} lacks {what}")
