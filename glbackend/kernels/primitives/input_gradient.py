"""The gradient of a convolution's input, as a convolution of dy with the flipped filter.

With a stride of s, each input meets only every s-th tap. So the filter is dealt out into s
phases, which are convolved as extra output channels, and the results are then interleaved.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ...engine import Backend, Tensor
from ...shapes import ceil_div, strides_of
from ...windows import Geometry
from .convolve import convolve
from .depthwise import convolve_depthwise
from .remap import Axis, pad_to, remap
from .sliding import whole_texels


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
    forward = (window.filter_size, window.strides, window.dilations, window.pad_before)
    axes = list(map(_Phased.of, window.input_size, *forward))
    _, dilations, phases, taps, pad_before, outputs, _ = zip(*axes, strict=True)
    backward = Geometry(window.output_size, taps, (1,) * len(axes), dilations, pad_before, outputs)
    channels = filters.shape[len(axes)]
    if depthwise and math.prod(phases) > 1:
        filters = whole_texels(backend, filters)
    convolver = convolve_depthwise if depthwise else convolve
    phased = convolver(backend, dy, _deal_out(backend, filters, axes), backward)
    shape = (dy.shape[0], *outputs, *phases, filters.shape[len(axes)])
    return _interleave(backend, phased.view(shape), axes, window, channels)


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
    filters = pad_to(backend, filters.view((*spans, *channels)), (*whole, *channels))

    strides = strides_of(filters.shape)
    phases = [Axis(axis.phases, stride) for axis, stride in zip(axes, strides, strict=False)]
    taps = [
        Axis(axis.taps, -math.prod(phase[:2])) for axis, phase in zip(axes, phases, strict=True)
    ]
    last_tap = sum((1 - tap.extent) * tap.stride for tap in taps)
    inputs, *outputs = map(Axis, channels, strides[rank:])
    dealt = remap(backend, filters, [*taps, *outputs, *phases, inputs], last_tap)
    return dealt.view((*dealt.shape[: -rank - 1], math.prod(dealt.shape[-rank - 1 :])))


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
        whole.view((batch, *sizes, channels)),
        (batch, *window.input_size, channels),
        (0, *(-axis.crop for axis in axes), 0),
    )
