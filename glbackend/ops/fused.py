"""Products and convolutions with a bias and an activation, as converted models hold them."""

from __future__ import annotations

from ..common.windows import Padding, PerAxis
from ..engine import Tensor, TensorLike
from .base import as_float_tensor, op, run
from .convolution import run_on_images, window_attrs

__all__ = ["fused_conv2d", "fused_depthwise_conv2d", "fused_matmul"]


@op
def fused_matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    bias: TensorLike | None = None,
    activation: str = "linear",
    prelu_activation_weights: TensorLike | None = None,
    leakyrelu_alpha: float = 0.2,
) -> Tensor:
    """`activation(matmul(a, b) + bias)`, for inputs of rank 2 or more.

    `activation` is "linear", "relu", "relu6", "elu", "sigmoid", "leakyrelu" or "prelu".
    """
    inputs = (a, b, bias, prelu_activation_weights)
    return run(
        "_FusedMatMul",
        [None if item is None else as_float_tensor(item) for item in inputs],
        transpose_a=transpose_a,
        transpose_b=transpose_b,
        activation=activation,
        leakyrelu_alpha=leakyrelu_alpha,
    )


@op
def fused_conv2d(
    x: TensorLike,
    filter: TensorLike,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    data_format: str = "NHWC",
    dilations: PerAxis = 1,
    dim_rounding_mode: str | None = None,
    bias: TensorLike | None = None,
    activation: str = "linear",
    prelu_activation_weights: TensorLike | None = None,
    leakyrelu_alpha: float = 0.2,
) -> Tensor:
    """`activation(conv2d(x, filter) + bias)`, with the activations of `fused_matmul`.

    A bias or prelu weights of rank 1 run along the channels, in either data format.
    """
    attrs = window_attrs(strides, pad, data_format, dilations, dim_rounding_mode)
    attrs.update(activation=activation, leakyrelu_alpha=leakyrelu_alpha)
    return run_on_images("FusedConv2D", 4, x, filter, bias, prelu_activation_weights, **attrs)


@op
def fused_depthwise_conv2d(
    x: TensorLike,
    filter: TensorLike,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    data_format: str = "NHWC",
    dilations: PerAxis = 1,
    dim_rounding_mode: str | None = None,
    bias: TensorLike | None = None,
    activation: str = "linear",
    prelu_activation_weights: TensorLike | None = None,
    leakyrelu_alpha: float = 0.2,
) -> Tensor:
    """`activation(depthwise_conv2d(x, filter) + bias)`; see `fused_conv2d`."""
    attrs = window_attrs(strides, pad, data_format, dilations, dim_rounding_mode)
    attrs.update(activation=activation, leakyrelu_alpha=leakyrelu_alpha)
    return run_on_images(
        "FusedDepthwiseConv2D", 4, x, filter, bias, prelu_activation_weights, **attrs
    )
