"""Saves, resets and restores the OpenGL state of a context that belongs to someone else.

Everything goes through raw GL calls, so moderngl's own record of the state (its bound
framebuffer, viewport and enable flags) is never touched and stays true.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from ctypes import c_float, c_int, c_ubyte, c_uint, c_void_p
from functools import partial
from typing import Any, NamedTuple

from ..glsl import MAX_INPUTS
from .context import GL_SCISSOR_TEST, GL_TEXTURE0, GL_TEXTURE_2D, Context

GL_PIXEL_PACK_BUFFER, GL_PIXEL_UNPACK_BUFFER = 0x88EB, 0x88EC
SCRATCH_UNIT = MAX_INPUTS  # where moderngl binds a texture to fill or read it

_TEXTURE_2D_ARRAY, _ACTIVE_TEXTURE = 0x8C1A, 0x84E0
_TEXTURE_BINDING_2D, _TEXTURE_BINDING_2D_ARRAY, _SAMPLER_BINDING = 0x8069, 0x8C1D, 0x8919
_IMAGE_BINDING = (0x8F3A, 0x8F3B, 0x8F3C, 0x8F3D, 0x8F3E, 0x906E)  # glBindImageTexture's order
_BLEND, _COLOR_WRITEMASK, _VIEWPORT, _SCISSOR_BOX = 0x0BE2, 0x0C23, 0x0BA2, 0x0C10
_CLIP_CONTROL = {0x935C: 0x8CA1, 0x935D: 0x935E}  # origin: lower left; depth: -1 to 1
_CLIP_CONTROL_EXTENSIONS = {"GL_ARB_clip_control", "GL_EXT_clip_control"}
_POLYGON_MODE, _BACK, _FRONT_AND_BACK, _FILL = 0x0B40, 0x0405, 0x0408, 0x1B02
_CURRENT_PROGRAM, _VERTEX_ARRAY_BINDING = 0x8B8D, 0x85B5
_FEEDBACK_PAUSED, _FEEDBACK_ACTIVE = 0x8E23, 0x8E24

_SWITCHES = {
    "CULL_FACE": 0x0B44,
    "DEPTH_TEST": 0x0B71,
    "STENCIL_TEST": 0x0B90,
    "RASTERIZER_DISCARD": 0x8C89,
    "DITHER": 0x0BD0,
    "SAMPLE_ALPHA_TO_COVERAGE": 0x809E,
    "SAMPLE_COVERAGE": 0x80A0,
}
_DESKTOP_SWITCHES = {
    "COLOR_LOGIC_OP": 0x0BF2,
    "POLYGON_SMOOTH": 0x0B41,
    "SAMPLE_ALPHA_TO_ONE": 0x809F,
    "SAMPLE_MASK": 0x8E51,
}
_FRAMEBUFFER_SRGB, _CLIP_DISTANCES = 0x8DB9, range(0x3000, 0x3008)
_LEGACY_SWITCHES = {"ALPHA_TEST": 0x0BC0, "POLYGON_STIPPLE": 0x0B42}

# Row length and skips, for unpacking and for packing, and their 3D twins for unpacking.
_PIXEL_STORE = (*range(0x0CF2, 0x0CF5), *range(0x0D02, 0x0D05), 0x806D, 0x806E)
# Swap bytes and bit order, likewise, and the 3D twins for packing.
_DESKTOP_PIXEL_STORE = (0x0CF0, 0x0CF1, 0x0D00, 0x0D01, 0x806B, 0x806C)
_ROW_REVERSALS = {"GL_MESA_pack_invert": 0x8758, "GL_ANGLE_pack_reverse_row_order": 0x93A4}
_ALIGNMENTS = (0x0CF5, 0x0D05)
_PIXEL_BUFFERS = {
    GL_PIXEL_PACK_BUFFER: 0x88ED,
    GL_PIXEL_UNPACK_BUFFER: 0x88EF,
}  # with their queries
_ARRAY_BUFFER, _ARRAY_BUFFER_BINDING = 0x8892, 0x8894
FRAMEBUFFER_QUERIES = {0x8CA9: 0x8CA6, 0x8CA8: 0x8CAA}  # draw, then read
_CLAMP_FRAGMENT_COLOR, _CLAMP_READ_COLOR, _FIXED_ONLY = 0x891B, 0x891C, 0x891D
_PIXEL_SCALES = (0x0D14, 0x0D18, 0x0D1A, 0x0D1C)  # each is followed by its bias
_MAP_COLOR = 0x0D10


class _Setting(NamedTuple):
    """A piece of state. Without `wanted`, draws set it themselves and it is always put back."""

    read: Callable[[], Any]
    write: Callable[[Any], Any]
    wanted: Any = None


class HostState:
    """All the state that can spoil a pass or a transfer, or that one changes."""

    def __init__(self, context: Context, is_legacy: bool) -> None:
        self._load = context.load
        self._gl = context.gl
        self._ints, self._floats = (c_int * 4)(), (c_float * 4)()
        self._get_ints = context.load("glGetIntegerv", c_uint, c_void_p)
        self._get_indexed_ints = context.load("glGetIntegeri_v", c_uint, c_uint, c_void_p)
        self._get_floats = context.load("glGetFloatv", c_uint, c_void_p)
        self._api, self._is_desktop, self._is_legacy = (
            context.api,
            context.dialect == "gl",
            is_legacy,
        )
        self._draw_buffers = range(context.profile.capabilities.draw_buffers)
        self._indexing = self._indexed_suffix()
        # Restored in this order: feedback resumes only under the program that it began with.
        self._settings = [
            *self._switches(),
            *self._color_masks(),
            *(self._desktop_rasterizer() if self._is_desktop else ()),
            *self._viewport(context),
            *self._pixel_transfers(),
            *self._textures(),
            *self._objects(),
        ]
        self._saved: list[tuple[_Setting, Any]] = []

    def take(self) -> None:
        """Remember the host's state, and set what draws expect."""
        self._saved = [
            (setting, value)
            for setting in self._settings
            if (value := setting.read()) != setting.wanted
        ]
        for setting, _ in self._saved:
            if setting.wanted is not None:
                setting.write(setting.wanted)

    def give_back(self) -> None:
        for setting, value in self._saved:
            setting.write(value)
        self._saved = []

    def _has(self, es_extension: str) -> bool:
        """Whether there is some state that desktop OpenGL always has."""
        return self._is_desktop or es_extension in self._gl.extensions

    def _indexed_suffix(self) -> str | None:
        """How the names end of the functions that set one draw buffer's state, if there are any."""
        if self._api.reaches(gl=330, es=320):
            return "i"
        kinds = (kind for kind in ("OES", "EXT") if self._has(f"GL_{kind}_draw_buffers_indexed"))
        return next((f"i{kind}" for kind in kinds), None)

    def _int(self, name: int) -> int:
        self._get_ints(name, self._ints)
        return int(self._ints[0])

    def _int_list(self, name: int, count: int) -> list[int]:
        self._get_ints(name, self._ints)
        return self._ints[:count]

    def _indexed(self, name: int, index: int, count: int = 1) -> list[int]:
        self._get_indexed_ints(name, index, self._ints)
        return self._ints[:count]

    def _float_list(self, name: int, count: int = 1) -> list[float]:
        self._get_floats(name, self._floats)
        return self._floats[:count]

    def _switches(self) -> Iterator[_Setting]:
        def switch(suffix: str, *names: int) -> _Setting:
            types = [c_uint] * len(names)
            is_on = self._load(f"glIsEnabled{suffix}", *types, result=c_ubyte)
            turn = [self._load(f"gl{verb}{suffix}", *types) for verb in ("Disable", "Enable")]
            return _Setting(partial(is_on, *names), lambda on: turn[on](*names), 0)

        names = [*_SWITCHES.values()]
        names += [*_DESKTOP_SWITCHES.values()] * self._is_desktop
        names += [*_LEGACY_SWITCHES.values()] * self._is_legacy
        names += [_FRAMEBUFFER_SRGB] * self._has("GL_EXT_sRGB_write_control")
        names += [*_CLIP_DISTANCES] * self._has("GL_EXT_clip_cull_distance")
        yield from (switch("", name) for name in names)
        if self._indexing is None:
            yield switch("", _BLEND)
        else:
            yield from (switch(self._indexing, _BLEND, index) for index in self._draw_buffers)

    def _color_masks(self) -> Iterator[_Setting]:
        def mask(read: Callable[[], list[int]], suffix: str, *index: int) -> _Setting:
            write = self._load(f"glColorMask{suffix}", *[c_uint] * len(index), *[c_ubyte] * 4)
            return _Setting(read, lambda lanes: write(*index, *lanes), [1] * 4)

        if self._indexing is None:
            yield mask(partial(self._int_list, _COLOR_WRITEMASK, 4), "")
            return
        for index in self._draw_buffers:
            yield mask(partial(self._indexed, _COLOR_WRITEMASK, index, 4), self._indexing, index)

    def _desktop_rasterizer(self) -> Iterator[_Setting]:
        polygon_mode = self._load("glPolygonMode", c_uint, c_uint)
        clamp_color = self._load("glClampColor", c_uint, c_uint)

        def read_polygon_modes() -> tuple[int, int]:
            front, back = self._int_list(_POLYGON_MODE, 2)
            return front, back if self._is_legacy else front

        def write_polygon_modes(modes: tuple[int, int]) -> None:
            polygon_mode(_FRONT_AND_BACK, modes[0])
            if modes[1] != modes[0]:
                polygon_mode(_BACK, modes[1])

        yield _Setting(read_polygon_modes, write_polygon_modes, (_FILL, _FILL))
        for name in [_CLAMP_READ_COLOR] + [_CLAMP_FRAGMENT_COLOR] * self._is_legacy:
            yield _Setting(partial(self._int, name), partial(clamp_color, name), _FIXED_ONLY)

    def _viewport(self, context: Context) -> Iterator[_Setting]:
        read = self._float_list if self._api.reaches(gl=410) else self._int_list
        yield _Setting(partial(read, _VIEWPORT, 4), lambda box: context.viewport(*box))
        yield _Setting(partial(self._int_list, _SCISSOR_BOX, 4), lambda box: context.scissor(*box))
        yield _Setting(
            partial(self._int, GL_SCISSOR_TEST),
            lambda on: context.enable_scissor() if on else context.disable_scissor(),
        )
        if self._api.reaches(gl=450) or _CLIP_CONTROL_EXTENSIONS & set(self._gl.extensions):
            name = "glClipControl" if self._is_desktop else "glClipControlEXT"
            clip_control = self._load(name, c_uint, c_uint)
            yield _Setting(
                lambda: tuple(map(self._int, _CLIP_CONTROL)),
                lambda modes: clip_control(*modes),
                tuple(_CLIP_CONTROL.values()),
            )

    def _pixel_transfers(self) -> Iterator[_Setting]:
        store = self._load("glPixelStorei", c_uint, c_int)
        bind_buffer = self._load("glBindBuffer", c_uint, c_uint)
        names = [*_PIXEL_STORE, *_DESKTOP_PIXEL_STORE * self._is_desktop]
        names += [name for kind, name in _ROW_REVERSALS.items() if kind in self._gl.extensions]
        for name in names:
            yield _Setting(partial(self._int, name), partial(store, name), 0)
        for name in _ALIGNMENTS:
            yield _Setting(partial(self._int, name), partial(store, name))
        for target, query in _PIXEL_BUFFERS.items():
            yield _Setting(partial(self._int, query), partial(bind_buffer, target), 0)
        yield _Setting(
            partial(self._int, _ARRAY_BUFFER_BINDING), partial(bind_buffer, _ARRAY_BUFFER)
        )
        if self._is_legacy:
            transfer = self._load("glPixelTransferf", c_uint, c_float)
            neutral = {scale + bias: 1 - bias for scale in _PIXEL_SCALES for bias in (0, 1)}
            for name, value in (neutral | {_MAP_COLOR: 0}).items():
                read = partial(lambda name: self._float_list(name)[0], name)
                yield _Setting(read, partial(transfer, name), value)

    def _textures(self) -> Iterator[_Setting]:
        activate = self._load("glActiveTexture", c_uint)
        bind_texture = self._load("glBindTexture", c_uint, c_uint)
        bind_sampler = self._load("glBindSampler", c_uint, c_uint)
        no_samplers = [0] * MAX_INPUTS

        def read_units(count: int, *queries: int) -> tuple[int, list[int]]:
            active = self._int(_ACTIVE_TEXTURE)
            names: list[int] = []
            try:
                for unit in range(count):
                    activate(GL_TEXTURE0 + unit)
                    names += map(self._int, queries)
            finally:  # nothing is saved yet, should Ctrl-C land here
                activate(active)
            return active, names

        def write_textures(saved: tuple[int, list[int]]) -> None:
            active, names = saved
            for unit in range(SCRATCH_UNIT + 1):
                activate(GL_TEXTURE0 + unit)
                bind_texture(GL_TEXTURE_2D, names[2 * unit])
                bind_texture(_TEXTURE_2D_ARRAY, names[2 * unit + 1])
            activate(active)

        def write_samplers(names: list[int]) -> None:
            for unit, name in enumerate(names):
                bind_sampler(unit, name)

        yield _Setting(
            partial(read_units, SCRATCH_UNIT + 1, _TEXTURE_BINDING_2D, _TEXTURE_BINDING_2D_ARRAY),
            write_textures,
        )
        yield _Setting(
            lambda: read_units(MAX_INPUTS, _SAMPLER_BINDING)[1], write_samplers, no_samplers
        )
        yield _Setting(
            lambda: self._gl.default_texture_unit,
            partial(setattr, self._gl, "default_texture_unit"),
            SCRATCH_UNIT,
        )
        if self._api.reaches(gl=430, es=310):
            bind_image = self._load(
                "glBindImageTexture", c_uint, c_uint, c_int, c_ubyte, c_int, c_uint, c_uint
            )
            yield _Setting(
                lambda: [self._indexed(query, 0)[0] for query in _IMAGE_BINDING],
                lambda binding: bind_image(0, *binding),
            )

    def _objects(self) -> Iterator[_Setting]:
        bind_framebuffer = self._load("glBindFramebuffer", c_uint, c_uint)
        use_program = self._load("glUseProgram", c_uint)
        is_program = self._load("glIsProgram", c_uint, result=c_ubyte)
        for target, query in FRAMEBUFFER_QUERIES.items():
            yield _Setting(partial(self._int, query), partial(bind_framebuffer, target))
        yield _Setting(
            partial(self._int, _VERTEX_ARRAY_BINDING), self._load("glBindVertexArray", c_uint)
        )
        # A program that the host deleted while it was in use dies as soon as ours replaces it.
        yield _Setting(
            partial(self._int, _CURRENT_PROGRAM),
            lambda name: use_program(name if is_program(name) else 0),
        )
        if self._api.reaches(gl=400, es=300):
            turn = [self._load(f"gl{verb}TransformFeedback") for verb in ("Pause", "Resume")]
            yield _Setting(
                lambda: self._int(_FEEDBACK_ACTIVE) and not self._int(_FEEDBACK_PAUSED),
                lambda is_running: turn[is_running](),
                False,
            )
