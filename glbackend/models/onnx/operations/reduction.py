"""Reductions, scans, sorting, and the searches whose results have a size that data decides."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import BOOL, FLOAT32, INT32, INT32_MAX, INT32_MIN, Array
from ....common.errors import ArgumentError
from ....common.shapes import as_axes, as_axis, check_rank, reduced_shape
from ....engine import Tensor, tensor
from ...runtime import Value, dtype_of, host, inspected, integers, kernel, needs_64_bits
from ...runtime.needs import Int, Ints, OnHost
from ..elements import bounds_of, is_narrow
from ..nodes import OnnxNode
from .integers import ranked
from .registry import Operation, define, operation


def _axes(
    axes: Array | Sequence[int] | None, rank: int, noop_with_empty_axes: int
) -> tuple[int, ...]:
    given = () if axes is None else {as_axis(axis, rank) for axis in integers(axes)}
    return as_axes(list(given) if given or noop_with_empty_axes else None, rank)


def _reduction(function: Callable[..., Any]) -> Operation:
    def reduce(
        x: Value,
        axes: Ints | None = None,
        *,
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
        node: OnnxNode,
    ) -> Any:
        result = function(x, _axes(axes, x.ndim, noop_with_empty_axes), bool(keepdims))
        result = tensor(result, dtype_of(x))
        if not x.size and is_narrow(node.output_type):  # the extreme of nothing is the type's own
            return ops.clip_by_value(result, *bounds_of(node.output_type))
        return result

    return reduce


def _on_host(function: Callable[..., Any]) -> Operation:
    def reduce(
        x: Array,
        axes: Array | Sequence[int] | None = None,
        *,
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Any:
        options: dict[str, Any] = {"keepdims": bool(keepdims)}
        if not x.size and function in (np.max, np.min):  # NumPy has no extreme of nothing
            ends = bounds_of(x.dtype) if x.dtype.kind in "iu" else (-np.inf, np.inf)
            options["initial"] = (
                (function is np.min) if x.dtype == bool else ends[function is np.min]
            )
        return function(x, _axes(axes, x.ndim, noop_with_empty_axes), **options)

    return reduce


def _extreme(function: Callable[..., Any], *, is_max: bool) -> Operation:
    """The largest of nothing is the lowest value that there is."""

    def reduce(x: Any, axes: Sequence[int], keepdims: bool) -> Any:
        ends = {FLOAT32: (np.inf, -np.inf), BOOL: (True, False), INT32: (INT32_MAX, INT32_MIN)}
        if x.size:
            return function(x, axes, keepdims)
        return ops.fill(reduced_shape(x.shape, axes, keepdims), ends[dtype_of(x)][is_max])

    return reduce


def _mean(x: Value, axes: Sequence[int], keep_dims: bool) -> Any:
    if dtype_of(x) is FLOAT32:
        return ops.mean(x, axes, keep_dims)
    # Exact, and safe from overflow: the quotients and the remainders are added up apart.
    count = max(math.prod(x.shape[axis] for axis in axes), 1)
    rest = ops.sum(ops.mod(x, count), axes, keep_dims)
    floor = ops.sum(ops.floor_div(x, count), axes, keep_dims) + rest // count
    return floor + ((floor < 0) & (rest % count != 0))


def _sum_of(function: Callable[..., Any]) -> Operation:
    return lambda x, axes, keep_dims: ops.sum(function(x), axes, keep_dims)


def root(total: Tensor, p: float) -> Any:
    """The p-th root that ends a norm. As in PyTorch, its gradient at 0 is 0, and not infinite."""
    if not p > 0:
        raise ArgumentError(f"p must be positive, got {p}")
    is_zero = total == 0
    safe = ops.where(is_zero, 1.0, total)
    return ops.where(is_zero, 0.0, ops.sqrt(safe) if p == 2 else safe ** (1 / p))


def _euclidean(x: Value, axes: Sequence[int], keep_dims: bool) -> Any:
    return root(ops.sum(ops.square(tensor(x, FLOAT32)), axes, keep_dims), 2)


define({"ReduceMax": _reduction(_extreme(ops.max, is_max=True))}, on_host=_on_host(np.max))
define({"ReduceMin": _reduction(_extreme(ops.min, is_max=False))}, on_host=_on_host(np.min))
define({"ReduceSum": _reduction(ops.sum)}, on_host=_on_host(np.sum), grows=(0,))
define({"ReduceProd": _reduction(ops.prod)}, on_host=_on_host(np.prod), grows=(0,))
define(
    {"ReduceL1": _reduction(_sum_of(ops.abs)), "ReduceSumSquare": _reduction(_sum_of(ops.square))},
    grows=(0,),
)
define(
    {
        "ReduceMean": _reduction(_mean),
        "ReduceL2": _reduction(_euclidean),
        "ReduceLogSum": _reduction(lambda *arguments: ops.log(ops.sum(*arguments))),
        "ReduceLogSumExp": _reduction(ops.logsumexp),
    }
)


def _position(name: str) -> Operation:
    def find(x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Any:
        place = as_axis(axis, x.ndim)
        if needs_64_bits(x):
            (x,), _ = ranked([host(x)])
        if select_last_index:
            found = x.shape[place] - 1 - kernel(name, ops.reverse(x, place), axis=place)
        else:
            found = kernel(name, x, axis=place)
        return ops.expand_dims(found, place) if keepdims else found

    return find


def _scan(function: Callable[..., Any]) -> Operation:
    def scan(x: Value, axis: Int, *, exclusive: int = 0, reverse: int = 0) -> Any:
        return function(x, axis, bool(exclusive), bool(reverse))

    return scan


define({"ArgMax": _position("ArgMax"), "ArgMin": _position("ArgMin")})
define({"CumSum": _scan(ops.cumsum), "CumProd": _scan(ops.cumprod)}, grows=(0,))


@operation("TopK", moves=(0,), ignores=("sorted",))
def top(x: Value, k: Int, *, axis: int = -1, largest: int = 1) -> list[Any]:
    order = list(range(x.ndim))
    place = as_axis(axis, x.ndim)
    order[place], order[-1] = order[-1], order[place]
    results = kernel("TopK", ops.transpose(x, order), k=k, largest=bool(largest))
    return [ops.transpose(result, order) for result in results]


@operation("NonZero", host=True)
def non_zero(x: Value) -> Array:
    return np.argwhere(np.atleast_1d(inspected(x))).T.astype(np.int64, order="C")


@operation("Compress", moves=(0,))
def compress(x: Value, condition: OnHost, *, axis: int | None = None) -> Any:
    check_rank(condition.shape, "condition", 1)
    data, place = (x.reshape(x.size), 0) if axis is None else (x, as_axis(axis, x.ndim))
    kept = np.flatnonzero(condition)
    if kept.size and kept[-1] >= data.shape[place]:
        raise ArgumentError(f"the condition keeps item {kept[-1]} of {data.shape[place]}")
    return ops.gather(data, kept, place)


@operation("Unique", host=True)
def unique(x: Value, *, axis: int | None = None, sorted: int = 1) -> list[Any]:
    data, place = (host(x).ravel(), 0) if axis is None else (host(x), as_axis(axis, x.ndim))
    # Slices are compared by the ranks of their elements, which works for text too.
    ranks = np.unique(data, return_inverse=True)[1].reshape(data.shape)
    _, first, inverse, counts = np.unique(ranks, True, True, True, place)
    order = np.arange(len(first)) if sorted else np.argsort(first)
    inverse = np.argsort(order)[inverse.ravel()]
    return [data.take(first[order], place), first[order], inverse, counts[order]]
