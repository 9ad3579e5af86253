"""Dense and depthwise convolutions, each with the two kernels for its gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..common.dtypes import FLOAT, FLOAT32
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_shape, check_rank
from ..common.windows import Geometry, Padding, PerAxis, slide_window
from ..engine import Backend, Tensor, forms, register_kernel
from ..engine.calls import Call
from .data_formats import DataFormat
from .primitives.convolve import convolve, convolve_depthwise
from .primitives.elementwise import fill
from .primitives.filter_gradient import filter_gradient
from .primitives.input_gradient import input_gradient
from .primitives.reduce import SUM, reduce
from .primitives.remap import Axis, remap


class Family(NamedTuple):
    """The names of three kernels, each of which is made of the other two when differentiated."""

    forward: str
    backprop_input: str
    backprop_filter: str
    spatial_axes: int
    depthwise: bool = False


CONV_2D = Family("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter", 2)
CONV_3D = Family("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2", 3)
DEPTHWISE = Family(
    "DepthwiseConv2dNative",
    "DepthwiseConv2dNativeBackpropInput",
    "DepthwiseConv2dNativeBackpropFilter",
    2,
    depthwise=True,
)
FAMILIES = (CONV_2D, CONV_3D, DEPTHWISE)


def _window(
    family: Family,
    layout: DataFormat,
    size: Shape,
    taps: PerAxis,
    strides: PerAxis,
    pad: Padding,
    dilations: PerAxis | None,
    rounding: str | None,
) -> Geometry:
    if family.depthwise and isinstance(pad, (list, tuple)) and len(pad) == 4:
        # TF.js never reads the channel axis's pair, and has callers that put numbers there.
        channel_axis = 1 if layout.channels_first else 3
        pad = [(0, 0) if axis == channel_axis else pair for axis, pair in enumerate(pad)]
    return slide_window(size, taps, strides, pad, dilations, rounding, layout.channels_first)


class _Convolution:
    """A forward call's checked geometry, and the three computations that share it."""

    def __init__(
        self,
        family: Family,
        input_shape: Shape,
        filter_shape: Shape,
        strides: PerAxis,
        pad: Padding,
        data_format: str | None,
        dilations: PerAxis | None,
        dim_rounding_mode: str | None,
    ) -> None:
        self.format = DataFormat.parse(data_format, family.spatial_axes)
        batch, size, channels = self.format.split(input_shape, "the input")
        check_rank(filter_shape, "the filter", family.spatial_axes + 2)
        *taps, filter_channels, outputs = filter_shape
        if channels != filter_channels:
            raise ArgumentError(
                f"an input of shape {input_shape} has {channels} channels, but a filter of shape "
                f"{filter_shape} takes {filter_channels}"
            )
        self.window = _window(
            family, self.format, size, taps, strides, pad, dilations, dim_rounding_mode
        )
        self.depthwise = family.depthwise
        self.multiplier = outputs if self.depthwise else 1
        columns = channels * outputs if self.depthwise else outputs
        self.input_shape, self.filter_shape = input_shape, filter_shape
        self.output_shape = self.format.join(batch, self.window.output_size, columns)
        # A depthwise filter has one weight for each tap and output channel.
        self.weights_shape = (*taps, columns) if self.depthwise else filter_shape
        self.is_empty = 0 in input_shape or 0 in self.output_shape

    def forward(self, backend: Backend, x: Tensor, filters: Tensor) -> Tensor:
        if self.is_empty:
            return fill(backend, self.output_shape, 0, FLOAT32)
        convolver = convolve_depthwise if self.depthwise else convolve
        y = convolver(
            backend, self._input(backend, x), filters.read_as(self.weights_shape), self.window
        )
        return self.format.from_channels_last(backend, y)

    def backprop_input(self, backend: Backend, dy: Tensor, filters: Tensor) -> Tensor:
        dy = self._gradient(backend, dy)
        if self.is_empty:
            return fill(backend, self.input_shape, 0, FLOAT32)
        weights = filters.read_as(self.weights_shape)
        dx = input_gradient(backend, dy, weights, self.window, self.depthwise)
        if self.multiplier > 1:
            copies = dx.read_as((*dx.shape[:-1], *self.filter_shape[-2:]))
            dx = reduce(backend, copies, SUM, [dx.ndim])
        return self.format.from_channels_last(backend, dx)

    def backprop_filter(self, backend: Backend, x: Tensor, dy: Tensor) -> Tensor:
        dy = self._gradient(backend, dy)
        if self.is_empty:
            return fill(backend, self.filter_shape, 0, FLOAT32)
        found = filter_gradient(backend, self._input(backend, x), dy, self.window, self.depthwise)
        return found.read_as(self.filter_shape)

    def _input(self, backend: Backend, x: Tensor) -> Tensor:
        """With its channels last, and each repeated for every depthwise filter that reads it."""
        x = self.format.to_channels_last(backend, x)
        if self.multiplier == 1:
            return x
        repeated = remap(backend, x, [Axis(x.size, 1), Axis(self.multiplier, 0)])
        return repeated.read_as((*x.shape[:-1], self.weights_shape[-1]))

    def _gradient(self, backend: Backend, dy: Tensor) -> Tensor:
        if dy.shape != self.output_shape:
            raise ArgumentError(
                f"convolving shape {self.input_shape} with a filter of shape {self.filter_shape} "
                f"gives {self.output_shape}, so it cannot be reversed from shape {dy.shape}"
            )
        return self.format.to_channels_last(backend, dy)


def convolution_form(family: Family, role: str) -> Callable[[Call], forms.Form]:
    """The form of the kernel of `family` that computes the "result", "image" or "filter"."""
    suffix = {"result": "", "image": "BackpropInput", "filter": "BackpropFilter"}[role]

    def form(call: Call) -> forms.Form:
        layout = DataFormat.parse(call.attrs["data_format"], family.spatial_axes)
        image = call.outputs[0] if role == "image" else call.inputs["x"]
        filters = call.outputs[0] if role == "filter" else call.inputs["filter"]
        _, size, channels = layout.split(image.shape, "the input")
        attrs = (call.attrs[name] for name in ("strides", "pad", "dilations", "dim_rounding_mode"))
        window = _window(family, layout, size, filters.shape[:-2], *attrs)
        groups = max(channels, 1) if family.depthwise else call.attrs.get("groups", 1)
        grouped = f"GroupedConv{family.spatial_axes}D{suffix}"
        return forms.Convolution(window, layout.channels_first, role, grouped, groups)

    return form


def _register(family: Family) -> None:
    @register_kernel(family.forward, dtypes=FLOAT, form=convolution_form(family, "result"))
    def forward(
        backend: Backend,
        x: Tensor,
        filter: Tensor,
        *,
        strides: PerAxis = 1,
        pad: Padding = "valid",
        data_format: str | None = None,
        dilations: PerAxis | None = 1,
        dim_rounding_mode: str | None = None,
    ) -> Tensor:
        attrs = (strides, pad, data_format, dilations, dim_rounding_mode)
        return _Convolution(family, x.shape, filter.shape, *attrs).forward(backend, x, filter)

    @register_kernel(family.backprop_input, dtypes=FLOAT, form=convolution_form(family, "image"))
    def backprop_input(
        backend: Backend,
        dy: Tensor,
        filter: Tensor,
        *,
        input_shape: Sequence[int],
        strides: PerAxis = 1,
        pad: Padding = "valid",
        data_format: str | None = None,
        dilations: PerAxis | None = 1,
        dim_rounding_mode: str | None = None,
    ) -> Tensor:
        attrs = (strides, pad, data_format, dilations, dim_rounding_mode)
        call = _Convolution(family, as_shape(input_shape, "input_shape"), filter.shape, *attrs)
        return call.backprop_input(backend, dy, filter)

    @register_kernel(family.backprop_filter, dtypes=FLOAT, form=convolution_form(family, "filter"))
    def backprop_filter(
        backend: Backend,
        x: Tensor,
        dy: Tensor,
        *,
        filter_shape: Sequence[int],
        strides: PerAxis = 1,
        pad: Padding = "valid",
        data_format: str | None = None,
        dilations: PerAxis | None = 1,
        dim_rounding_mode: str | None = None,
    ) -> Tensor:
        attrs = (strides, pad, data_format, dilations, dim_rounding_mode)
        call = _Convolution(family, x.shape, as_shape(filter_shape, "filter_shape"), *attrs)
        return call.backprop_filter(backend, x, dy)


for _family in FAMILIES:
    _register(_family)
