"""Lets moderngl, which was written for desktop OpenGL, drive an OpenGL ES context.

The other differences are in `Target.preamble`, for shaders, and in which state `HostState` keeps.
"""

from __future__ import annotations

from collections.abc import Callable
from ctypes import CFUNCTYPE, c_double, c_float, c_int, c_ubyte, c_uint, c_void_p
from typing import Any

import numpy as np

from ..common.dtypes import Array
from ..common.shapes import ceil_div
from ..glsl.layout import Layout
from .queries import COLOR_ATTACHMENT0

# How texels travel, by whether they are integers: RGBA floats, or RGBA integers.
PIXEL_FORMATS = {False: (0x1908, 0x1406), True: (0x8D99, 0x1404)}
_TEXTURE_2D, _TEXTURE_2D_ARRAY = 0x0DE1, 0x8C1A
_SIZED_FORMATS = {"rgba32f": 0x8814, "rgba16f": 0x881A, "rgba32i": 0x8D82}


def stand_ins(load: Callable[..., Any], version: int) -> dict[str, Any]:
    """C functions for the desktop calls that moderngl makes without asking whether they exist."""
    color_mask = load("glColorMask", *[c_ubyte] * 4)
    functions = {
        "glClampColor": CFUNCTYPE(None, c_uint, c_uint)(lambda *_: None),
        "glPrimitiveRestartIndex": CFUNCTYPE(None, c_uint)(lambda _: None),
        "glClearDepth": CFUNCTYPE(None, c_double)(load("glClearDepthf", c_float).__call__),
    }
    if version < 320:  # all draw buffers share one mask
        signature = CFUNCTYPE(None, c_uint, *[c_ubyte] * 4)
        functions["glColorMaski"] = signature(lambda _, *mask: color_mask(*mask))
    return functions


def fix_storage(load: Callable[..., Any], layout: Layout) -> None:
    """Give the bound texture immutable storage, without which ES cannot bind it as an image."""
    width, height, planes, *_ = layout
    kind, head = _SIZED_FORMATS[layout.image_format], (c_uint, c_int, c_uint, c_int, c_int)
    if planes == 1:
        load("glTexStorage2D", *head)(_TEXTURE_2D, 1, kind, width, height)
    else:
        load("glTexStorage3D", *head, c_int)(_TEXTURE_2D_ARRAY, 1, kind, width, height, planes)


def read_target(load: Callable[..., Any], layout: Layout, count: int) -> Array:
    """The rows that hold `count` values, as [planes, texels, 4]. ES reads only framebuffers."""
    width, _, planes, is_integer, _ = layout
    rows = ceil_div(count, 4 * width * planes)
    words = np.empty((planes, rows * width, 4), np.int32 if is_integer else np.float32)
    read_pixels = load("glReadPixels", *[c_int] * 4, c_uint, c_uint, c_void_p, is_slow=True)
    for plane in reversed(range(planes)):  # the first stays chosen
        load("glReadBuffer", c_uint)(COLOR_ATTACHMENT0 + plane)
        read_pixels(0, 0, width, rows, *PIXEL_FORMATS[is_integer], words[plane].ctypes.data)
    return words
