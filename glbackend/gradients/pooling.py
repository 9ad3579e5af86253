"""Gradients of the pools and of dilation."""

from __future__ import annotations

from typing import Any

from ..engine import Tensor, register_gradient
from ..ops.base import run
from .base import Gradients


def _register_pool(name: str) -> None:
    @register_gradient(name, inputs_to_save=("x",))
    def pool_grad(dy: Tensor, x: Tensor, **attrs: Any) -> Gradients:
        return {"x": lambda: run(f"{name}Grad", [dy, x], **attrs)}


def _register_second_order(name: str) -> None:
    """A mean is linear, so the gradient of its gradient is the mean again."""

    @register_gradient(f"{name}Grad")
    def avg_pool_grad_grad(ddx: Tensor, **attrs: Any) -> Gradients:
        return {"dy": lambda: run(name, [ddx], **attrs), "input": lambda: None}


for _name in ("MaxPool", "MaxPool3D", "AvgPool", "AvgPool3D"):
    _register_pool(_name)
for _name in ("AvgPool", "AvgPool3D"):
    _register_second_order(_name)


@register_gradient("MaxPoolWithArgmax", inputs_to_save=("x",))
def max_pool_with_argmax_grad(
    dy: list[Tensor], x: Tensor, include_batch_in_index: bool, **attrs: Any
) -> Gradients:
    return {"x": lambda: run("MaxPoolGrad", [dy[0], x], **attrs)}


@register_gradient("Dilation2D", inputs_to_save=("x", "filter"))
def dilation2d_grad(dy: Tensor, x: Tensor, filter: Tensor, **attrs: Any) -> Gradients:
    return {
        "x": lambda: run("Dilation2DBackpropInput", [x, filter, dy], **attrs),
        "filter": lambda: run("Dilation2DBackpropFilter", [x, filter, dy], **attrs),
    }
