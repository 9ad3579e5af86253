"""Depthwise convolutions and max pools with small windows, as walks along rows of pixels."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass

from ...common.dtypes import FLOAT32
from ...common.shapes import ceil_div
from ...common.windows import Geometry
from ...engine import Backend, Tensor
from ...glsl import Define, Size
from .sliding import SlidingProgram, as_volume

_MOST_TAPS = 25  # an invocation holds them all


@dataclass(frozen=True)
class StripsProgram(SlidingProgram):
    shader = "convolution/strips.glsl"
    _: KW_ONLY
    variable_names: tuple[str, ...]
    group_width: int
    strip: int
    weighted: Define[bool]
    height: Define[int]
    width: Define[int]
    input_texels: Size[int]
    output_texels: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.width


def suits_strips(backend: Backend, x: Tensor, window: Geometry) -> bool:
    if not backend.device_profile.has_strips:
        return False
    if x.dtype is not FLOAT32 or x.shape[-1] % 4 or x.ndim > 4:
        return False
    if window.filter_size == window.input_size and math.prod(window.output_size) == 1:
        return False  # such a window changes with the input's size, and so would the shader
    volume = as_volume(window)
    # A strip fetches every column on its way, so the windows should leave none out.
    is_dense = volume.dilations[2] == 1 and volume.strides[2] <= volume.filter_size[2]
    return is_dense and window.taps <= _MOST_TAPS


def fold_in_strips(
    backend: Backend, x: Tensor, window: Geometry, weights: Tensor | None = None
) -> Tensor:
    """Convolve each channel with `weights` [*taps, channels], or else take its maximum."""
    profile, volume = backend.device_profile, as_volume(window)
    inputs = {"x": x} if weights is None else {"x": x, "weights": weights}
    channels = (x if weights is None else weights).shape[-1]
    _, rows, pixels = volume.output_size
    result = (x.shape[0] * rows, pixels, channels)
    longest = profile.longest_strip(math.prod(result) // 4)
    program = StripsProgram(
        result,
        *volume,
        variable_names=tuple(inputs),
        group_width=profile.costs.group_width,
        strip=ceil_div(pixels, ceil_div(pixels, longest)),
        weighted=weights is not None,
        height=volume.filter_size[1],
        width=volume.filter_size[2],
        input_texels=x.shape[-1] // 4,
        output_texels=channels // 4,
    )
    y = backend.run_webgl_program(program, list(inputs.values()), FLOAT32)
    return y.read_as((x.shape[0], *window.output_size, channels))
