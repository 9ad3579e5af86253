"""The gradient of a convolution's input, as a convolution of dy with the flipped filter.

With a stride of s, each input meets only every s-th tap. So the filter is dealt out into s
phases, which are convolved as extra output channels, and the results are then interleaved.
"""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

from ...common.shapes import ceil_div, strides_of
from ...common.windows import Geometry
from ...engine import Backend, Tensor
from .convolve import convolve, convolve_depthwise
from .remap import Axis, pad_to, remap, transpose
from .sliding import whole_texels

_WORTH_SWAPPING = 4  # times less work; it costs three more passes


class _Phased(NamedTuple):
    """One spatial axis of the gradient's convolution."""

    spread: int  # zeros are put between taps where a dilation comes with a stride
    dilation: int
    phases: int
    taps: int  # in each phase
    pad_before: int
    outputs: int  # of each phase
    crop: int  # interleaved outputs that fall in the forward pass's padding

    @classmethod
    def of(cls, size: int, taps: int, stride: int, dilation: int, pad_before: int) -> _Phased:
        spread, dilation = (dilation, 1) if stride > 1 else (1, dilation)
        span = (taps - 1) * spread + 1
        phase_taps = ceil_div(span, stride)
        skipped, crop = divmod(pad_before, stride)
        padding = (phase_taps - 1) * dilation - skipped
        outputs = ceil_div(size + crop, stride)
        return cls(spread, dilation, min(stride, span), phase_taps, padding, outputs, crop)


def input_gradient(
    backend: Backend, dy: Tensor, filters: Tensor, window: Geometry, depthwise: bool
) -> Tensor:
    """From dy [batch, *space, out] and filters [*taps, in, out], compute [batch, *space, in].

    If `depthwise`, filters are [*taps, channels]. `window` is the forward pass's.
    Nothing may be empty.
    """
    # Every input visits all its taps, however few outputs there are. But an input's place is
    # output * stride + tap * dilation, in which outputs and taps are alike: so when the filter
    # is much the larger, it trades roles with dy.
    swapped = dataclasses.replace(
        window,
        filter_size=window.output_size,
        output_size=window.filter_size,
        strides=window.dilations,
        dilations=window.strides,
    )
    window, swapped = _with_lone_outputs_phased(window), _with_lone_outputs_phased(swapped)
    if _taps_visited(window) <= _WORTH_SWAPPING * _taps_visited(swapped):
        return _by_phases(backend, dy, filters, window, depthwise)

    batch, channels, rank = dy.shape[0], dy.shape[-1], len(window.input_size)
    spatial = range(1, rank + 1)
    dy = transpose(backend, dy, [*spatial, 0, rank + 1])
    if not depthwise:
        filters = transpose(backend, filters, [rank, *range(rank), rank + 1])
        dx = _by_phases(backend, filters, dy, swapped, depthwise)
        return transpose(backend, dx, [rank + 1, *spatial, 0])
    # Each channel of each batch item becomes a channel of one image.
    filters = remap(
        backend, filters, [Axis(window.taps, channels), Axis(batch, 0), Axis(channels, 1)]
    )
    image = filters.read_as((1, *window.filter_size, batch * channels))
    dx = _by_phases(
        backend, image, dy.read_as((*window.output_size, batch * channels)), swapped, True
    )
    dx = dx.read_as((*window.input_size, batch, channels))
    return transpose(backend, dx, [rank, *range(rank), rank + 1])


def _with_lone_outputs_phased(window: Geometry) -> Geometry:
    """An axis with one output may have any stride. One that spans the filter leaves one tap."""
    axes = zip(
        window.output_size, window.strides, window.filter_size, window.dilations, strict=True
    )
    strides = [
        taps if outputs == gap == 1 and taps > 1 else stride for outputs, stride, taps, gap in axes
    ]
    return dataclasses.replace(window, strides=tuple(strides))


def _phased_axes(window: Geometry) -> list[_Phased]:
    forward = (window.filter_size, window.strides, window.dilations, window.pad_before)
    return list(map(_Phased.of, window.input_size, *forward))


def _taps_visited(window: Geometry) -> int:
    return math.prod(axis.outputs * axis.phases * axis.taps for axis in _phased_axes(window))


def _by_phases(
    backend: Backend, dy: Tensor, filters: Tensor, window: Geometry, depthwise: bool
) -> Tensor:
    axes = _phased_axes(window)
    _, dilations, phases, taps, pad_before, outputs, _ = zip(*axes, strict=True)
    backward = Geometry(window.output_size, taps, (1,) * len(axes), dilations, pad_before, outputs)
    channels = filters.shape[len(axes)]
    if depthwise and math.prod(phases) > 1:
        filters = whole_texels(backend, filters)
    convolver = convolve_depthwise if depthwise else convolve
    phased = convolver(backend, dy, _deal_out(backend, filters, axes), backward)
    shape = (dy.shape[0], *outputs, *phases, filters.shape[len(axes)])
    return _interleave(backend, phased.read_as(shape), axes, window, channels)


def _deal_out(backend: Backend, filters: Tensor, axes: list[_Phased]) -> Tensor:
    """Turn [*taps, in, out] into [*flipped taps of a phase, out, phases * in]; `out` may lack."""
    rank = len(axes)
    channels = filters.shape[rank:]
    spaced = [
        part
        for axis, size, stride in zip(axes, filters.shape, strides_of(filters.shape), strict=False)
        for part in (Axis(size, stride), Axis(axis.spread, 0, 0, 1))
    ]
    spans = [size * axis.spread for axis, size in zip(axes, filters.shape, strict=False)]
    filters = remap(backend, filters, [*spaced, Axis(math.prod(channels), 1)])
    whole = [axis.taps * axis.phases for axis in axes]
    filters = pad_to(backend, filters.read_as((*spans, *channels)), (*whole, *channels))

    strides = strides_of(filters.shape)
    phases = [Axis(axis.phases, stride) for axis, stride in zip(axes, strides, strict=False)]
    taps = [
        Axis(axis.taps, -math.prod(phase[:2])) for axis, phase in zip(axes, phases, strict=True)
    ]
    last_tap = sum((1 - tap.extent) * tap.stride for tap in taps)
    inputs, *outputs = map(Axis, channels, strides[rank:])
    dealt = remap(backend, filters, [*taps, *outputs, *phases, inputs], last_tap)
    return dealt.read_as((*dealt.shape[: -rank - 1], math.prod(dealt.shape[-rank - 1 :])))


def _interleave(
    backend: Backend, phased: Tensor, axes: list[_Phased], window: Geometry, channels: int
) -> Tensor:
    """Turn [batch, *outputs, *phases, at least `channels`] into [batch, *input size, channels]."""
    batch, (image, *strides, _) = phased.shape[0], strides_of(phased.shape)
    woven, sizes = [], []
    for index, axis in enumerate(axes):
        # Phases that a stride longer than the filter leaves without taps are zeros.
        period = min(window.strides[index], window.input_size[index] + axis.crop)
        phase = Axis(period, strides[len(axes) + index], 0, axis.phases)
        woven += [Axis(axis.outputs, strides[index]), phase]
        sizes.append(axis.outputs * period)
    whole = remap(backend, phased, [Axis(batch, image), *woven, Axis(channels, 1)])
    return pad_to(
        backend,
        whole.read_as((batch, *sizes, channels)),
        (batch, *window.input_size, channels),
        (0, *(-axis.crop for axis in axes), 0),
    )
