"""The gradient of a convolution's filter, dense or depthwise, as a blocked sum over pixels."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...engine import Backend, Tensor
from ...glsl import Define, Size
from ...shapes import ceil_div
from ...windows import Geometry
from .blocks import arrange, split_sum
from .sliding import Overlap, SlidingProgram, as_volume, whole_texels


@dataclass(frozen=True)
class FilterGradientProgram(SlidingProgram):
    shader = "convolution/filter_gradient.glsl"
    variable_names = ("x", "dy")
    window: Define[int]
    step: Define[int]
    spacing: Size[int]
    depthwise: Define[bool]
    pixels: Define[int]
    x_block: Define[int]
    dy_block: Define[int]
    x_texels: Size[int]
    dy_texels: Size[int]
    x_blocks: Size[int]
    dy_blocks: Size[int]
    tap_groups: Size[int]
    runs_per_row: Size[int]
    total_steps: Size[int]
    steps_per_part: Size[int]

    @property
    def block_texels(self) -> int:
        return math.prod(self.output_shape[-3:-1])

    @property
    def loop_steps(self) -> int:
        return self.steps_per_part


def filter_gradient(
    backend: Backend, x: Tensor, dy: Tensor, window: Geometry, depthwise: bool
) -> Tensor:
    """From x [batch, *space, in] and dy [batch, *space, out], compute [*taps, in, out].

    If `depthwise`, the two have the same channels, and the result is [*taps, channels].
    Nothing may be empty.
    """
    batch, volume = x.shape[0], as_volume(window)
    same_size = window.reach == window.input_size == window.output_size
    if window.taps == 1 and same_size and not any(window.pad_before):
        row = (x.size // x.shape[-1],)  # pixels pair off in order, so they may as well be one row
        batch, volume = 1, as_volume(Geometry(row, (1,), (1,), (1,), (0,), row))
    x_texels, dy_texels = ceil_div(x.shape[-1], 4), ceil_div(dy.shape[-1], 4)
    if depthwise:
        overlap, pixels, x_block, dy_block = Overlap.along(volume, 2), 8, 1, 1
        rows, block_rows, x_blocks = overlap.window, 1 << (overlap.window - 1).bit_length(), 1
    else:
        overlap, pixels = Overlap(1, 1, volume.strides[2]), 4
        x_block, dy_block = _block_shape(backend, x_texels, dy_texels)
        rows, block_rows, x_blocks = x.shape[-1], 4 * x_block, ceil_div(x_texels, x_block)

    groups, dy_blocks = window.taps // overlap.window, ceil_div(dy_texels, dy_block)
    runs_per_row = ceil_div(volume.output_size[2], pixels)
    steps = batch * math.prod(volume.output_size[:2]) * runs_per_row
    parts, steps_per_part = split_sum(backend, steps, groups * x_blocks * dy_blocks)
    program = FilterGradientProgram(
        (parts, groups, x_blocks, dy_blocks, block_rows, dy_block, 4),
        *volume,
        *overlap,
        depthwise,
        pixels,
        x_block,
        dy_block,
        x_texels,
        dy_texels,
        x_blocks,
        dy_blocks,
        volume.filter_size[2] // overlap.window,
        runs_per_row,
        steps,
        steps_per_part,
    )
    blocks = backend.run_webgl_program(program, [whole_texels(backend, item) for item in (x, dy)])
    channels = dy.shape[-1:] if depthwise else (x.shape[-1], dy.shape[-1])
    return arrange(backend, blocks, rows, dy.shape[-1]).view(window.filter_size + channels)


def _block_shape(backend: Backend, x_texels: int, dy_texels: int) -> tuple[int, int]:
    """How many texels of input channels, and of output channels, one invocation takes."""
    if backend.max_block_texels >= 32 and x_texels >= 4 and dy_texels >= 8:
        return 2, 4
    return (1, 2) if dy_texels > 1 else (1, 1)
