"""A product or a convolution, then a bias and an activation. `jit` makes one pass of the two."""

from __future__ import annotations

from functools import partial

from ..common.dtypes import FLOAT
from ..common.errors import ArgumentError
from ..common.shapes import as_choice, broadcasts_to
from ..common.windows import Padding, PerAxis
from ..engine import Backend, Tensor, forms, register_kernel, run_kernel
from ..engine.calls import Call
from .convolution import CONV_2D, DEPTHWISE

FUSED_CONVOLUTIONS = {"FusedConv2D": CONV_2D, "FusedDepthwiseConv2D": DEPTHWISE}
_ACTIVATIONS = {
    "linear": "Identity",
    "relu": "Relu",
    "relu6": "Relu6",
    "elu": "Elu",
    "sigmoid": "Sigmoid",
    "leakyrelu": "LeakyRelu",
    "prelu": "Prelu",
}
_LEAKYRELU_ALPHA = 0.2


def activate(
    x: Tensor, activation: str, slopes: Tensor | None, alpha: float | None, channels_first: bool
) -> Tensor:
    """Made of kernel calls, so that the gradients of the fused kernels can differentiate it."""
    kernel = _ACTIVATIONS[as_choice(activation, "activation", _ACTIVATIONS)]
    inputs, attrs = [x], {}
    if activation == "prelu":
        if slopes is None:
            raise ArgumentError("the prelu activation needs prelu_activation_weights")
        inputs.append(_aligned(slopes, "prelu_activation_weights", x, channels_first))
    elif activation == "leakyrelu":
        attrs["alpha"] = _LEAKYRELU_ALPHA if alpha is None else alpha
    result: Tensor = run_kernel(kernel, inputs, attrs)
    return result


def _add_bias(x: Tensor, bias: Tensor | None, channels_first: bool) -> Tensor:
    if bias is not None:
        x = run_kernel("Add", [x, _aligned(bias, "bias", x, channels_first)])
    return x


def _aligned(values: Tensor, name: str, output: Tensor, channels_first: bool) -> Tensor:
    """A vector runs along the channels. Anything else must broadcast to the output as it is."""
    aligned = values
    if channels_first and values.ndim == 1:
        aligned = run_kernel("Reshape", [values], {"shape": (values.size, 1, 1)})
    if not broadcasts_to(aligned.shape, output.shape):
        raise ArgumentError(
            f"{name} of shape {values.shape} does not broadcast to the output's {output.shape}"
        )
    return aligned


def _unfused(call: Call) -> forms.Form:
    """These kernels only call others, so their own functions serve as their expansions."""
    return forms.Composite(partial(call.kernel.function, call.backend))


@register_kernel("_FusedMatMul", dtypes=FLOAT, form=_unfused)
def fused_matmul(
    backend: Backend,
    a: Tensor,
    b: Tensor,
    bias: Tensor | None = None,
    prelu_activation_weights: Tensor | None = None,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    activation: str = "linear",
    leakyrelu_alpha: float | None = None,
) -> Tensor:
    y = run_kernel("BatchMatMul", [a, b], {"transpose_a": transpose_a, "transpose_b": transpose_b})
    y = _add_bias(y, bias, False)
    return activate(y, activation, prelu_activation_weights, leakyrelu_alpha, False)


def _register(name: str, plain: str) -> None:
    @register_kernel(name, dtypes=FLOAT, form=_unfused)
    def fused_convolution(
        backend: Backend,
        x: Tensor,
        filter: Tensor,
        bias: Tensor | None = None,
        prelu_activation_weights: Tensor | None = None,
        *,
        strides: PerAxis = 1,
        pad: Padding = "valid",
        data_format: str = "NHWC",
        dilations: PerAxis | None = 1,
        dim_rounding_mode: str | None = None,
        activation: str = "linear",
        leakyrelu_alpha: float | None = None,
    ) -> Tensor:
        attrs = {
            "strides": strides,
            "pad": pad,
            "data_format": data_format,
            "dilations": dilations,
            "dim_rounding_mode": dim_rounding_mode,
        }
        channels_first = data_format == "NCHW"
        y = _add_bias(run_kernel(plain, [x, filter], attrs), bias, channels_first)
        return activate(y, activation, prelu_activation_weights, leakyrelu_alpha, channels_first)


for _name, _family in FUSED_CONVOLUTIONS.items():
    _register(_name, _family.forward)
