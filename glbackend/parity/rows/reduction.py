from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...dtypes import Array
from ..table import case, integers, normal, row, uniform

_CASES = [
    case(normal(3, 5, 7), axis=[0, 2], keep_dims=True),
    case(normal(5, 8), axis=[0], keep_dims=False),
    case(normal(3, 1031), axis=[-1], keep_dims=False),
    case(integers(-(2**20), 2**25, 5, 8), axis=[1], keep_dims=False),
    case(uniform(0, 1, 300_001), axis=[0], keep_dims=False).values_only(),
    case(uniform(0, 1, 70_001, 3), axis=[0], keep_dims=False).values_only(),
    case(normal(3, 0), axis=[1], keep_dims=False).values_only(),
]


def _reduction(function: Callable[..., Any]) -> Callable[..., Array]:
    return lambda x, axis, keep_dims: function(x, axis=tuple(axis), keepdims=keep_dims)


def _mean(x: Array, **options: Any) -> Any:
    return np.sum(x, **options) / np.sum(np.ones(x.shape), **options)


row("Sum", *_CASES, second_order=True)(_reduction(np.sum))
row("Mean", *_CASES, second_order=True)(_reduction(_mean))
