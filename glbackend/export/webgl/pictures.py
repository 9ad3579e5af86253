"""The passes that fill an input from a picture, and that draw an output as one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...common.dtypes import BOOL, COMPLEX64, INT32, DType
from ...common.errors import ArgumentError
from ...common.shapes import Shape, as_float
from ...glsl.includes import load, resolve
from ...glsl.target import Target

PixelRange = tuple[float, float]

_CHANNELS = (1, 3, 4)


class PictureShape(NamedTuple):
    width: int
    height: int
    channels: int
    channels_first: bool

    def parameters(self, texture_width: int) -> list[int]:
        """As shaders/webgl/picture.glsl reads them."""
        strides = (1, self.width * self.height) if self.channels_first else (self.channels, 1)
        return [self.width, self.height, self.channels, texture_width, *strides, 0, 0]


def picture_shape(shape: Shape, dtype: DType) -> PictureShape | None:
    """How a tensor is one picture, with its channels last or else first. None if it is not."""
    if len(shape) == 4 and shape[0] == 1:
        shape = shape[1:]
    elif shape[:1] == (1,):  # more likely a batch of one, such as a list of boxes
        return None
    if len(shape) != 3 or 0 in shape or dtype is COMPLEX64:
        return None
    if shape[2] in _CHANNELS:
        return PictureShape(shape[1], shape[0], shape[2], channels_first=False)
    if shape[0] in _CHANNELS:
        return PictureShape(shape[2], shape[1], shape[0], channels_first=True)
    return None


def as_pixel_range(given: Sequence[float] | None) -> PixelRange | None:
    if given is None:
        return None
    ends = [as_float(end, "pixel_range") for end in given] if np.iterable(given) else []
    if len(ends) != 2 or not 0 < abs(ends[1] - ends[0]) < math.inf:
        raise ArgumentError(f"pixel_range needs two different, finite values, got {given!r}")
    return ends[0], ends[1]


def pixel_range_of(dtype: DType, given: PixelRange | None) -> PixelRange:
    return (0, 1) if dtype is BOOL else given or (0, 255 if dtype is INT32 else 1)


def picture_shader(name: str, *, is_integer: bool = False) -> str:
    prefix = "i" * is_integer
    (code,) = resolve((load(f"webgl/{name}.glsl"),)).parts
    lines = [
        Target("fragment", "es").preamble,
        f"#define IS_INTEGER {str(is_integer).lower()}",
        f"#define Texel {prefix}vec4",
        f"#define Sampler {prefix}sampler2D",
        *(line.text for line in code),
    ]
    return "\n".join(lines) + "\n"
