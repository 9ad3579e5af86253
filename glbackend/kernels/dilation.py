"""Grey-scale dilation, and the kernels for its gradients."""

from __future__ import annotations

from ..common.dtypes import FLOAT
from ..common.errors import ArgumentError
from ..common.shapes import check_rank, check_shape
from ..common.windows import Geometry, Padding, PerAxis, slide_window
from ..engine import Backend, Tensor, forms, register_kernel
from ..engine.calls import Call
from .primitives.pool import Fold, pool
from .primitives.reduce import SUM, reduce
from .primitives.scatter import scatter


def _window(
    x: Tensor, filter: Tensor, strides: PerAxis, pad: Padding, dilations: PerAxis | None
) -> Geometry:
    check_rank(filter.shape, "the filter", 3)
    check_rank(x.shape, "the input", 4)
    if x.shape[3] != filter.shape[2]:
        raise ArgumentError(
            f"x of shape {x.shape} and the filter of shape {filter.shape} differ in channels"
        )
    return slide_window(x.shape[1:3], filter.shape[:2], strides, pad, dilations)


def _winners(backend: Backend, x: Tensor, filter: Tensor, window: Geometry) -> Tensor:
    """For each output, the flat index of the input that it came from."""
    largest = pool(backend, Fold.MAXIMUM, x, window, weights=filter)
    return pool(backend, Fold.FIND, x, window, weights=filter, targets=largest)


def _form(call: Call) -> forms.Form:
    return forms.Morphology(_window(**call.inputs, **call.attrs), channels_first=False)


@register_kernel("Dilation2D", dtypes=FLOAT, form=_form)
def dilation2d(
    backend: Backend,
    x: Tensor,
    filter: Tensor,
    *,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    dilations: PerAxis | None = 1,
) -> Tensor:
    window = _window(x, filter, strides, pad, dilations)
    return pool(backend, Fold.MAXIMUM, x, window, weights=filter)


def _register_backprop(name: str, fold: Fold) -> None:
    @register_kernel(name, dtypes=FLOAT, form=forms.PerChannel())
    def backward(
        backend: Backend,
        x: Tensor,
        filter: Tensor,
        dy: Tensor,
        *,
        strides: PerAxis = 1,
        pad: Padding = "valid",
        dilations: PerAxis | None = 1,
    ) -> Tensor:
        window = _window(x, filter, strides, pad, dilations)
        winners = _winners(backend, x, filter, window)
        check_shape(dy.shape, "dy", winners.shape)
        if fold is Fold.ROUTE_TO_TAPS:
            return reduce(backend, pool(backend, fold, dy, window, targets=winners), SUM, [0])
        if max(map(min, window.strides, window.dilations)) > 1:
            # Most windows that span an input then step over it, so searching them is wasteful.
            return scatter(backend, winners, dy, x.shape)
        return pool(backend, fold, dy, window, targets=winners)


_register_backprop("Dilation2DBackpropInput", Fold.ROUTE)
_register_backprop("Dilation2DBackpropFilter", Fold.ROUTE_TO_TAPS)


@register_kernel("Dilation2DGradGrad", dtypes=FLOAT, form=forms.PerChannel())
def dilation2d_grad_grad(
    backend: Backend,
    x: Tensor,
    filter: Tensor,
    ddx: Tensor,
    ddfilter: Tensor,
    *,
    strides: PerAxis = 1,
    pad: Padding = "valid",
    dilations: PerAxis | None = 1,
) -> Tensor:
    """ddx + ddfilter, at the input and the tap that each output of the dilation came from."""
    window = _window(x, filter, strides, pad, dilations)
    check_shape(ddx.shape, "ddx", x.shape)
    check_shape(ddfilter.shape, "ddfilter", filter.shape)
    winners = _winners(backend, x, filter, window)
    return pool(backend, Fold.PICK, ddx, window, weights=ddfilter, targets=winners)
