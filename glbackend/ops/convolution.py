"""Convolutions. The batch axis may be left out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_choice, as_int, as_shape, check_rank
from ..common.windows import Padding, PerAxis
from ..engine import Tensor, TensorLike
from ..kernels.convolution import CONV_2D, CONV_3D, DEPTHWISE
from ..kernels.grouped_convolution import GROUPED_2D, GROUPED_3D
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
    *,
    groups: int = 1,
) -> Tensor:
    """Convolve x [batch, width, in] with filter [width, in, out].

    `groups` and `pad` are as in `conv2d`, with pairs for three axes. `data_format` may also be
    "NCW".
    """
    x, filter = as_float_tensor(x), as_float_tensor(filter)
    check_rank(x.shape, "x", 2, 3)
    check_rank(filter.shape, "filter", 3)
    channels_first = as_choice(data_format, "data_format", ("NWC", "NCW")) == "NCW"
    channels = filter.shape[1] * as_int(groups, "groups", minimum=1)
    if x.shape[-2 if channels_first else -1] != channels:
        raise ArgumentError(
            f"x of shape {x.shape} ({data_format}) does not have the {channels} channels "
            f"that a filter of shape {filter.shape} takes, with groups={groups}"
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
        groups=groups,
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
    *,
    groups: int = 1,
) -> Tensor:
    """Convolve x [batch, height, width, in] with filter [height, width, in, out].

    `pad` is "same", "valid", a number for every side, or a (before, after) pair for each of the
    four axes. With numbers, `dim_rounding_mode` ("floor", "round" or "ceil") rounds the
    output's size. `data_format` may also be "NCHW".

    With `groups`, input and output channels are each cut into that many runs, and a run of
    outputs sees only its own run of inputs. The filter is then [height, width, in / groups, out].
    """
    attrs = window_attrs(strides, pad, data_format, dilations, dim_rounding_mode)
    return _convolve(2, x, filter, groups=groups, **attrs)


@op
def conv3d(
    x: TensorLike,
    filter: TensorLike,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    data_format: str = "NDHWC",
    dilations: PerAxis = 1,
    *,
    groups: int = 1,
) -> Tensor:
    """Convolve x [batch, depth, height, width, in] with filter [depth, height, width, in, out].

    `pad` and `groups` are as in `conv2d`. `data_format` may also be "NCDHW".
    """
    attrs = window_attrs(strides, pad, data_format, dilations)
    return _convolve(3, x, filter, groups=groups, **attrs)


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
    groups: int = 1,
) -> Tensor:
    """The transpose of `conv2d`, with filter [height, width, out / groups, in].

    The other arguments are those of a convolution that takes `output_shape` to the shape of x.
    """
    attrs = window_attrs(strides, pad, data_format, dilations, dim_rounding_mode)
    x = as_float_tensor(x)
    shape = _batched_shape(output_shape, x, 4)
    return _convolve(2, x, filter, groups=groups, transposed_to=shape, **attrs)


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
    groups: int = 1,
) -> Tensor:
    """The transpose of `conv3d`, with filter [depth, height, width, out / groups, in].

    The other arguments are those of a convolution that takes `output_shape` to the shape of x.
    """
    attrs = window_attrs(strides, pad, data_format, dilations)
    x = as_float_tensor(x)
    shape = _batched_shape(output_shape, x, 5)
    return _convolve(3, x, filter, groups=groups, transposed_to=shape, **attrs)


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


def _convolve(
    spatial_axes: int,
    x: TensorLike,
    filter: TensorLike,
    *,
    groups: int,
    transposed_to: Shape | None = None,
    **attrs: Any,
) -> Tensor:
    """Choose among the dense, depthwise and grouped kernels, and run one or its transpose."""
    x, filter = as_float_tensor(x), as_float_tensor(filter)
    groups = as_int(groups, "groups", minimum=1)
    family, grouped = (CONV_2D, GROUPED_2D) if spatial_axes == 2 else (CONV_3D, GROUPED_3D)
    image = transposed_to or x.shape
    # A slice, not an index, since the rank is yet to be checked.
    channels = image[-3:-2] if attrs["data_format"] == "NCHW" else image[-1:]
    one_input_each = channels == (groups,) and filter.ndim == 4 and filter.shape[2] == 1
    if groups > 1 and spatial_axes == 2 and one_input_each and filter.shape[3] % groups == 0:
        height, width, _, outputs = filter.shape
        family, filter = DEPTHWISE, filter.reshape(height, width, groups, outputs // groups)
    elif groups > 1:
        family, attrs = grouped, {**attrs, "groups": groups}
    rank = spatial_axes + 2
    if transposed_to is None:
        return run_on_images(family.forward, rank, x, filter, **attrs)
    return run_on_images(family.backprop_input, rank, x, filter, input_shape=transposed_to, **attrs)


def _batched_shape(output_shape: Sequence[int], x: Tensor, rank: int) -> Shape:
    shape = as_shape(output_shape, "output_shape")
    if len(shape) != x.ndim:
        raise ArgumentError(f"output_shape {shape} must have the rank of x, of shape {x.shape}")
    return shape if x.ndim == rank else (1, *shape)
