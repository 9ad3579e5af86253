"""Reductions, scans, sorting and searching."""

from __future__ import annotations

from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import FLOAT32
from ....engine import tensor
from ...runtime import Value, dtype_of, inspected, int32, integer, kernel
from ...runtime.needs import Inspected, Ints, OnHost
from .registry import Operation, define, operation


def _reduction(function: Operation) -> Operation:
    def reduce(x: Value, axes: Ints, *, keep_dims: bool = False) -> Any:
        # An axis may be named twice, and the mean of integers is an integer.
        distinct = sorted({axis + x.ndim if axis < 0 else axis for axis in axes})
        return tensor(function(x, distinct, keep_dims), dtype_of(x))

    return reduce


def _euclidean_norm(x: Value, axes: list[int], keep_dims: bool) -> Any:
    return ops.sqrt(ops.sum(ops.square(tensor(x, FLOAT32)), axes, keep_dims))


def _scan(name: str) -> Operation:
    return lambda x, axis, *, exclusive=False, reverse=False: kernel(
        name, x, axis=axis, exclusive=exclusive, reverse=reverse
    )


define(
    {
        "All": _reduction(ops.all),
        "Any": _reduction(ops.any),
        "Max": _reduction(ops.max),
        "Mean": _reduction(ops.mean),
        "Min": _reduction(ops.min),
        "Prod": _reduction(ops.prod),
        "Sum": _reduction(ops.sum),
        "EuclideanNorm": _reduction(_euclidean_norm),
        "ArgMax": lambda x, axis: kernel("ArgMax", x, axis=axis),
        "ArgMin": lambda x, axis: kernel("ArgMin", x, axis=axis),
        "Cumprod": _scan("Cumprod"),
        "Cumsum": _scan("Cumsum"),
        "Bincount": lambda x, size, weights: kernel(
            "Bincount", x.reshape(-1), weights.reshape(weights.size), size=size
        ),
        "DenseBincount": lambda x, size, weights, *, binary_output=False: kernel(
            "DenseBincount", x, weights, size=size, binary_output=binary_output
        ),
        "TopKV2": lambda x, k: kernel("TopK", x, k=k, sorted=True),
        "LowerBound": lambda rows, values: kernel("SearchSorted", rows, values, side="left"),
        "UpperBound": lambda rows, values: kernel("SearchSorted", rows, values, side="right"),
    },
    takes=dict.fromkeys(["axis", "k", "size"], integer),
)
define(
    {
        "Unique": lambda x: kernel("Unique", x, axis=0),
        "UniqueV2": lambda x, axis: kernel("Unique", x, axis=integer(axis) if axis.size else 0),
        "Where": lambda condition: int32(np.argwhere(inspected(condition))),
    },
    host=True,
)


@operation("ListDiff")
def list_diff(x: OnHost, y: Inspected) -> list[Value]:
    places = np.flatnonzero(~np.isin(x, y))
    return [x[places], int32(places)]
