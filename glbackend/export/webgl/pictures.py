"""The passes that fill an input from a picture, and that draw an output as one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...common.dtypes import COMPLEX64, DType
from ...common.levels import Levels
from ...common.picture_axes import input_layout, result_layout
from ...common.shapes import Shape
from ...glsl.includes import load, resolve
from ...glsl.target import Target


class PictureSettings(NamedTuple):
    levels: Levels
    crops: bool  # whether a picture is cut to an input's shape, or stretched
    prefers_first: bool  # where an input's shape leaves the place of the channels open


class PictureShape(NamedTuple):
    width: int
    height: int
    channels: int
    layout: str

    def parameters(self, texture_width: int, settings: PictureSettings | None) -> list[int]:
        """As shaders/webgl/picture.glsl reads them. Only an input has `settings`."""
        is_last = self.layout.endswith("c")
        strides = (self.channels, 1) if is_last else (1, self.width * self.height)
        statistics = np.zeros((2, 4), np.float32)
        if settings:
            statistics[:, : self.channels] = settings.levels.statistics(self.channels)
        crops = int(bool(settings and settings.crops))
        sizes = [self.width, self.height, self.channels, texture_width, *strides, crops, 0]
        return [*sizes, *statistics.view(np.int32).ravel().tolist()]


def picture_shape(
    shape: Shape, dtype: DType, *, prefers_first: bool, like: PictureShape | None = None
) -> PictureShape | None:
    """How a tensor is one picture, or None if it is not. An output is laid out `like` an input."""
    given = like.layout if like else input_layout(shape, prefers_first)
    layout = given and result_layout(shape, given)
    if not layout or dtype is COMPLEX64:
        return None
    sizes = dict(zip(layout, shape, strict=True))
    may_be_table = len(shape) == 2 or (len(shape) == 3 and shape[0] == 1)  # as of 100 boxes
    is_alike = like and like.height > 1 and sizes["h"] * like.width == sizes["w"] * like.height
    if may_be_table and not is_alike:
        return None
    return PictureShape(sizes["w"], sizes["h"], sizes.get("c", 1), layout)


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
