"""Finds out what level 0 of a host's texture holds. The texture must be bound to unit 0."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from ctypes import byref, c_int, c_uint, c_void_p
from typing import NamedTuple

import moderngl

from ..glsl.layout import Layout
from .context import GL_FRAMEBUFFER, GL_TEXTURE0, GL_TEXTURE_2D, Context
from .programs import ProgramCache, transfer_shader
from .queries import COLOR_ATTACHMENT0
from .textures import Texture

# Questions about a level, and the same about a framebuffer's attachment: the bits of red, green,
# blue, alpha and depth, and the type of red.
_LEVEL_FORMAT = (*range(0x805C, 0x8060), 0x884A, 0x8C10)
_ATTACHMENT_FORMAT = (*range(0x8212, 0x8217), 0x8211)
_WIDTH, _HEIGHT, _BASE_LEVEL = 0x1000, 0x1001, 0x813C
_INTEGER_TYPES = (0x1404, 0x1405)


class Level(NamedTuple):
    size: tuple[int, int]
    has_channel: list[bool]  # red, green, blue and alpha
    is_depth: bool
    is_integer: bool


class LevelReader:
    """Create and use it inside `Device.call`."""

    def __init__(self, context: Context, programs: ProgramCache) -> None:
        self._context, self._programs = context, programs
        if can_ask := context.api.reaches(gl=330, es=310):
            self._get = context.load("glGetTexLevelParameteriv", c_uint, c_int, c_uint, c_void_p)
        else:
            self._get = context.load(
                "glGetFramebufferAttachmentParameteriv", *[c_uint] * 3, c_void_p
            )
        self._can_ask = can_ask

    def read(self, name: int, claimed_size: tuple[int, int] | None) -> Level:
        """OpenGL ES 3.0 cannot be asked. There `claimed_size` saves a wait for the GPU."""
        if self._can_ask:
            questions = (_WIDTH, _HEIGHT, *_LEVEL_FORMAT)
            width, height, *facts = (_answer(self._get, GL_TEXTURE_2D, 0, q) for q in questions)
            size = width, height
        else:
            facts = self._format_as_attachment(name)
            size = (claimed_size or self._measure()) if any(facts[:5]) else (0, 0)
        return Level(size, list(map(bool, facts[:4])), bool(facts[4]), facts[5] in _INTEGER_TYPES)

    def _format_as_attachment(self, name: int) -> list[int]:
        context = self._context
        context.gen_framebuffers(1, byref(framebuffer := c_uint()))
        try:
            context.bind_framebuffer(GL_FRAMEBUFFER, framebuffer)
            context.attach_texture(GL_FRAMEBUFFER, COLOR_ATTACHMENT0, GL_TEXTURE_2D, name, 0)
            place = GL_FRAMEBUFFER, COLOR_ATTACHMENT0
            facts = [_answer(self._get, *place, question) for question in _ATTACHMENT_FORMAT]
        finally:
            context.delete_framebuffers(1, byref(framebuffer))
        return facts if context.gl.error == "GL_NO_ERROR" else [0] * len(facts)

    def _measure(self) -> tuple[int, int]:
        context = self._context
        get = context.load("glGetTexParameteriv", c_uint, c_uint, c_void_p)
        put = context.load("glTexParameteri", c_uint, c_uint, c_int)
        activate = context.load("glActiveTexture", c_uint)
        with ExitStack() as cleanup:
            cleanup.callback(
                put, GL_TEXTURE_2D, _BASE_LEVEL, _answer(get, GL_TEXTURE_2D, _BASE_LEVEL)
            )
            cleanup.callback(activate, GL_TEXTURE0)
            put(GL_TEXTURE_2D, _BASE_LEVEL, 0)
            # Under its own filter, a texture without mipmaps may count as missing.
            sampler = context.gl.sampler(filter=(moderngl.NEAREST, moderngl.NEAREST))
            cleanup.callback(sampler.release)
            sampler.use(0)
            answer = Texture(context, Layout(1, 1, 1, is_integer=True))
            cleanup.callback(answer.release)
            answer.bind_as_target()
            context.viewport(0, 0, 1, 1)
            program = self._programs.compile(transfer_shader("measure", context.dialect))
            program.use()
            program.draw(moderngl.TRIANGLES, 3, 3)
            width, height = answer.read(2).tolist()
        return width, height


def _answer(get: Callable[..., None], *question: int) -> int:
    get(*question, byref(answer := c_int()))
    return answer.value
