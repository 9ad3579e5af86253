"""Grouped convolutions, and the two kernels for their gradients, which are such convolutions too.

Filters are [*taps, in / groups, out].
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..common.dtypes import FLOAT, FLOAT32
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_int, as_shape, check_rank, strides_of
from ..common.windows import Geometry, Padding, PerAxis, slide_window
from ..engine import Backend, Tensor, register_kernel
from .convolution import Family, convolution_form
from .data_formats import DataFormat
from .primitives.elementwise import fill
from .primitives.grouped import convolve_grouped
from .primitives.remap import Axis, remap, transpose

GROUPED_2D = Family("GroupedConv2D", "GroupedConv2DBackpropInput", "GroupedConv2DBackpropFilter", 2)
GROUPED_3D = Family("GroupedConv3D", "GroupedConv3DBackpropInput", "GroupedConv3DBackpropFilter", 3)
GROUPED_FAMILIES = (GROUPED_2D, GROUPED_3D)


class _Attrs(NamedTuple):
    groups: int
    strides: PerAxis
    pad: Padding
    data_format: str | None
    dilations: PerAxis | None
    dim_rounding_mode: str | None


class _GroupedConvolution:
    """A forward call's checked geometry, and the three computations that share it."""

    def __init__(
        self, family: Family, input_shape: Shape, filter_shape: Shape, attrs: _Attrs
    ) -> None:
        groups, strides, pad, data_format, dilations, dim_rounding_mode = attrs
        spatial_axes = family.spatial_axes
        self.format = DataFormat.parse(data_format, spatial_axes)
        batch, size, channels = self.format.split(input_shape, "the input")
        check_rank(filter_shape, "the filter", spatial_axes + 2)
        *taps, inputs, outputs = filter_shape
        self.groups = as_int(groups, "groups", minimum=1)
        if channels != inputs * self.groups or outputs % self.groups:
            raise ArgumentError(
                f"with {channels} input channels in {groups} groups, the filter must end in "
                f"[{channels} / {groups}, a multiple of {groups}], but its shape is {filter_shape}"
            )
        self.window = slide_window(
            size, taps, strides, pad, dilations, dim_rounding_mode, self.format.channels_first
        )
        self.input_shape, self.filter_shape = input_shape, filter_shape
        self.output_shape = self.format.join(batch, self.window.output_size, outputs)
        self.is_empty = 0 in input_shape or 0 in self.output_shape

    def forward(self, backend: Backend, x: Tensor, filters: Tensor) -> Tensor:
        if self.is_empty:
            return fill(backend, self.output_shape, 0, FLOAT32)
        x = self._in_groups(self.format.to_channels_last(backend, x))
        y = convolve_grouped(backend, x, self._in_groups(filters), self.window)
        return self.format.from_channels_last(backend, _joined(y))

    def backprop_input(self, backend: Backend, dy: Tensor, filters: Tensor) -> Tensor:
        """Convolves dy, spread out by the strides, with the flipped filter."""
        self._check_gradient(dy)
        if self.is_empty:
            return fill(backend, self.input_shape, 0, FLOAT32)
        window = self.window
        dy = _spread(backend, self.format.to_channels_last(backend, dy), window.strides)
        axes = zip(window.filter_size, window.dilations, window.pad_before, strict=True)
        backward = replace(
            window,
            input_size=dy.shape[1:-1],
            strides=(1,) * len(window.strides),
            pad_before=tuple((taps - 1) * gap - before for taps, gap, before in axes),
            output_size=window.input_size,
        )
        flipped = _flipped(backend, self._in_groups(filters), window)
        dx = convolve_grouped(backend, self._in_groups(dy), flipped, backward)
        return self.format.from_channels_last(backend, _joined(dx))

    def backprop_filter(self, backend: Backend, x: Tensor, dy: Tensor) -> Tensor:
        """Slides dy over x as the filter, with the batch and each group's channels swapped."""
        self._check_gradient(dy)
        if self.is_empty:
            return fill(backend, self.filter_shape, 0, FLOAT32)
        x, dy = (self._in_groups(self.format.to_channels_last(backend, item)) for item in (x, dy))
        *space, groups, channels = range(1, x.ndim)
        window = replace(
            self.window,
            filter_size=self.window.output_size,
            strides=self.window.dilations,
            dilations=self.window.strides,
            output_size=self.window.filter_size,
        )
        batch_to_channels = (*space, 0, groups, channels)
        x = transpose(backend, x, (channels, *space, groups, 0))
        found = convolve_grouped(backend, x, transpose(backend, dy, batch_to_channels), window)
        return _joined(transpose(backend, found, batch_to_channels))

    def _in_groups(self, x: Tensor) -> Tensor:
        return x.read_as((*x.shape[:-1], self.groups, x.shape[-1] // self.groups))

    def _check_gradient(self, dy: Tensor) -> None:
        if dy.shape != self.output_shape:
            raise ArgumentError(
                f"in {self.groups} groups, an input of shape {self.input_shape} and a filter of "
                f"shape {self.filter_shape} give {self.output_shape}, not {dy.shape}"
            )


def _joined(x: Tensor) -> Tensor:
    return x.read_as((*x.shape[:-2], x.shape[-2] * x.shape[-1]))


def _spread(backend: Backend, x: Tensor, steps: Shape) -> Tensor:
    """Follow each pixel of x [batch, *space, channels] with `step - 1` zeros, along each axis."""
    batch, *space, channels = map(Axis, x.shape, strides_of(x.shape))
    pairs = list(zip(space, steps, strict=True))
    woven = [part for axis, step in pairs for part in (axis, Axis(step, 0, 0, 1))]
    shape = (batch.extent, *(axis.extent * step for axis, step in pairs), channels.extent)
    return remap(backend, x, [batch, *woven, channels]).read_as(shape)


def _flipped(backend: Backend, filters: Tensor, window: Geometry) -> Tensor:
    """Turn [*taps, in, groups, out] into [*reversed taps, out, groups, in]."""
    channels = list(map(Axis, filters.shape[-3:], strides_of(filters.shape[-3:])))[::-1]
    tap_size = filters.size // window.taps
    last_tap = filters.size - tap_size
    flipped = remap(backend, filters, [Axis(window.taps, -tap_size), *channels], last_tap)
    return flipped.read_as(window.filter_size + flipped.shape[1:])


def _register(family: Family) -> None:
    @register_kernel(family.forward, dtypes=FLOAT, form=convolution_form(family, "result"))
    def forward(
        backend: Backend,
        x: Tensor,
        filter: Tensor,
        *,
        groups: int = 1,
        strides: PerAxis = 1,
        pad: Padding = "valid",
        data_format: str | None = None,
        dilations: PerAxis | None = 1,
        dim_rounding_mode: str | None = None,
    ) -> Tensor:
        attrs = _Attrs(groups, strides, pad, data_format, dilations, dim_rounding_mode)
        return _GroupedConvolution(family, x.shape, filter.shape, attrs).forward(backend, x, filter)

    @register_kernel(family.backprop_input, dtypes=FLOAT, form=convolution_form(family, "image"))
    def backprop_input(
        backend: Backend,
        dy: Tensor,
        filter: Tensor,
        *,
        input_shape: Sequence[int],
        groups: int = 1,
        strides: PerAxis = 1,
        pad: Padding = "valid",
        data_format: str | None = None,
        dilations: PerAxis | None = 1,
        dim_rounding_mode: str | None = None,
    ) -> Tensor:
        attrs = _Attrs(groups, strides, pad, data_format, dilations, dim_rounding_mode)
        shape = as_shape(input_shape, "input_shape")
        call = _GroupedConvolution(family, shape, filter.shape, attrs)
        return call.backprop_input(backend, dy, filter)

    @register_kernel(family.backprop_filter, dtypes=FLOAT, form=convolution_form(family, "filter"))
    def backprop_filter(
        backend: Backend,
        x: Tensor,
        dy: Tensor,
        *,
        filter_shape: Sequence[int],
        groups: int = 1,
        strides: PerAxis = 1,
        pad: Padding = "valid",
        data_format: str | None = None,
        dilations: PerAxis | None = 1,
        dim_rounding_mode: str | None = None,
    ) -> Tensor:
        attrs = _Attrs(groups, strides, pad, data_format, dilations, dim_rounding_mode)
        call = _GroupedConvolution(family, x.shape, as_shape(filter_shape, "filter_shape"), attrs)
        return call.backprop_filter(backend, x, dy)


for _family in GROUPED_FAMILIES:
    _register(_family)
