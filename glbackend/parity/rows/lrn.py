from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..table import case, normal, row

_NARROW = {"depth_radius": 2, "bias": 1.0, "alpha": 0.5, "beta": 0.75}
_MEDIUM = {"depth_radius": 9, "bias": 2.0, "alpha": 0.1, "beta": 0.5}
_WIDE = {"depth_radius": 21, "bias": 0.5, "alpha": 0.1, "beta": 1.0}
_SHAPES = [
    ((2, 3, 3, 7), _NARROW),
    ((1, 2, 3, 1), _NARROW),
    ((1, 3, 1, 24), _MEDIUM),
    ((1, 1, 3, 51), _WIDE),
]


def _window_sum(x: Array, radius: int) -> Array:
    running = np.cumsum(np.pad(x, [(0, 0)] * (x.ndim - 1) + [(radius + 1, radius)]), axis=-1)
    total: Array = running[..., 2 * radius + 1 :] - running[..., : x.shape[-1]]
    return total


row(
    "LRNWindowSum",
    *(case(normal(*shape), depth_radius=attrs["depth_radius"]) for shape, attrs in _SHAPES),
    second_order=True,
)(lambda x, depth_radius: _window_sum(x, depth_radius))


@row(
    "LRN",
    *(case(normal(*shape), **attrs) for shape, attrs in _SHAPES),
    case(normal(1, 1, 1, 9001), depth_radius=9000, bias=1, alpha=0.01, beta=0.5).values_only(),
    second_order=True,
)
def lrn(x: Array, depth_radius: int, bias: float, alpha: float, beta: float) -> Array:
    return x / (bias + alpha * _window_sum(x * x, depth_radius)) ** beta


@row(
    "LRNGrad",
    *(case(*[normal(*shape)] * 3, **attrs) for shape, attrs in _SHAPES),
    second_order=True,
)
def lrn_grad(
    x: Array, y: Array, dy: Array, depth_radius: int, bias: float, alpha: float, beta: float
) -> Array:
    norm = bias + alpha * _window_sum(x * x, depth_radius)
    return dy / norm**beta - 2 * alpha * beta * x * _window_sum(dy * y / norm, depth_radius)
