"""Max and average pools, and the kernels for their gradients."""

from __future__ import annotations

import math

from ..common.dtypes import FLOAT, INT32, NUMBER
from ..common.errors import ArgumentError
from ..common.shapes import Shape, check_shape
from ..common.windows import Geometry, Padding, PerAxis, slide_window
from ..engine import Backend, Tensor, forms, register_kernel
from ..engine.calls import Call
from .data_formats import DataFormat
from .gathering import gather
from .primitives.elementwise import TexelFunction, elementwise
from .primitives.pool import Fold, in_stages, pool

_POOL_INDEX = TexelFunction("opPoolIndex", "pooling/argmax.glsl")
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

    def route(self, backend: Backend, dy: Tensor, x: Tensor) -> Tensor:
        """The gradient of the maximum: all of it goes to the first of the largest."""
        check_shape(dy.shape, "dy", self.output_shape)
        x, dx = (self.format.to_channels_last(backend, item) for item in (x, dy))
        _, winners = self.argmax(backend, x)
        for stage in reversed(in_stages(self.window)):
            targets = winners.pop()
            origins = winners[-1] if winners else None
            dx = pool(backend, Fold.ROUTE, dx, stage, targets=targets, origins=origins)
        return self.format.from_channels_last(backend, dx)

    def pick(self, backend: Backend, values: Tensor, x: Tensor) -> Tensor:
        """The elements of `values` at the places of the maxima of `x`."""
        x, values = (self.format.to_channels_last(backend, item) for item in (x, values))
        picked = gather(backend, values.read_as((values.size,)), self.argmax(backend, x)[1][-1])
        return self.format.from_channels_last(backend, picked)

    def argmax(self, backend: Backend, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The maxima of `x`, whose channels are last, and after each stage their flat indices."""
        winners: list[Tensor] = []
        for stage in in_stages(self.window):
            largest = pool(backend, Fold.MAXIMUM, x, stage)
            origins = winners[-1] if winners else None
            winners.append(pool(backend, Fold.FIND, x, stage, targets=largest, origins=origins))
            x = largest
        return x, winners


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

    def form(call: Call) -> forms.Form:
        found = checked(call.inputs["x"].shape, **call.attrs)
        return forms.Pool(found.window, found.format.channels_first, fold is Fold.MAXIMUM)

    @register_kernel(name, dtypes=NUMBER if fold is Fold.MAXIMUM else FLOAT, form=form)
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

    @register_kernel(f"{name}Grad", dtypes=FLOAT, form=forms.LeadingBatch())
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
        return call.route(backend, dy, input)

    def backward_twice(
        backend: Backend,
        ddx: Tensor,
        input: Tensor,
        *,
        filter_size: PerAxis,
        strides: PerAxis = 1,
        pad: Padding = "valid",
        data_format: str | None = None,
        dilations: PerAxis | None = 1,
        dim_rounding_mode: str | None = None,
    ) -> Tensor:
        attrs = (filter_size, strides, pad, data_format, dilations, dim_rounding_mode)
        check_shape(ddx.shape, "ddx", input.shape)
        return checked(input.shape, *attrs).pick(backend, ddx, input)

    if fold is Fold.MAXIMUM:  # the gradient of a mean's gradient is the mean pool itself
        register_kernel(f"{name}GradGrad", dtypes=FLOAT, form=forms.LeadingBatch())(backward_twice)


_register_pool("MaxPool", Fold.MAXIMUM, 2)
_register_pool("MaxPool3D", Fold.MAXIMUM, 3)
_register_pool("AvgPool", Fold.MEAN, 2)
_register_pool("AvgPool3D", Fold.MEAN, 3)


@register_kernel("MaxPoolWithArgmax", dtypes=NUMBER, form=forms.LeadingBatch(index_output=1))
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
    return [largest, elementwise(backend, _POOL_INDEX, [winners[-1], max(period, 1)], INT32)]
