"""Gradients of the pools and of dilation.

A small step does not move a maximum, so every gradient kernel here is linear in the gradient
that it is given, and flat in the inputs that only say where the maxima are.
"""

from __future__ import annotations

from typing import Any

from .. import ops
from ..engine import Tensor
from ..ops.base import run
from .base import Gradients, register_gradient


def _flat(*names: str) -> Gradients:
    return dict.fromkeys(names, lambda: None)


def _register_pool(name: str) -> None:
    @register_gradient(name, inputs_to_save=("x",))
    def pool_grad(dy: Tensor, x: Tensor, **attrs: Any) -> Gradients:
        return {"x": lambda: run(f"{name}Grad", [dy, x], **attrs)}


def _register_mean(name: str) -> None:
    _register_pool(name)

    @register_gradient(f"{name}Grad")
    def second_order(ddx: Tensor, **attrs: Any) -> Gradients:
        return {"dy": lambda: run(name, [ddx], **attrs), **_flat("input", "output")}


def _register_maximum(name: str) -> None:
    _register_pool(name)

    @register_gradient(f"{name}Grad", inputs_to_save=("input",))
    def second_order(ddx: Tensor, input: Tensor, **attrs: Any) -> Gradients:
        return {
            "dy": lambda: run(f"{name}GradGrad", [ddx, input], **attrs),
            **_flat("input", "output"),
        }

    @register_gradient(f"{name}GradGrad", inputs_to_save=("input",))
    def third_order(dy: Tensor, input: Tensor, **attrs: Any) -> Gradients:
        return {"ddx": lambda: run(f"{name}Grad", [dy, input], **attrs), **_flat("input")}


for _suffix in ("", "3D"):
    _register_mean(f"AvgPool{_suffix}")
    _register_maximum(f"MaxPool{_suffix}")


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


@register_gradient("Dilation2DBackpropInput", inputs_to_save=("x", "filter"))
def dilation2d_backprop_input_grad(
    ddx: Tensor, x: Tensor, filter: Tensor, **attrs: Any
) -> Gradients:
    def for_dy() -> Tensor:
        return run("Dilation2DGradGrad", [x, filter, ddx, ops.zeros(filter.shape)], **attrs)

    return {"dy": for_dy, **_flat("x", "filter")}


@register_gradient("Dilation2DBackpropFilter", inputs_to_save=("x", "filter"))
def dilation2d_backprop_filter_grad(
    ddfilter: Tensor, x: Tensor, filter: Tensor, **attrs: Any
) -> Gradients:
    def for_dy() -> Tensor:
        return run("Dilation2DGradGrad", [x, filter, ops.zeros(x.shape), ddfilter], **attrs)

    return {"dy": for_dy, **_flat("x", "filter")}


@register_gradient("Dilation2DGradGrad", inputs_to_save=("x", "filter"))
def dilation2d_grad_grad_grad(dy: Tensor, x: Tensor, filter: Tensor, **attrs: Any) -> Gradients:
    routed = dilation2d_grad(dy, x, filter, **attrs)
    return {"ddx": routed["x"], "ddfilter": routed["filter"], **_flat("x", "filter")}
