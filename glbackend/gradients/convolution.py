"""Gradients of the convolutions. A family's three kernels differentiate into one another."""

from __future__ import annotations

from typing import Any

from ..engine import Tensor
from ..kernels.convolution import FAMILIES, Family
from ..kernels.grouped_convolution import GROUPED_FAMILIES
from ..ops.base import run
from .base import Gradients, register_gradient


def convolution_grad(
    family: Family, dy: Tensor, x: Tensor, filter: Tensor, attrs: dict[str, Any]
) -> Gradients:
    return {
        "x": lambda: run(family.backprop_input, [dy, filter], input_shape=x.shape, **attrs),
        "filter": lambda: run(family.backprop_filter, [x, dy], filter_shape=filter.shape, **attrs),
    }


def _register(family: Family) -> None:
    @register_gradient(family.forward, inputs_to_save=("x", "filter"))
    def forward_grad(dy: Tensor, x: Tensor, filter: Tensor, **attrs: Any) -> Gradients:
        return convolution_grad(family, dy, x, filter, attrs)

    @register_gradient(family.backprop_input, inputs_to_save=("dy", "filter"))
    def backprop_input_grad(
        ddx: Tensor, input_dy: Tensor, filter: Tensor, input_shape: Any, **attrs: Any
    ) -> Gradients:
        return {
            "dy": lambda: run(family.forward, [ddx, filter], **attrs),
            "filter": convolution_grad(family, input_dy, ddx, filter, attrs)["filter"],
        }

    @register_gradient(family.backprop_filter, inputs_to_save=("x", "dy"))
    def backprop_filter_grad(
        ddfilter: Tensor, x: Tensor, input_dy: Tensor, filter_shape: Any, **attrs: Any
    ) -> Gradients:
        return {
            "x": convolution_grad(family, input_dy, x, ddfilter, attrs)["x"],
            "dy": lambda: run(family.forward, [x, ddfilter], **attrs),
        }


for _family in (*FAMILIES, *GROUPED_FAMILIES):
    _register(_family)
