"""The gradient of a convolution's filter, dense or depthwise, as a blocked sum over pixels."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass

from ...common.shapes import ceil_div
from ...common.windows import Geometry
from ...device.profile import DeviceProfile
from ...engine import Backend, Tensor
from ...glsl import Define, Size
from ...glsl.division import Block
from .blocks import SumProgram, finish_sums, share_sums
from .elementwise import in_row_major_order
from .sliding import Overlap, SlidingProgram, as_volume, whole_texels


@dataclass(frozen=True)
class FilterGradientProgram(SumProgram, SlidingProgram):
    shader = "convolution/filter_gradient.glsl"
    variable_names = ("x", "dy")
    _: KW_ONLY
    window: Define[int]
    step: Define[int]
    spacing: Size[int]
    depthwise: Define[bool]
    pixels: Define[int]
    x_texels: Size[int]
    dy_texels: Size[int]
    tap_groups: Size[int]
    runs_per_row: Size[int]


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
    profile = backend.device_profile
    if depthwise:
        overlap = Overlap.along(volume, 2, profile.tallest_block)
        pixels = profile.costs.depthwise_rows
        rows, block = overlap.window, Block(1 << (overlap.window - 1).bit_length(), 1)
    else:
        overlap, pixels = Overlap(1, 1, volume.strides[2]), min(4, profile.tallest_block)
        rows, block = x.shape[-1], _dense_block(profile, x_texels, dy_texels)

    runs_per_row = ceil_div(volume.output_size[2], pixels)
    steps = batch * math.prod(volume.output_size[:2]) * runs_per_row
    result = (window.taps // overlap.window, rows, dy.shape[-1])
    program = FilterGradientProgram(
        **share_sums(profile, result, block, steps, always_splits=True),
        **volume._asdict(),
        **overlap._asdict(),
        depthwise=depthwise,
        pixels=pixels,
        x_texels=x_texels,
        dy_texels=dy_texels,
        tap_groups=volume.filter_size[2] // overlap.window,
        runs_per_row=runs_per_row,
    )
    sums = backend.run_webgl_program(program, [whole_texels(backend, item) for item in (x, dy)])
    channels = dy.shape[-1:] if depthwise else (x.shape[-1], dy.shape[-1])
    found = in_row_major_order(backend, finish_sums(backend, sums, result))
    return found.read_as(window.filter_size + channels)


def _dense_block(profile: DeviceProfile, x_texels: int, dy_texels: int) -> Block:
    """A block's rows are input channels, in whole texels, and its columns are output channels."""
    big_blocks = profile.costs.big_blocks
    if profile.routes.usual == "compute" and big_blocks and min(x_texels, dy_texels) >= 4:
        return Block(big_blocks[0].rows // 4 * 4, big_blocks[0].columns)
    return Block(max(4, profile.tallest_block) if x_texels > 1 else 4, 1)
