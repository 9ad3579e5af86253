"""Convolution and pooling layers. One spatial axis runs as two, with a height of 1."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from ... import ops
from ...common.dtypes import FLOAT32
from ...common.errors import ModelError
from ...common.shapes import Shape, check_rank
from ...engine import Tensor, tensor
from .activations import activation_of
from .calls import taking
from .config import Config
from .layer import Compute, Layer, LayerCall, Margins, layer, spatial, spread_mask, to_channels_last


@dataclass(frozen=True)
class WindowSettings:
    """How a layer's window slides. `slide` passes it to an op."""

    size: Shape
    strides: Shape
    dilations: Shape
    padding: str | Margins

    @classmethod
    def of(cls, config: Config, rank: int) -> WindowSettings:
        size = config.integers("kernel_size", rank)
        dilations = config.integers("dilation_rate", rank, 1)
        padding: str | Margins = config.choice("padding", "valid", "same", "causal")
        if padding == "causal":
            padding = [((taps - 1) * gap, 0) for taps, gap in zip(size, dilations, strict=True)]
        return cls(size, config.integers("strides", rank, 1), dilations, padding)

    def slide(self, op: Callable[..., Tensor], x: Tensor, kernel: Tensor) -> Tensor:
        padding = self.padding
        if len(self.size) == 1:
            padding = padding if isinstance(padding, str) else [(0, 0), *padding]
            lifted = WindowSettings(
                (1, *self.size), (1, *self.strides), (1, *self.dilations), padding
            )
            y = lifted.slide(op, ops.expand_dims(x, 1), ops.expand_dims(kernel, 0))
            return ops.squeeze(y, 1)
        pad = padding if isinstance(padding, str) else [(0, 0), *padding, (0, 0)]
        return op(x, kernel, self.strides, pad, dilations=self.dilations)

    def convolve(self, x: Tensor, kernel: Tensor, groups: int = 1) -> Tensor:
        op = ops.conv3d if len(self.size) == 3 else ops.conv2d
        return self.slide(functools.partial(op, groups=groups), x, kernel)


Convolve = Callable[[LayerCall, Tensor, WindowSettings], Tensor]


def _convolution(
    config: Config, window: WindowSettings, filters: int | None, convolve: Convolve
) -> Layer:
    config.require(rank=config.rank, groups=1)
    bias, activation = config.bias(filters), activation_of(config)
    own_format = config.channels_first

    def with_window(actual: WindowSettings) -> Layer:
        linear = spatial(
            config, config.rank, lambda call, x: call.biased(convolve(call, x, actual), bias)
        )
        return Layer(lambda call: activation(call, linear(call)))

    def with_padding(margins: Margins, channels_first: bool) -> Layer | None:
        fits = window.padding == "valid" and len(margins) == config.rank
        if not fits or channels_first != own_format or "Transpose" in config.kind:
            return None
        return with_window(replace(window, padding=margins))

    return replace(with_window(window), with_padding=with_padding)


@layer("Conv{}")
def conv(config: Config) -> Layer:
    window = WindowSettings.of(config, config.rank)
    filters, groups = config.integer("filters"), config.integer("groups", 1)
    if filters % groups:
        raise ModelError(f"{filters} filters do not make {groups} groups")
    kernel = config.weight("kernel", (*window.size, None, filters))

    def convolve(call: LayerCall, x: Tensor, window: WindowSettings) -> Tensor:
        return window.convolve(x, call[kernel], groups)

    return _convolution(config, window, filters, convolve)


@layer("DepthwiseConv1D", "DepthwiseConv2D", "SeparableConv1D", "SeparableConv2D")
def depthwise_conv(config: Config) -> Layer:
    window = WindowSettings.of(config, config.rank)
    shape = (*window.size, None, config.integer("depth_multiplier", 1))
    depthwise = config.weight("depthwise_kernel", shape, aliases=("kernel",))
    config.ignore("filters", "groups")  # some writers inherit them from the plain convolution
    filters = pointwise = None
    ones = (1,) * config.rank
    if config.kind.startswith("Separable"):
        filters = config.integer("filters")
        pointwise = config.weight("pointwise_kernel", (*ones, None, filters))

    def convolve(call: LayerCall, x: Tensor, window: WindowSettings) -> Tensor:
        y = window.slide(ops.depthwise_conv2d, x, call[depthwise])
        if pointwise is None:
            return y
        return WindowSettings(ones, ones, ones, "valid").convolve(y, call[pointwise])

    return _convolution(config, window, filters, convolve)


@layer("Conv{}Transpose")
def conv_transpose(config: Config) -> Layer:
    window, filters = WindowSettings.of(config, config.rank), config.integer("filters")
    same = config.choice("padding", "valid", "same") == "same"
    kernel = config.weight("kernel", (*window.size, filters, None))
    spans = [(n - 1) * gap + 1 for n, gap in zip(window.size, window.dilations, strict=True)]
    # What each output axis has beyond the input's size times the stride.
    pairs = list(zip(spans, window.strides, strict=True))
    extra = [0 if same else max(span - stride, 0) for span, stride in pairs]
    if config.has("output_padding"):
        added = config.integers("output_padding", config.rank, minimum=0)
        extra = [
            (span % 2 if same else span) - stride + more
            for (span, stride), more in zip(pairs, added, strict=True)
        ]

    def transpose(x: Tensor, filter: Tensor, strides: Shape, pad: str, dilations: Shape) -> Tensor:
        axes = zip(x.shape[1:-1], strides, [0, *extra][-len(strides) :], strict=True)
        shape = (x.shape[0], *(size * stride + more for size, stride, more in axes), filters)
        op = ops.conv3d_transpose if len(strides) == 3 else ops.conv2d_transpose
        return op(x, filter, shape, strides, pad, dilations=dilations)

    return _convolution(
        config, window, filters, lambda call, x, _: window.slide(transpose, x, call[kernel])
    )


@layer("MaxPooling{}", "AveragePooling{}")
def pooling(config: Config) -> Compute:
    rank, padding = config.rank, config.choice("padding", "valid", "same")
    size = config.integers("pool_size", rank, 2)
    strides = config.integers("strides", rank, size)
    if config.kind.startswith("Max"):
        op = ops.max_pool3d if rank == 3 else ops.max_pool
    else:
        op = ops.avg_pool3d if rank == 3 else ops.avg_pool

    def pool(call: LayerCall, x: Tensor) -> Tensor:
        if rank > 1:
            return op(x, size, strides, padding)
        return ops.squeeze(op(ops.expand_dims(x, 1), (1, *size), (1, *strides), padding), 1)

    return spatial(config, rank, pool)


@layer("GlobalMaxPooling{}", "GlobalAveragePooling{}")
def global_pooling(config: Config) -> Layer:
    rank, keep_dims = config.rank, config.flag("keepdims")
    first = 2 if config.channels_first else 1
    op = ops.max if config.kind.startswith("GlobalMax") else ops.mean
    skips_masked = config.by_keras and config.kind == "GlobalAveragePooling1D"

    def compute(call: LayerCall) -> Tensor:
        check_rank(call.input.shape, "its input", rank + 2)
        if not skips_masked or (mask := call.masks[0]) is None:
            return op(call.x, range(first, first + rank), keep_dims)
        x = to_channels_last(call.x) if first == 2 else call.x
        live = spread_mask(mask, x)
        mean = ops.sum(ops.where(live, x, 0.0), 1) / ops.sum(tensor(live, FLOAT32), 1)
        return ops.expand_dims(mean, first) if keep_dims else mean

    return Layer(compute, bind=taking("mask") if skips_masked else taking())
