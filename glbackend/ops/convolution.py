"""Convolutions. The batch axis may be left out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..engine import Tensor, TensorLike
from ..errors import ArgumentError
from ..shapes import as_choice, as_int, as_shape, check_rank
from ..windows import Padding, PerAxis
from .base import as_float_tensor, batched, op, run

__all__ = [
    "conv1d",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "depthwise_conv2d",
    "separable_conv2d",
]


def run_on_images(
    kernel: str, rank: int, x: TensorLike, *others: TensorLike | None, **attrs: Any
) -> Tensor:
    """Run a float kernel whose first input has `rank` axes, of which `x` may lack the first."""
    rest = [None if item is None else as_float_tensor(item) for item in others]
    return batched(as_float_tensor(x), rank, "x", lambda x: run(kernel, [x, *rest], **attrs))


@op
def conv1d(
    x: TensorLike,
    filter: TensorLike,
    stride: int = 1,
    pad: Padding = "valid",
    data_format: str = "NWC",
    dilation: int = 1,
    dim_rounding_mode: str | None = None,
) -> Tensor:
    """Convolve x [batch, width, in] with filter [width, in, out].

    `pad` is as in `conv2d`, with pairs for three axes. `data_format` may also be "NCW".
    """
    x, filter = as_float_tensor(x), as_float_tensor(filter)
    check_rank(x.shape, "x", 2, 3)
    check_rank(filter.shape, "filter", 3)
    channels_first = as_choice(data_format, "data_format", ("NWC", "NCW")) == "NCW"
    if x.shape[-2 if channels_first else -1] != filter.shape[1]:
        raise ArgumentError(
            f"x of shape {x.shape} ({data_format}) does not have the {filter.shape[1]} channels "
            f"that a filter of shape {filter.shape} takes"
        )
    # The sequence becomes an image of one row.
    row_axis = -1 if channels_first else -2
    if not isinstance(pad, (str, list, tuple)):
        width = [as_int(pad, "pad", minimum=0)] * 2
        pad = [[0, 0], [0, 0], width] if channels_first else [[0, 0], width, [0, 0]]
    if not isinstance(pad, str) and len(pad) == 3:  # TF.js's own form has the row's pair already
        pad = [*pad[:row_axis], [0, 0], *pad[row_axis:]]
    y = conv2d(
        x.reshape(*x.shape[:row_axis], 1, *x.shape[row_axis:]),
        filter.reshape(1, *filter.shape),
        (1, as_int(stride, "stride", minimum=1)),
        pad,
        "NCHW" if channels_first else "NHWC",
        (1, as_int(dilation, "dilation", minimum=1)),
        dim_rounding_mode,
    )
    return y.reshape(y.shape[: row_axis - 1] + y.shape[row_axis:])


@op
def conv2d(
    x: TensorLike,
    filter: TensorLike,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    data_format: str = "NHWC",
    dilations: PerAxis = 1,
    dim_rounding_mode: str | None = None,
) -> Tensor:
    """Convolve x [batch, height, width, in] with filter [height, width, in, out].

    `pad` is "same", "valid", a number for every side, or a (before, after) pair for each of the
    four axes. With numbers, `dim_rounding_mode` ("floor", "round" or "ceil") rounds the
    output's size. `data_format` may also be "NCHW".
    """
    attrs = window_attrs(strides, pad, data_format, dilations, dim_rounding_mode)
    return run_on_images("Conv2D", 4, x, filter, **attrs)


@op
def conv3d(
    x: TensorLike,
    filter: TensorLike,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    data_format: str = "NDHWC",
    dilations: PerAxis = 1,
) -> Tensor:
    """Convolve x [batch, depth, height, width, in] with filter [depth, height, width, in, out].

    `pad` is as in `conv2d`. `data_format` may also be "NCDHW".
    """
    return run_on_images(
        "Conv3D", 5, x, filter, **window_attrs(strides, pad, data_format, dilations)
    )


@op
def depthwise_conv2d(
    x: TensorLike,
    filter: TensorLike,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    data_format: str = "NHWC",
    dilations: PerAxis = 1,
    dim_rounding_mode: str | None = None,
) -> Tensor:
    """Convolve each channel of x on its own with filter [height, width, in, multiplier].

    Output channel `c * multiplier + m` comes from input channel `c`. The rest is as in `conv2d`.
    """
    attrs = window_attrs(strides, pad, data_format, dilations, dim_rounding_mode)
    return run_on_images("DepthwiseConv2dNative", 4, x, filter, **attrs)


@op
def separable_conv2d(
    x: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    dilation: PerAxis = 1,
    data_format: str = "NHWC",
) -> Tensor:
    """`depthwise_conv2d`, then `conv2d` with pointwise_filter [1, 1, in * multiplier, out]."""
    pointwise = as_float_tensor(pointwise_filter)
    if pointwise.ndim != 4 or pointwise.shape[:2] != (1, 1):
        raise ArgumentError(
            f"pointwise_filter must be [1, 1, in, out], got shape {pointwise.shape}"
        )
    spatial = depthwise_conv2d(x, depthwise_filter, strides, pad, data_format, dilation)
    return conv2d(spatial, pointwise, data_format=data_format)


@op
def conv2d_transpose(
    x: TensorLike,
    filter: TensorLike,
    output_shape: Sequence[int],
    strides: PerAxis = 1,
    pad: Padding = "valid",
    dim_rounding_mode: str | None = None,
    *,
    data_format: str = "NHWC",
    dilations: PerAxis = 1,
) -> Tensor:
    """The transpose of `conv2d`, with filter [height, width, out, in].

    The other arguments are those of a convolution that takes `output_shape` to the shape of x.
    """
    attrs = window_attrs(strides, pad, data_format, dilations, dim_rounding_mode)
    return _transposed("Conv2DBackpropInput", 4, x, filter, output_shape, attrs)


@op
def conv3d_transpose(
    x: TensorLike,
    filter: TensorLike,
    output_shape: Sequence[int],
    strides: PerAxis = 1,
    pad: Padding = "valid",
    *,
    data_format: str = "NDHWC",
    dilations: PerAxis = 1,
) -> Tensor:
    """The transpose of `conv3d`, with filter [depth, height, width, out, in].

    The other arguments are those of a convolution that takes `output_shape` to the shape of x.
    """
    attrs = window_attrs(strides, pad, data_format, dilations)
    return _transposed("Conv3DBackpropInputV2", 5, x, filter, output_shape, attrs)


def window_attrs(
    strides: PerAxis,
    pad: Padding,
    data_format: str,
    dilations: PerAxis = 1,
    dim_rounding_mode: str | None = None,
) -> dict[str, Any]:
    """The attrs that every convolution and pool takes."""
    return {
        "strides": strides,
        "pad": pad,
        "data_format": data_format,
        "dilations": dilations,
        "dim_rounding_mode": dim_rounding_mode,
    }


def _transposed(
    kernel: str,
    rank: int,
    x: TensorLike,
    filter: TensorLike,
    output_shape: Sequence[int],
    attrs: dict[str, Any],
) -> Tensor:
    x, shape = as_float_tensor(x), as_shape(output_shape, "output_shape")
    if len(shape) != x.ndim:
        raise ArgumentError(f"output_shape {shape} must have the rank of x, of shape {x.shape}")
    shape = shape if x.ndim == rank else (1, *shape)
    return run_on_images(kernel, rank, x, filter, input_shape=shape, **attrs)
