"""Convolution in which each group of output channels sees only its own group of inputs."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass

from ...common.shapes import Shape, ceil_div, round_up, strides_of
from ...common.windows import Geometry
from ...engine import Backend, Tensor
from ...glsl import GPGPUProgram, Size
from .reduce import SUM, reduce
from .remap import pad_to, transpose

_LONGEST_PART = 1024  # steps of a sum; short enough for float32 to stay accurate


@dataclass(frozen=True)
class GroupedConvolutionProgram(GPGPUProgram):
    shader = "convolution/grouped.glsl"
    variable_names = ("x", "weights")
    output_shape: Shape
    pixel_blocks: Size[int]
    output_texels: Size[int]
    group_texels: Size[tuple[int, int]]  # of one group's input channels, and of its outputs
    image_texels: Size[int]
    output_size: Size[tuple[int, int, int]]
    pixel_steps: Size[tuple[int, int, int]]
    filter_size: Size[tuple[int, int, int]]
    tap_steps: Size[tuple[int, int, int]]
    total_steps: Size[int]
    steps_per_part: Size[int]

    @property
    def block_texels(self) -> int:
        return self.output_shape[3]

    @property
    def exact(self) -> bool:
        return self.steps_per_part < self.total_steps

    @property
    def loop_steps(self) -> int:
        return self.steps_per_part + 2 * self.block_texels


def convolve_grouped(backend: Backend, x: Tensor, filters: Tensor, window: Geometry) -> Tensor:
    """Convolve x [batch, *space, groups, in] with filters [*taps, in, groups, out].

    The result is [batch, *space, groups, out]. There are up to three spatial axes, and nothing
    may be empty. `window.pad_before` may be negative, which crops.
    """
    batch, (inputs, groups, outputs) = x.shape[0], filters.shape[-3:]
    whole_inputs, whole_outputs = round_up(inputs, 4), round_up(outputs, 4)
    before = (0, *window.pad_before, 0, 0)
    x = pad_to(backend, x, (batch, *window.reach, groups, whole_inputs), before)
    filters = pad_to(backend, filters, (*window.filter_size, whole_inputs, groups, whole_outputs))

    image_texels, *spacing = (stride // 4 for stride in strides_of(x.shape)[:-2])
    pixels = batch * math.prod(window.output_size)
    block = backend.device_profile.tallest_block
    pixel_blocks, output_texels = ceil_div(pixels, block), groups * whole_outputs // 4
    steps = window.taps * whole_inputs // 4
    parts = ceil_div(steps, _LONGEST_PART)
    program = GroupedConvolutionProgram(
        (parts, pixel_blocks, output_texels, block, 4),
        pixel_blocks=pixel_blocks,
        output_texels=output_texels,
        group_texels=(whole_inputs // 4, whole_outputs // 4),
        image_texels=image_texels,
        output_size=_three_axes(*window.output_size),
        pixel_steps=_three_axes(*map(operator.mul, window.strides, spacing)),
        filter_size=_three_axes(*window.filter_size),
        tap_steps=_three_axes(*map(operator.mul, window.dilations, spacing)),
        total_steps=steps,
        steps_per_part=ceil_div(steps, parts),
    )
    blocks = reduce(backend, backend.run_webgl_program(program, [x, filters]), SUM, [0])
    y = transpose(backend, blocks, (0, 2, 1, 3))
    y = y.read_as((pixel_blocks * block, groups, whole_outputs))
    y = pad_to(backend, y, (pixels, groups, outputs))
    return y.read_as((batch, *window.output_size, groups, outputs))


def _three_axes(*sizes: int) -> tuple[int, int, int]:
    depth, height, width = (1, 1, *sizes)[-3:]
    return depth, height, width
