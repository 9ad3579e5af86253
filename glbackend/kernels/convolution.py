"""Convolutions."""

from __future__ import annotations

from ..dtypes import FLOAT
from ..engine import Backend, Tensor, register_kernel
from ..errors import ArgumentError
from ..shapes import as_choice, check_rank
from ..windows import Padding, PerAxis, slide_window
from .drivers.convolve import convolve
from .drivers.remap import transpose


@register_kernel("Conv2D", dtypes=FLOAT)
def conv2d(
    backend: Backend,
    x: Tensor,
    filter: Tensor,
    *,
    strides: PerAxis,
    pad: Padding,
    data_format: str = "NHWC",
    dilations: PerAxis = 1,
    dim_rounding_mode: str | None = None,
) -> Tensor:
    check_rank(x.shape, "x", 4)
    check_rank(filter.shape, "filter", 4)
    channels_first = as_choice(data_format, "data_format", ("NHWC", "NCHW")) == "NCHW"
    if x.shape[1 if channels_first else 3] != filter.shape[2]:
        raise ArgumentError(
            f"x of shape {x.shape} ({data_format}) does not have the {filter.shape[2]} channels "
            f"that a filter of shape {filter.shape} takes"
        )
    if channels_first:
        x = transpose(backend, x, (0, 2, 3, 1))
    window = slide_window(
        x.shape[1:3], filter.shape[:2], strides, pad, dilations, dim_rounding_mode, channels_first
    )
    y = convolve(backend, x, filter, window)
    return transpose(backend, y, (0, 3, 1, 2)) if channels_first else y
