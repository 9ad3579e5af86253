"""Depthwise convolution, in blocks of neighbouring rows."""

from __future__ import annotations

from dataclasses import dataclass

from ...engine import Backend, Tensor
from ...glsl import Define, Size
from ...shapes import ceil_div
from ...windows import Geometry
from .blocks import arrange, split_sum
from .remap import Axis, pad_to, remap
from .sliding import Overlap, SlidingProgram, as_volume, whole_texels

_ROWS = 8


@dataclass(frozen=True)
class DepthwiseProgram(SlidingProgram):
    shader = "convolution/depthwise.glsl"
    variable_names = ("x", "weights")
    block_texels = _ROWS
    window: Define[int]
    step: Define[int]
    spacing: Size[int]
    batch: Size[int]
    row_blocks: Size[int]
    row_texels: Size[int]
    ragged: Define[bool]
    input_channels: Size[int]
    output_channels: Size[int]
    tap_length: Size[int]
    total_steps: Size[int]
    steps_per_part: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.steps_per_part


def convolve_depthwise(backend: Backend, x: Tensor, filters: Tensor, window: Geometry) -> Tensor:
    """Convolve each channel of x [batch, height, width, in] with its own in filters [*taps, out].

    If `in` fills whole texels, `out` may be a multiple of it: several filters in a row.
    Nothing may be empty.
    """
    batch, volume = x.shape[0], as_volume(window, first_busy_axis=1)
    shape = (batch, *window.output_size, filters.shape[-1])
    # Unaligned fetches cost less than padding the channels and cropping them again.
    ragged = x.shape[-1] % 4 != 0 and x.shape[-1] == shape[-1] and volume.strides[2] == 1
    if ragged:
        channels = shape[-1]
        copies = Axis(1 + ceil_div(3, channels), 0)
        filters = remap(backend, filters, [Axis(window.taps, channels), copies, Axis(channels, 1)])
    else:
        x, filters = whole_texels(backend, x), whole_texels(backend, filters)
        channels = filters.shape[-1]

    overlap = Overlap.along(volume, 1)
    _, height, width = volume.output_size
    row_blocks, row_texels = ceil_div(height, _ROWS), ceil_div(width * channels, 4)
    steps = window.taps // overlap.window
    parts, steps_per_part = split_sum(backend, steps, batch * row_blocks * row_texels)
    program = DepthwiseProgram(
        (parts, batch, row_blocks, row_texels, _ROWS, 1, 4),
        *volume,
        *overlap,
        batch,
        row_blocks,
        row_texels,
        ragged,
        x.shape[-1],
        channels,
        filters.size // window.taps,
        steps,
        steps_per_part,
    )
    y = arrange(backend, backend.run_webgl_program(program, [x, filters]), height, width * channels)
    y = y.view((*shape[:-1], channels))
    return y if y.shape == shape else pad_to(backend, y, shape)
