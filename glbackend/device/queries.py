"""Asks a driver what it can do."""

from __future__ import annotations

from collections.abc import Callable
from ctypes import c_int, c_uint, c_void_p
from typing import Any

from ..glsl import MAX_INPUTS
from .profile import Capabilities

_MAX_TEXTURE_SIZE, _MAX_VIEWPORT_DIMS = 0x0D33, 0x0D3A
_MAX_DRAW_BUFFERS, _MAX_COLOR_ATTACHMENTS = 0x8824, 0x8CDF
_MAX_GROUP_INVOCATIONS, _MAX_SHARED_MEMORY = 0x90EB, 0x8262
_MAX_IMAGE_UNITS, _MAX_VERTEX_IMAGES = 0x8F38, 0x90CA
_MAX_FRAGMENT_IMAGES, _MAX_COMPUTE_IMAGES = 0x90CE, 0x91BD
_PROFILE_MASK, _CORE_PROFILE = 0x9126, 1


def query_capabilities(load: Callable[..., Any], version: int) -> Capabilities:
    """`version` is 330 for OpenGL 3.3."""
    get_integers = load("glGetIntegerv", c_uint, c_void_p)

    def least(*names: int) -> int:
        answers = []
        for name in names:
            get_integers(name, answer := (c_int * 2)(0, 2**31 - 1))  # some have two values
            answers += answer[:]
        return int(min(answers))

    sizes = {
        "max_side": 1 << least(_MAX_TEXTURE_SIZE, _MAX_VIEWPORT_DIMS).bit_length() - 1,
        "draw_buffers": 8 if least(_MAX_DRAW_BUFFERS, _MAX_COLOR_ATTACHMENTS) >= 8 else 4,
    }
    if version < 430:
        return Capabilities("gl", **sizes)  # type: ignore[arg-type]
    images = least(_MAX_IMAGE_UNITS, _MAX_VERTEX_IMAGES, _MAX_FRAGMENT_IMAGES, _MAX_COMPUTE_IMAGES)
    return Capabilities(
        "gl",
        **sizes,
        has_compute=True,
        largest_group=least(_MAX_GROUP_INVOCATIONS),
        shared_bytes=least(_MAX_SHARED_MEMORY),
        has_image_inputs=images > MAX_INPUTS,
        # A compatibility context refuses to draw into integers without a fragment shader.
        has_vertex_stores=least(_MAX_VERTEX_IMAGES) > 0 and least(_PROFILE_MASK) == _CORE_PROFILE,
    )
