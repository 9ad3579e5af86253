"""Convolutions and pools. TensorFlow gives strides and windows for every axis of the input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .... import ops
from ....common.errors import ArgumentError
from ...runtime import Value, kernel
from ...runtime.needs import Ints
from .registry import Operation, define, operation

Sizes = Sequence[int]


def _spatial(sizes: Sizes, data_format: str, rank: int = 2) -> tuple[int, ...]:
    if not sizes:
        return (1,) * rank
    first = 2 if data_format.upper().startswith("NC") else 1
    spatial = tuple(sizes[first : first + rank])
    if len(sizes) != rank + 2 or any(
        size != 1 for size in (*sizes[:first], *sizes[first + rank :])
    ):
        raise ArgumentError(f"expected {rank + 2} sizes with 1 for batch and channels, got {sizes}")
    return spatial


def _padding(padding: str, explicit: Sizes) -> Any:
    if padding.upper() != "EXPLICIT":
        return padding.lower()
    return [list(pair) for pair in zip(explicit[::2], explicit[1::2], strict=True)]


def _channels_last(function: Operation, x: Value, data_format: str) -> Any:
    if not data_format.upper().startswith("NC"):
        return function(x)
    result = function(ops.transpose(x, [0, *range(2, x.ndim), 1]))
    return ops.transpose(result, [0, x.ndim - 1, *range(1, x.ndim - 1)])


def convolution(name: str) -> Operation:
    def convolve(
        x: Value,
        filter: Value,
        *,
        strides: Sizes,
        padding: str,
        explicit_paddings: Sizes = (),
        data_format: str = "NHWC",
        dilations: Sizes = (),
    ) -> Any:
        return kernel(
            name,
            x,
            filter,
            strides=_spatial(strides, data_format),
            pad=_padding(padding, explicit_paddings),
            data_format=data_format.upper(),
            dilations=_spatial(dilations, data_format),
        )

    return convolve


def _pool(name: str, rank: int) -> Operation:
    def pool(
        x: Value,
        *,
        ksize: Sizes,
        strides: Sizes,
        padding: str,
        explicit_paddings: Sizes = (),
        data_format: str = "NHWC",
    ) -> Any:
        pad = _padding(padding, explicit_paddings)
        if not isinstance(pad, str) and data_format.upper().startswith("NC"):
            pad = [pad[0], *pad[2:], pad[1]]
        window, steps = _spatial(ksize, data_format, rank), _spatial(strides, data_format, rank)
        return _channels_last(
            lambda y: kernel(name, y, filter_size=window, strides=steps, pad=pad), x, data_format
        )

    return pool


define(
    {
        "Conv2D": convolution("Conv2D"),
        "DepthwiseConv2d DepthwiseConv2dNative": convolution("DepthwiseConv2dNative"),
        "AvgPool": _pool("AvgPool", 2),
        "MaxPool": _pool("MaxPool", 2),
        "AvgPool3D": _pool("AvgPool3D", 3),
        "MaxPool3D": _pool("MaxPool3D", 3),
    }
)


@operation("Conv1D")
def conv1d(
    x: Value,
    filter: Value,
    *,
    padding: str,
    stride: int = 1,
    data_format: str = "NWC",
    dilation: int = 1,
) -> Any:
    return _channels_last(
        lambda y: ops.conv1d(y, filter, stride, padding.lower(), "NWC", dilation), x, data_format
    )


@operation("Conv3D")
def conv3d(
    x: Value,
    filter: Value,
    *,
    strides: Sizes,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Sizes = (),
) -> Any:
    steps, gaps = _spatial(strides, data_format, 3), _spatial(dilations, data_format, 3)
    return _channels_last(
        lambda y: kernel("Conv3D", y, filter, strides=steps, pad=padding.lower(), dilations=gaps),
        x,
        data_format,
    )


@operation("Conv2DBackpropInput")
def conv2d_transpose(
    shape: Ints,
    filter: Value,
    dy: Value,
    *,
    strides: Sizes,
    padding: str,
    explicit_paddings: Sizes = (),
    data_format: str = "NHWC",
    dilations: Sizes = (),
) -> Any:
    return kernel(
        "Conv2DBackpropInput",
        dy,
        filter,
        input_shape=shape,
        strides=_spatial(strides, data_format),
        pad=_padding(padding, explicit_paddings),
        data_format=data_format.upper(),
        dilations=_spatial(dilations, data_format),
    )


@operation("Dilation2D")
def dilation2d(x: Value, filter: Value, *, strides: Sizes, padding: str, rates: Sizes = ()) -> Any:
    steps, gaps = _spatial(strides, "NHWC"), _spatial(rates, "NHWC")
    return kernel("Dilation2D", x, filter, strides=steps, pad=padding.lower(), dilations=gaps)


@operation("MaxPoolWithArgmax")
def max_pool_with_argmax(
    x: Value, *, ksize: Sizes, strides: Sizes, padding: str, include_batch_in_index: bool = False
) -> Any:
    return kernel(
        "MaxPoolWithArgmax",
        x,
        filter_size=_spatial(ksize, "NHWC"),
        strides=_spatial(strides, "NHWC"),
        pad=padding.lower(),
        include_batch_in_index=include_batch_in_index,
    )
