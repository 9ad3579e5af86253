"""Depthwise convolution, in blocks of neighbouring pixels."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...engine import Backend, Tensor
from ...glsl import Define, Size
from ...shapes import ceil_div
from ...windows import Window
from .blocks import arrange, split_sum
from .sliding import Overlap, SlidingProgram, as_volume, whole_texels

_PIXELS = 8


@dataclass(frozen=True)
class DepthwiseProgram(SlidingProgram):
    shader = "convolution/depthwise.glsl"
    variable_names = ("x", "weights")
    block_texels = _PIXELS
    window: Define[int]
    step: Define[int]
    spacing: Size[int]
    tap_groups: Size[int]
    batch: Size[int]
    row_blocks: Size[int]
    channel_texels: Size[int]
    column_texels: Size[int]
    total_steps: Size[int]
    steps_per_part: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.steps_per_part


def convolve_depthwise(backend: Backend, x: Tensor, filters: Tensor, window: Window) -> Tensor:
    """Convolve each channel of x [batch, *space, channels] with its own in filters [*taps, out].

    If the channels fill whole texels, `out` may be a multiple of them: several filters in a row.
    Nothing may be empty.
    """
    batch, columns = x.shape[0], filters.shape[-1]
    volume = as_volume(window)
    overlap = Overlap.along_rows(volume)
    *outer, width = volume.output_size
    rows, row_blocks = batch * math.prod(outer), ceil_div(width, _PIXELS)
    column_texels, steps = ceil_div(columns, 4), window.taps // overlap.window
    parts, steps_per_part = split_sum(backend, steps, rows * row_blocks * column_texels)
    program = DepthwiseProgram(
        (parts, rows, row_blocks, column_texels, _PIXELS, 1, 4),
        *volume,
        *overlap,
        volume.filter_size[2] // overlap.window,
        batch,
        row_blocks,
        ceil_div(x.shape[-1], 4),
        column_texels,
        steps,
        steps_per_part,
    )
    inputs = [whole_texels(backend, x), whole_texels(backend, filters)]
    blocks = backend.run_webgl_program(program, inputs)
    return arrange(backend, blocks, width, columns).view((batch, *window.output_size, columns))
