"""Reductions, scans, sorting and searching."""

from __future__ import annotations

from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import FLOAT32
from ....engine import tensor
from ...runtime import Value, dtype_of, host, inspected, int32, integer, integers, kernel
from .registry import Operation, define, operation


def _reduction(function: Operation) -> Operation:
    def reduce(x: Value, axes: Value, *, keep_dims: bool = False) -> Any:
        # An axis may be named twice, and the mean of integers is an integer.
        distinct = sorted({axis + x.ndim if axis < 0 else axis for axis in integers(axes)})
        return tensor(function(x, distinct, keep_dims), dtype_of(x))

    return reduce


def _euclidean_norm(x: Value, axes: list[int], keep_dims: bool) -> Any:
    return ops.sqrt(ops.sum(ops.square(tensor(x, FLOAT32)), axes, keep_dims))


def _scan(name: str) -> Operation:
    return lambda x, axis, *, exclusive=False, reverse=False: kernel(
        name, x, axis=integer(axis), exclusive=exclusive, reverse=reverse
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
        "ArgMax": lambda x, axis: kernel("ArgMax", x, axis=integer(axis)),
        "ArgMin": lambda x, axis: kernel("ArgMin", x, axis=integer(axis)),
        "Cumprod": _scan("Cumprod"),
        "Cumsum": _scan("Cumsum"),
        "Bincount": lambda x, size, weights: kernel(
            "Bincount", x.reshape(-1), weights.reshape(weights.size), size=integer(size)
        ),
        "DenseBincount": lambda x, size, weights, *, binary_output=False: kernel(
            "DenseBincount", x, weights, size=integer(size), binary_output=binary_output
        ),
        "TopKV2": lambda x, k: kernel("TopK", x, k=integer(k), sorted=True),
        "LowerBound": lambda rows, values: kernel("SearchSorted", rows, values, side="left"),
        "UpperBound": lambda rows, values: kernel("SearchSorted", rows, values, side="right"),
        "Unique": lambda x: kernel("Unique", x, axis=0),
        "UniqueV2": lambda x, axis: kernel("Unique", x, axis=integer(axis) if axis.size else 0),
        "Where": lambda condition: int32(np.argwhere(inspected(condition))),
    }
)


@operation("ListDiff")
def list_diff(x: Value, y: Value) -> list[Value]:
    places = np.flatnonzero(~np.isin(values := host(x), inspected(y)))
    return [values[places], int32(places)]
