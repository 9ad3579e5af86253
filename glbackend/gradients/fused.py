"""Gradients of the fused kernels: back through the activation, then as for the plain kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import ops
from ..engine import Tensor
from ..engine.autodiff import vjp
from ..kernels.convolution import Family
from ..kernels.fused import FUSED_CONVOLUTIONS, activate
from ..ops.base import run
from .base import Gradients, register_gradient
from .convolution import convolution_grad
from .matmul import batch_matmul_grad

_EXTRAS = ("bias", "prelu_activation_weights")


def _through_activation(
    dy: Tensor,
    y: Tensor,
    before_activation: Callable[[], Tensor],
    activation: str,
    slopes: Tensor | None,
    alpha: float | None,
    channels_first: bool = False,
) -> tuple[Tensor, Callable[[], Tensor | None]]:
    """Return the gradient before the activation, and a function that gives that of its slopes."""
    if activation == "linear":
        return dy, lambda: None

    def apply(z: Tensor, weights: Tensor | None = slopes) -> Tensor:
        return activate(z, activation, weights, alpha, channels_first)

    # Relu has the same slope at its output as at its input, which spares computing that again.
    z = y if activation == "relu" else before_activation()
    return vjp(apply, z)[1](dy)[0], lambda: vjp(lambda w: apply(z, w), slopes)[1](dy)[0]


@register_gradient("_FusedMatMul", inputs_to_save=("a", "b", *_EXTRAS), outputs_to_save=("y",))
def fused_matmul_grad(
    dy: Tensor,
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    prelu_activation_weights: Tensor | None,
    y: Tensor,
    activation: str,
    leakyrelu_alpha: float | None,
    **attrs: Any,
) -> Gradients:
    dz, for_slopes = _through_activation(
        dy,
        y,
        lambda: run("_FusedMatMul", [a, b, bias], **attrs),
        activation,
        prelu_activation_weights,
        leakyrelu_alpha,
    )
    plain = batch_matmul_grad(dz, a, b, **attrs)
    return {**plain, "bias": lambda: dz, "prelu_activation_weights": for_slopes}


def _register(name: str, family: Family) -> None:
    @register_gradient(name, inputs_to_save=("x", "filter", *_EXTRAS), outputs_to_save=("y",))
    def fused_convolution_grad(
        dy: Tensor,
        x: Tensor,
        filter: Tensor,
        bias: Tensor | None,
        prelu_activation_weights: Tensor | None,
        y: Tensor,
        activation: str,
        leakyrelu_alpha: float | None,
        **attrs: Any,
    ) -> Gradients:
        channels_first = attrs["data_format"] == "NCHW"
        dz, for_slopes = _through_activation(
            dy,
            y,
            lambda: run(name, [x, filter, bias], **attrs),
            activation,
            prelu_activation_weights,
            leakyrelu_alpha,
            channels_first,
        )
        along_channels = channels_first and bias is not None and bias.ndim == 1
        return {
            **convolution_grad(family, dz, x, filter, attrs),
            "bias": lambda: ops.sum(dz, (0, 2, 3)) if along_channels else dz,
            "prelu_activation_weights": for_slopes,
        }


for _name, _family in FUSED_CONVOLUTIONS.items():
    _register(_name, _family)
