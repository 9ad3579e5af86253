"""Pools. The batch axis may be left out, and padding never counts as a value."""

from __future__ import annotations

from typing import Any

from ..common.dtypes import INT32
from ..common.shapes import as_choice, check_rank
from ..common.windows import Padding, PerAxis
from ..engine import Tensor, TensorLike, as_tensor, run_kernel
from .base import as_float_tensor, batched, op, run
from .convolution import run_on_images, window_attrs

__all__ = [
    "avg_pool",
    "avg_pool3d",
    "dilation2d",
    "max_pool",
    "max_pool3d",
    "max_pool_with_argmax",
    "pool",
]


@op
def max_pool(
    x: TensorLike,
    filter_size: PerAxis,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    dim_rounding_mode: str | None = None,
    data_format: str = "NHWC",
) -> Tensor:
    """The largest value in each window of x [batch, height, width, channels], skipping NaN.

    `pad`, `dim_rounding_mode` and `data_format` are as in `conv2d`. Among equals, the first
    gets the gradient.
    """
    attrs = window_attrs(strides, pad, data_format, 1, dim_rounding_mode)
    return _max_pool("MaxPool", 4, x, filter_size=filter_size, **attrs)


@op
def avg_pool(
    x: TensorLike,
    filter_size: PerAxis,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    dim_rounding_mode: str | None = None,
    data_format: str = "NHWC",
) -> Tensor:
    """The mean of each window of x [batch, height, width, channels], not counting padding."""
    attrs = window_attrs(strides, pad, data_format, 1, dim_rounding_mode)
    return run_on_images("AvgPool", 4, x, filter_size=filter_size, **attrs)


@op
def max_pool3d(
    x: TensorLike,
    filter_size: PerAxis = 1,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    dim_rounding_mode: str | None = None,
    data_format: str = "NDHWC",
) -> Tensor:
    """`max_pool` over x [batch, depth, height, width, channels], or "NCDHW"."""
    attrs = window_attrs(strides, pad, data_format, 1, dim_rounding_mode)
    return _max_pool("MaxPool3D", 5, x, filter_size=filter_size, **attrs)


@op
def avg_pool3d(
    x: TensorLike,
    filter_size: PerAxis,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    dim_rounding_mode: str | None = None,
    data_format: str = "NDHWC",
) -> Tensor:
    """`avg_pool` over x [batch, depth, height, width, channels], or "NCDHW"."""
    attrs = window_attrs(strides, pad, data_format, 1, dim_rounding_mode)
    return run_on_images("AvgPool3D", 5, x, filter_size=filter_size, **attrs)


@op
def pool(
    x: TensorLike,
    window_shape: PerAxis,
    pooling_type: str,
    pad: Padding = "valid",
    dilations: PerAxis = 1,
    strides: PerAxis = 1,
    dim_rounding_mode: str | None = None,
) -> Tensor:
    """`max_pool` or `avg_pool`, for `pooling_type` "max" or "avg", with strides or dilations."""
    attrs = window_attrs(strides, pad, "NHWC", dilations, dim_rounding_mode)
    if as_choice(pooling_type, "pooling_type", ("max", "avg")) == "max":
        return _max_pool("MaxPool", 4, x, filter_size=window_shape, **attrs)
    return run_on_images("AvgPool", 4, x, filter_size=window_shape, **attrs)


@op
def max_pool_with_argmax(
    x: TensorLike,
    filter_size: PerAxis,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    include_batch_in_index: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return `max_pool`'s result, and the int32 index of each maximum in its flattened image.

    With `include_batch_in_index`, indices are into the whole flattened batch. A window that
    holds only padding and NaN has the index -1.
    """
    x = _as_numbers(x)
    check_rank(x.shape, "x", 3, 4)
    attrs = {
        "filter_size": filter_size,
        "strides": strides,
        "pad": pad,
        "include_batch_in_index": include_batch_in_index,
    }
    if x.ndim == 4:
        values, indices = run_kernel("MaxPoolWithArgmax", [x], attrs)
        return values, indices
    values, indices = run_kernel("MaxPoolWithArgmax", [x.reshape(1, *x.shape)], attrs)
    return values.reshape(values.shape[1:]), indices.reshape(values.shape[1:])


@op
def dilation2d(
    x: TensorLike,
    filter: TensorLike,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    dilations: PerAxis = 1,
    data_format: str = "NHWC",
) -> Tensor:
    """Grey-scale dilation: the largest x + filter in each window, for filter [height, width, in].

    "NHWC" is the only data format.
    """
    as_choice(data_format, "data_format", ("NHWC",))
    return run_on_images("Dilation2D", 4, x, filter, strides=strides, pad=pad, dilations=dilations)


def _as_numbers(x: TensorLike) -> Tensor:
    x = as_tensor(x)
    return x if x.dtype is INT32 else as_float_tensor(x)


def _max_pool(kernel: str, rank: int, x: TensorLike, **attrs: Any) -> Tensor:
    return batched(_as_numbers(x), rank, "x", lambda images: run(kernel, [images], **attrs))
