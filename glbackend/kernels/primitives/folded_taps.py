"""Convolutions of one or two channels, as in sound and grey pictures, with fewer wasted lanes.

A product takes four channels a step. Here neighbouring taps become further channels, so that the
lanes which would hold padding do some of the work.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ...common.shapes import Shape, ceil_div
from ...common.windows import Geometry
from ...engine import Backend, Tensor
from .remap import Axis, pad_to, remap, transpose

_MOST_CHANNELS = 8  # after folding
_MOST_TEXELS = 1 << 24  # of the folded input, which is well within what a tensor may hold
_COPY_STEPS = 4  # writing a texel of it costs about as much as this many steps of a product
_LEAST_SAVED_STEPS = 50_000  # fewer would not repay a pass


class Folded(NamedTuple):
    x: Tensor
    filters: Tensor
    geometry: Geometry


def fold_taps(backend: Backend, x: Tensor, filters: Tensor, window: Geometry) -> Folded | None:
    """An equal convolution with more channels and fewer taps, if that is clearly cheaper."""
    *_, channels, columns = filters.shape
    if channels > 2:
        return None
    axis = max(reversed(range(len(window.filter_size))), key=window.filter_size.__getitem__)
    taps = window.filter_size[axis]
    groups = [size for size in range(2, _MOST_CHANNELS // channels + 1) if taps % size == 0]
    if not groups:
        return None
    group = min(groups, key=lambda size: ceil_div(size * channels, 4) / size)
    geometry, spacing = _folded_geometry(window, axis, group)

    channel_texels = ceil_div(group * channels, 4)
    texels = x.shape[0] * math.prod(geometry.input_size) * channel_texels
    sums = x.shape[0] * math.prod(window.output_size) * ceil_div(columns, 4)
    saved = sums * (window.taps - geometry.taps * channel_texels) - _COPY_STEPS * texels
    if saved < _LEAST_SAVED_STEPS or texels > _MOST_TEXELS:
        return None

    outer, inner = math.prod(x.shape[: axis + 1]), math.prod(x.shape[axis + 2 :])
    length, before = window.reach[axis], window.pad_before[axis]
    lines = x.read_as((outer, window.input_size[axis], inner))
    padded = pad_to(backend, lines, (outer, length, inner), (0, before, 0))
    runs = [
        Axis(outer, length * inner),
        Axis(geometry.input_size[axis], spacing * inner),
        Axis(inner // channels, channels),
        Axis(group, window.dilations[axis] * inner),
        Axis(channels, 1),
    ]
    later_taps = math.prod(window.filter_size[axis + 1 :])
    grouped = filters.read_as(
        (window.taps // group // later_taps, group, later_taps, channels * columns)
    )
    return Folded(
        remap(backend, padded, runs).read_as((x.shape[0], *geometry.input_size, group * channels)),
        transpose(backend, grouped, (0, 2, 1, 3)).read_as(
            (*geometry.filter_size, group * channels, columns)
        ),
        geometry,
    )


def _folded_geometry(window: Geometry, axis: int, group: int) -> tuple[Geometry, int]:
    """The geometry with `group` taps in each pixel, and how far apart those pixels start."""
    taps, stride = window.filter_size[axis] // group, window.strides[axis]
    leap = group * window.dilations[axis] if taps > 1 else stride
    spacing = math.gcd(stride, leap)  # no run starts anywhere else
    stride, dilation = stride // spacing, leap // spacing
    length = (window.output_size[axis] - 1) * stride + (taps - 1) * dilation + 1

    def changed(sizes: Shape, size: int) -> Shape:
        return (*sizes[:axis], size, *sizes[axis + 1 :])

    geometry = Geometry(
        input_size=changed(window.input_size, length),
        filter_size=changed(window.filter_size, taps),
        strides=changed(window.strides, stride),
        dilations=changed(window.dilations, dilation),
        pad_before=changed(window.pad_before, 0),
        output_size=window.output_size,
    )
    return geometry, spacing
