from __future__ import annotations

from typing import Any

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import Shape
from ..table import case, distinct, integers, normal, row, uniform
from ..windows import scatter_back, sources_of


def _seen(x: Array, sources: Array, padding: float) -> Array:
    return np.where(sources < 0, padding, x.ravel()[sources])


def _winners(x: Array, sources: Array, weights: Any = 0) -> Array:
    """The tap of each window's first maximum, on an axis of its own."""
    return np.asarray(np.nanargmax(_seen(x, sources, -np.inf) + weights, -1, keepdims=True))


def _argmax(x: Array, filter_size: Any, **attrs: Any) -> Array:
    sources = sources_of(x.shape, filter_size, **attrs)
    return np.take_along_axis(sources, _winners(x, sources), -1)[..., 0]


def max_pool(x: Array, **attrs: Any) -> Array:
    return np.take(x, _argmax(x, **attrs))


def max_pool_grad(dy: Array, x: Array, **attrs: Any) -> Array:
    return scatter_back(x.shape, _argmax(x, **attrs), dy)


def max_pool_grad_grad(ddx: Array, x: Array, **attrs: Any) -> Array:
    return np.take(ddx, _argmax(x, **attrs))


def avg_pool(x: Array, filter_size: Any, **attrs: Any) -> Array:
    sources = sources_of(x.shape, filter_size, **attrs)
    return np.asarray(_seen(x, sources, 0).sum(-1) / (sources >= 0).sum(-1))


def avg_pool_grad(dy: Array, x: Array, filter_size: Any, **attrs: Any) -> Array:
    sources = sources_of(x.shape, filter_size, **attrs)
    return scatter_back(x.shape, sources, (dy / (sources >= 0).sum(-1))[..., None])


def _window(filter_size: Any, strides: Any, pad: Any, **others: Any) -> dict[str, Any]:
    return {"filter_size": filter_size, "strides": strides, "pad": pad, **others}


def _pools(suffix: str, *calls: tuple[Shape, Shape, dict[str, Any]]) -> None:
    """Rows for both pools and their gradients, from (input shape, output shape, attrs).

    The last call is a very long one.
    """
    *small, (long_x, long_y, long) = calls
    x, _, attrs = small[0]
    exact = case(integers(2**30, 2**30 + 99, *x), **attrs)
    for kind, forward, backward, extra in (
        ("Max", max_pool, max_pool_grad, [exact]),
        ("Avg", avg_pool, avg_pool_grad, []),
    ):
        row(
            f"{kind}Pool{suffix}",
            *(case(distinct(*x), **attrs) for x, _, attrs in small),
            case(uniform(0, 1, *long_x), **long).values_only(),
            *extra,
            second_order=True,
        )(forward)
        row(
            f"{kind}Pool{suffix}Grad",
            *(case(normal(*y), distinct(*x), **attrs) for x, y, attrs in small),
            case(normal(*long_y), uniform(0, 1, *long_x), **long).values_only(),
            second_order=True,
        )(backward)
    row(
        f"MaxPool{suffix}GradGrad",
        *(case(normal(*x), distinct(*x), **attrs) for x, _, attrs in small),
        second_order=True,
    )(max_pool_grad_grad)


_pools(
    "",
    ((2, 7, 9, 3), (2, 4, 5, 3), _window(3, 2, "same")),
    ((1, 8, 7, 8), (1, 7, 2, 8), _window([3, 2], [1, 3], [[0, 0], [1, 0], [0, 0], [0, 0]])),
    ((1, 6, 7, 4), (1, 6, 7, 4), _window([2, 3], 1, "same", dilations=[3, 2])),
    ((1, 9, 11, 1), (1, 9, 11, 1), _window(7, 1, "same")),
    ((1, 260, 259, 1), (1, 2, 1, 1), _window(259, 1, "valid")),
)
_pools(
    "3D",
    ((2, 5, 4, 7, 3), (2, 3, 4, 3, 3), _window([2, 3, 3], [2, 1, 3], "same")),
    ((1, 3, 4, 3, 4), (1, 3, 3, 3, 4), _window([1, 2, 1], 1, "valid")),
    ((1, 6, 5, 7, 4), (1, 6, 3, 7, 4), _window([5, 4, 6], [1, 2, 1], "same")),
    ((1, 41, 41, 42, 1), (1, 1, 1, 2, 1), _window(41, 1, "valid")),
)


@row(
    "MaxPoolWithArgmax",
    case(distinct(2, 7, 9, 3), **_window(3, 2, "same")),
    case(distinct(3, 5, 4, 4), **_window([2, 3], 1, "valid", include_batch_in_index=True)),
    case(integers(0, 3, 2, 5, 7, 3), **_window(3, 1, "same")),
    case(integers(0, 9, 2, 9, 8, 4), **_window(7, 1, "same")),
    case(normal(2, 260, 259, 1), **_window(259, 1, "valid")).values_only(),
    second_order=True,
)
def max_pool_with_argmax(
    x: Array, include_batch_in_index: bool = False, **attrs: Any
) -> list[Array]:
    indices = _argmax(x, **attrs)
    return [np.take(x, indices), indices if include_batch_in_index else indices % x[0].size]


def _dilate(x: Array, filter: Array, attrs: dict[str, Any]) -> tuple[Array, Array]:
    """For each output, the flat indices of the input and the weight that make it."""
    sources = sources_of(x.shape, filter.shape[:2], **attrs)
    channels = x.shape[-1]
    taps = _winners(x, sources, filter.reshape(-1, channels).T)
    inputs = np.take_along_axis(sources, taps, -1)[..., 0]
    return inputs, taps[..., 0] * channels + np.arange(channels)


def dilation2d(x: Array, filter: Array, **attrs: Any) -> Array:
    inputs, weights = _dilate(x, filter, attrs)
    return np.asarray(np.take(x, inputs) + np.take(filter, weights))


_DILATIONS: list[tuple[Shape, Shape, Shape, dict[str, Any]]] = [
    ((2, 7, 9, 3), (3, 2, 3), (2, 4, 9, 3), {"strides": [2, 1], "pad": "same", "dilations": 2}),
    ((1, 5, 6, 4), (2, 3, 4), (1, 4, 4, 4), {"strides": 1, "pad": "valid"}),
    ((1, 260, 259, 1), (259, 259, 1), (1, 2, 1, 1), {"strides": 1, "pad": "valid"}),
    ((1, 260, 259, 1), (2, 1, 1), (1, 260, 259, 1), {"strides": 1, "pad": "same"}),
]
_FORWARD = [case(distinct(*x), normal(*f), **attrs) for x, f, _, attrs in _DILATIONS]
_BACKWARD = [case(distinct(*x), normal(*f), normal(*y), **attrs) for x, f, y, attrs in _DILATIONS]
_BACKWARD[2:] = [long.values_only() for long in _BACKWARD[2:]]
_TWICE = [
    case(distinct(*x), normal(*f), normal(*x), normal(*f), **at) for x, f, _, at in _DILATIONS
]

row("Dilation2D", *_FORWARD[:2], _FORWARD[2].values_only(), second_order=True)(dilation2d)


@row("Dilation2DBackpropInput", *_BACKWARD[:3], second_order=True)
def dilation2d_backprop_input(x: Array, filter: Array, dy: Array, **attrs: Any) -> Array:
    return scatter_back(x.shape, _dilate(x, filter, attrs)[0], dy)


@row("Dilation2DBackpropFilter", *_BACKWARD, second_order=True)
def dilation2d_backprop_filter(x: Array, filter: Array, dy: Array, **attrs: Any) -> Array:
    return scatter_back(filter.shape, _dilate(x, filter, attrs)[1], dy)


@row("Dilation2DGradGrad", *_TWICE[:2], _TWICE[2].values_only(), second_order=True)
def dilation2d_grad_grad(
    x: Array, filter: Array, ddx: Array, ddfilter: Array, **attrs: Any
) -> Array:
    inputs, weights = _dilate(x, filter, attrs)
    return np.asarray(np.take(ddx, inputs) + np.take(ddfilter, weights))
