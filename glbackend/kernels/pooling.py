"""Max and average pools, grey-scale dilation, and the kernels for their gradients."""

from __future__ import annotations

import math

from ..dtypes import FLOAT, INT32, NUMBER
from ..engine import Backend, Tensor, register_kernel
from ..errors import ArgumentError
from ..shapes import Shape, check_rank, check_shape
from ..windows import Geometry, Padding, PerAxis, slide_window
from .data_formats import DataFormat
from .primitives.elementwise import Function, elementwise
from .primitives.pool import Fold, in_stages, pool
from .primitives.reduce import SUM, reduce

_POOL_INDEX = Function("opPoolIndex", "pooling/argmax.glsl")
_IMAGES = DataFormat(2, channels_first=False)


class _Pool:
    """A forward call's checked geometry, and the computations that share it."""

    def __init__(
        self,
        data_format: DataFormat,
        input_shape: Shape,
        filter_size: PerAxis,
        strides: PerAxis,
        pad: Padding,
        dilations: PerAxis | None = 1,
        dim_rounding_mode: str | None = None,
    ) -> None:
        self.format = data_format
        batch, size, channels = data_format.split(input_shape, "the input")
        self.window: Geometry = slide_window(
            size,
            filter_size,
            strides,
            pad,
            dilations,
            dim_rounding_mode,
            self.format.channels_first,
        )
        self.output_shape = data_format.join(batch, self.window.output_size, channels)

    def forward(self, backend: Backend, fold: Fold, x: Tensor) -> Tensor:
        y = self.format.to_channels_last(backend, x)
        for stage in in_stages(self.window):
            y = pool(backend, fold, y, stage)
        return self.format.from_channels_last(backend, y)

    def share(self, backend: Backend, dy: Tensor) -> Tensor:
        """The gradient of the mean."""
        check_shape(dy.shape, "dy", self.output_shape)
        dx = self.format.to_channels_last(backend, dy)
        for stage in reversed(in_stages(self.window)):
            dx = pool(backend, Fold.SHARE, dx, stage)
        return self.format.from_channels_last(backend, dx)

    def route(
        self, backend: Backend, fold: Fold, dy: Tensor, x: Tensor, weights: Tensor | None = None
    ) -> Tensor:
        """The gradient of the maximum: all of it goes to the first of the largest."""
        check_shape(dy.shape, "dy", self.output_shape)
        x, dy = (self.format.to_channels_last(backend, item) for item in (x, dy))
        _, winners = self.argmax(backend, x, weights)
        routed = pool(backend, fold, dy, self.window, targets=winners)
        return self.format.from_channels_last(backend, routed)

    def argmax(
        self, backend: Backend, x: Tensor, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The maxima of `x`, whose channels are last, and their flat indices."""
        largest = pool(backend, Fold.MAXIMUM, x, self.window, weights)
        return largest, pool(backend, Fold.FIND, x, self.window, weights, largest)


def _register_pool(name: str, fold: Fold, spatial_axes: int) -> None:
    def checked(
        shape: Shape,
        filter_size: PerAxis,
        strides: PerAxis,
        pad: Padding,
        data_format: str | None,
        dilations: PerAxis | None,
        dim_rounding_mode: str | None,
    ) -> _Pool:
        layout = DataFormat.parse(data_format, spatial_axes)
        call = _Pool(layout, shape, filter_size, strides, pad, dilations, dim_rounding_mode)
        if max(call.window.strides) > 1 and max(call.window.dilations) > 1:
            raise ArgumentError(f"strides {strides} or dilations {dilations} must be 1")
        return call

    @register_kernel(name, dtypes=NUMBER if fold is Fold.MAXIMUM else FLOAT)
    def forward(
        backend: Backend,
        x: Tensor,
        *,
        filter_size: PerAxis,
        strides: PerAxis = 1,
        pad: Padding = "valid",
        data_format: str | None = None,
        dilations: PerAxis | None = 1,
        dim_rounding_mode: str | None = None,
    ) -> Tensor:
        attrs = (filter_size, strides, pad, data_format, dilations, dim_rounding_mode)
        return checked(x.shape, *attrs).forward(backend, fold, x)

    @register_kernel(f"{name}Grad", dtypes=FLOAT)
    def backward(
        backend: Backend,
        dy: Tensor,
        input: Tensor,
        output: Tensor | None = None,  # TF.js passes it, and does not read it either
        *,
        filter_size: PerAxis,
        strides: PerAxis = 1,
        pad: Padding = "valid",
        data_format: str | None = None,
        dilations: PerAxis | None = 1,
        dim_rounding_mode: str | None = None,
    ) -> Tensor:
        attrs = (filter_size, strides, pad, data_format, dilations, dim_rounding_mode)
        call = checked(input.shape, *attrs)
        if fold is Fold.MEAN:
            return call.share(backend, dy)
        return call.route(backend, Fold.ROUTE, dy, input)


_register_pool("MaxPool", Fold.MAXIMUM, 2)
_register_pool("MaxPool3D", Fold.MAXIMUM, 3)
_register_pool("AvgPool", Fold.MEAN, 2)
_register_pool("AvgPool3D", Fold.MEAN, 3)


@register_kernel("MaxPoolWithArgmax", dtypes=NUMBER)
def max_pool_with_argmax(
    backend: Backend,
    x: Tensor,
    *,
    filter_size: PerAxis,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    include_batch_in_index: bool = False,
) -> list[Tensor]:
    largest, winners = _Pool(_IMAGES, x.shape, filter_size, strides, pad).argmax(backend, x)
    period = x.size if include_batch_in_index else math.prod(x.shape[1:])
    return [largest, elementwise(backend, _POOL_INDEX, [winners, max(period, 1)], INT32)]


def _dilation(
    x: Tensor, filters: Tensor, strides: PerAxis, pad: Padding, dilations: PerAxis | None
) -> _Pool:
    check_rank(filters.shape, "the filter", 3)
    call = _Pool(_IMAGES, x.shape, filters.shape[:2], strides, pad, dilations)
    if x.shape[3] != filters.shape[2]:
        raise ArgumentError(
            f"x of shape {x.shape} and the filter of shape {filters.shape} differ in channels"
        )
    return call


@register_kernel("Dilation2D", dtypes=FLOAT)
def dilation2d(
    backend: Backend,
    x: Tensor,
    filter: Tensor,
    *,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    dilations: PerAxis | None = 1,
) -> Tensor:
    window = _dilation(x, filter, strides, pad, dilations).window
    return pool(backend, Fold.MAXIMUM, x, window, filter)


def _register_dilation_backprop(name: str, fold: Fold) -> None:
    @register_kernel(name, dtypes=FLOAT)
    def backward(
        backend: Backend,
        x: Tensor,
        filter: Tensor,
        dy: Tensor,
        *,
        strides: PerAxis = 1,
        pad: Padding = "valid",
        dilations: PerAxis | None = 1,
    ) -> Tensor:
        routed = _dilation(x, filter, strides, pad, dilations).route(backend, fold, dy, x, filter)
        return routed if fold is Fold.ROUTE else reduce(backend, routed, SUM, [0])


_register_dilation_backprop("Dilation2DBackpropInput", Fold.ROUTE)
_register_dilation_backprop("Dilation2DBackpropFilter", Fold.ROUTE_TO_TAPS)
