"""Depthwise convolution, in blocks of neighbouring rows."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

from ...common.shapes import ceil_div
from ...common.windows import Geometry
from ...engine import Backend, Tensor
from ...glsl import Define, Size
from ...glsl.division import Block
from .blocks import SumProgram, finish_sums, share_sums
from .remap import Axis, pad_to, remap
from .sliding import Overlap, SlidingProgram, as_volume, whole_texels
from .strips import fold_in_strips, suits_strips


@dataclass(frozen=True)
class DepthwiseProgram(SumProgram, SlidingProgram):
    shader = "convolution/depthwise.glsl"
    variable_names = ("x", "weights")
    _: KW_ONLY
    window: Define[int]
    step: Define[int]
    spacing: Size[int]
    batch: Size[int]
    ragged: Define[bool]
    input_channels: Size[int]
    output_channels: Size[int]
    tap_length: Size[int]


def run_depthwise(backend: Backend, x: Tensor, filters: Tensor, window: Geometry) -> Tensor:
    """The body of `convolve_depthwise`."""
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
    if suits_strips(backend, x, window):
        return pad_to(backend, fold_in_strips(backend, x, window, filters), shape)

    profile = backend.device_profile
    overlap = Overlap.along(volume, 1)
    _, height, width = volume.output_size
    tallest = min(profile.costs.depthwise_rows, profile.tallest_block)
    block = Block(min(tallest, overlap.most_rows), 1)
    result = (batch, height, width * channels)
    program = DepthwiseProgram(
        **share_sums(profile, result, block, window.taps // overlap.window),
        **volume._asdict(),
        **overlap._asdict(),
        batch=batch,
        ragged=ragged,
        input_channels=x.shape[-1],
        output_channels=channels,
        tap_length=filters.size // window.taps,
    )
    y = finish_sums(backend, backend.run_webgl_program(program, [x, filters]), result)
    return pad_to(backend, y.read_as((*shape[:-1], channels)), shape)
