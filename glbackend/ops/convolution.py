"""Convolutions. The batch axis may be left out."""

from __future__ import annotations

from ..engine import Tensor, TensorLike
from ..windows import Padding, PerAxis
from .base import as_float_tensor, batched, op, run

__all__ = ["conv2d"]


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

    def convolve(images: Tensor) -> Tensor:
        return run(
            "Conv2D",
            [images, as_float_tensor(filter)],
            strides=strides,
            pad=pad,
            data_format=data_format,
            dilations=dilations,
            dim_rounding_mode=dim_rounding_mode,
        )

    return batched(as_float_tensor(x), 4, "x", convolve)
