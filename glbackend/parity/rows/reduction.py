from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ..table import Case, booleans, case, distinct, integers, normal, row, uniform

_CASES = [
    case(normal(3, 5, 7), axis=[0, 2], keep_dims=True),
    case(normal(5, 8), axis=[0], keep_dims=False),
    case(normal(3, 1031), axis=[-1], keep_dims=False),
    case(integers(-(2**20), 2**25, 5, 8), axis=[1], keep_dims=False),
    case(uniform(0, 1, 300_001), axis=[0], keep_dims=False).values_only(),
    case(uniform(0, 1, 70_001, 3), axis=[0], keep_dims=False).values_only(),
    case(normal(3, 0), axis=[1], keep_dims=False).values_only(),
]
_SPECIAL = np.array([[1, np.nan, 3], [-np.inf, 0, np.inf], [np.nan, -2, -2], [np.nan] * 3])
_ZEROS = np.array([[2, 0, 3, -1, 0.5], [0, 4, 0, 2, 1], [1, 2, 3, 4, 0]])


def _reduction(function: Callable[..., Any]) -> Callable[..., Array]:
    return lambda x, axis, keep_dims: function(x, axis=tuple(axis), keepdims=keep_dims)


def _mean(x: Array, **options: Any) -> Any:
    return np.sum(x, **options) / np.sum(np.ones(x.shape), **options)


def _signs(*shape: int) -> Array:
    """Factors whose long products are exact, and change if any stretch of them is left out."""
    rng = np.random.default_rng(0)
    factors = rng.choice([-1.0, 1.0], shape)
    factors[::20_000] *= 2
    return factors


def _extreme_cases(axis_name: str) -> list[Case]:
    cases = [
        case(distinct(3, 5, 7), axis=[0, 2]),
        case(integers(-(2**30), 2**30, 5, 8), axis=[0]),
        case(_SPECIAL, axis=[1]).values_only(),
        case(distinct(300_001), axis=[0]).values_only(),
    ]
    return [replace(c, attrs={axis_name: c.attrs["axis"], "keep_dims": False}) for c in cases]


row("Sum", *_CASES, second_order=True)(_reduction(np.sum))
row("Mean", *_CASES, second_order=True)(_reduction(_mean))
row("Min", *_extreme_cases("axis"), second_order=True)(_reduction(np.min))
row(
    "Prod",
    case(uniform(0.5, 1.5, 3, 5, 3), axis=[0, -1], keep_dims=True),
    case(_ZEROS, axis=[1], keep_dims=False),
    case(integers(-40, 40, 3, 5), axis=[1], keep_dims=False),
    case(_signs(300_001), axis=[0], keep_dims=False).values_only(),
    second_order=True,
)(_reduction(np.prod))


@row("Max", *_extreme_cases("reduction_indices"), second_order=True)
def maximum(x: Array, reduction_indices: list[int], keep_dims: bool) -> Any:
    return np.max(x, tuple(reduction_indices), keepdims=keep_dims)


_LAST_ONLY = np.arange(300_001) == 300_000
for _name, _function, _long in (("All", np.all, ~_LAST_ONLY), ("Any", np.any, _LAST_ONLY)):
    row(
        _name,
        case(booleans(9, 3), axis=[1], keep_dims=True),
        case(booleans(3, 0), axis=[1], keep_dims=False),
        case(_long, axis=[0], keep_dims=False),
    )(_reduction(_function))

_ARG_CASES = [
    case(normal(3, 5, 7), axis=1),
    case(integers(2**30, 2**30 + 3, 301, 8), axis=0),
    case(_SPECIAL, axis=-1),
    case(distinct(300_001), axis=0),
]


@row("ArgMin", *_ARG_CASES)
def arg_min(x: Array, axis: int) -> Any:
    return np.take(np.argsort(x, axis, kind="stable"), 0, axis)  # NaN sorts last


@row("ArgMax", *_ARG_CASES)
def arg_max(x: Array, axis: int) -> Any:
    return arg_min(-x, axis)


def _scan(function: np.ufunc) -> Callable[..., Array]:
    def scan(x: Array, axis: int, exclusive: bool = False, reverse: bool = False) -> Array:
        direction = -1 if reverse else 1
        lines = np.moveaxis(x, axis, 0)[::direction]
        if exclusive:
            lines = np.insert(lines[:-1], 0, function.identity, axis=0)
        return np.moveaxis(function.accumulate(lines, axis=0)[::direction], 0, axis)

    return scan


row(
    "Cumsum",
    case(normal(3, 77), axis=-1),
    case(normal(2, 19, 4), axis=1, exclusive=True, reverse=True),
    case(integers(-(2**20), 2**25, 17, 3), axis=0, reverse=True),
    case(uniform(0, 1, 70_001), axis=0, exclusive=True).values_only(floor=0),
    second_order=True,
)(_scan(np.add))
row(
    "Cumprod",
    case(uniform(0.5, 1.5, 3, 19), axis=-1),
    case(_ZEROS, axis=1),
    case(_ZEROS, axis=1, exclusive=True, reverse=True),
    case(integers(-9, 9, 9, 3), axis=0),
    case(_signs(70_001), axis=0).values_only(floor=0),
    second_order=True,
)(_scan(np.multiply))
