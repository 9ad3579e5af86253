"""Pools of one to three dimensions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import Array
from ....common.shapes import Shape, as_ints, as_shape, ceil_div, check_shape, strides_of
from ...runtime import Value, kernel
from ...runtime.needs import Ints
from ..nodes import OnnxNode
from .convolution import WINDOW
from .indexing import from_front
from .reduction import root
from .registry import define, operation
from .windows import (
    NodeWindow,
    as_image,
    channels_first,
    channels_last,
    check_spatial,
    jointly,
    sliding,
)


def _rounded_up(window: NodeWindow, size: Shape, ceil_mode: int) -> NodeWindow:
    """Pad the far ends for the last, partial windows, unless those would start in the padding."""
    if not ceil_mode:
        return window
    pads = []
    for n, (before, after), span, step in zip(
        size, window.pads, window.spans, window.strides, strict=True
    ):
        last = ceil_div(n + before + after - span, step)
        last -= last * step >= n + before
        pads.append((before, max(last * step + span - n - before, 0)))
    return window._replace(pads=pads)


def _pool(name: str, x: Value, window: NodeWindow) -> Any:
    """Run a kernel, and return its result with the channels last."""
    images = as_image(channels_last(check_spatial(x)))
    if x.ndim == 3:
        window = window.as_row()
    # The kernels take strides or dilations, so with both, every window is pooled and some kept.
    is_dilated = max(window.dilations) > 1
    y = kernel(
        f"{name}3D" if x.ndim == 5 else name,
        images,
        filter_size=window.taps,
        strides=1 if is_dilated else window.strides,
        dilations=window.dilations,
        pad=window.padding,
    )
    if is_dilated:
        y = y[(slice(None), *(slice(None, None, step) for step in window.strides))]
    return y.reshape(x.shape[0], *y.shape[2:]) if x.ndim == 3 else y


def _window_sums(x: Value, window: NodeWindow) -> Any:
    padded = ops.pad(x, [(0, 0), (0, 0), *window.pads])
    means = _pool("AvgPool", padded, window._replace(pads=[(0, 0)] * len(window.pads)))
    return channels_first(means * float(math.prod(window.taps)))


@operation("AveragePool", **WINDOW)
def average_pool(
    x: Value,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    node: OnnxNode,
) -> Any:
    declared = sliding(x.shape, kernel_shape, node.attrs)
    window = _rounded_up(declared, x.shape[2:], ceil_mode)
    if not count_include_pad:
        return channels_first(_pool("AvgPool", x, window))
    # The standard also counts the padding that ceil_mode adds, and PyTorch does not. Most files
    # come from PyTorch, so this follows it, except with dilations, which PyTorch does not have.
    counted = window.pads if max(window.dilations) > 1 else declared.pads
    counted = np.minimum(counted, window.pads).tolist()  # ceil_mode may drop a last window
    rest = np.subtract(window.pads, counted).tolist()
    padded = ops.pad(x, [(0, 0), (0, 0), *counted]) if np.any(counted) else x
    return channels_first(_pool("AvgPool", padded, window._replace(pads=list(map(tuple, rest)))))


@operation("LpPool", **WINDOW)
def norm_pool(
    x: Value,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    p: int = 2,
    node: OnnxNode,
) -> Any:
    window = _rounded_up(sliding(x.shape, kernel_shape, node.attrs), x.shape[2:], ceil_mode)
    return root(_window_sums(ops.abs(x) ** float(p), window), p)


@operation("MaxPool", **WINDOW)
def max_pool(
    x: Value,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    storage_order: int = 0,
    node: OnnxNode,
) -> list[Any]:
    window = _rounded_up(sliding(x.shape, kernel_shape, node.attrs), x.shape[2:], ceil_mode)
    pooled = channels_first(_pool("MaxPool", x, window))
    if not node.wants(1):
        return [pooled]
    return [pooled, _places_of_maxima(x, window, column_major=bool(storage_order))]


def _places_of_maxima(x: Value, window: NodeWindow, *, column_major: bool) -> Any:
    """Gather each window's taps, and look up where in the flattened input the largest lies."""
    size, planes = x.shape[2:], x.shape[0] * x.shape[1]
    counts = window.output_size(size)
    # A tap in the padding is moved to its window's first tap inside, which changes neither the
    # maximum nor which comes first.
    tables = []
    for places, n in zip(window.coordinates(size), size, strict=True):
        inside = (places >= 0) & (places < n)
        first = np.take_along_axis(places, inside.argmax(1)[:, None], 1).clip(0, n - 1)
        tables.append(np.where(inside, places, first))
    tables = jointly(tables)

    def flat(strides: Sequence[int]) -> Array:
        total: Any = sum(table * stride for table, stride in zip(tables, strides, strict=True))
        return np.reshape(total, (math.prod(counts), math.prod(window.taps)))

    sources = flat(strides_of(size))
    names = flat(strides_of(size[::-1])[::-1]) if column_major else sources
    taps = ops.argmax(ops.gather(x.reshape(planes, math.prod(size)), sources, 1), 2)
    found = ops.gather(names.ravel(), taps + np.arange(len(names)) * names.shape[1])
    starts = ops.range(planes, dtype="int32").reshape(planes, 1) * math.prod(size)
    return (found + starts).reshape(*x.shape[:2], *counts)


@operation("MaxUnpool", ignores=("strides", "pads"))
def max_unpool(
    x: Value,
    indices: Value,
    output_shape: Ints | None = None,
    *,
    kernel_shape: Sequence[int],
    node: OnnxNode,
) -> Any:
    check_shape(indices.shape, "the indices", x.shape)
    window = sliding(x.shape, kernel_shape, node.attrs)
    axes = zip(x.shape[2:], window.strides, window.taps, window.pads, strict=True)
    shape = as_shape([*x.shape[:2], *((n - 1) * s + taps - sum(pair) for n, s, taps, pair in axes)])
    if output_shape is not None:
        shape = as_ints(output_shape, "output_shape", x.ndim, minimum=0)
    places = from_front(indices.reshape(x.size), math.prod(shape), node)
    zeros = ops.zeros([math.prod(shape)])
    return ops.tensor_scatter_update(zeros, places, x.reshape(x.size)).reshape(shape)


def _globally(function: Any, x: Value) -> Any:
    return channels_first(function(channels_last(x), list(range(1, x.ndim - 1)), True))


define({"GlobalAveragePool": lambda x: _globally(ops.mean, x)})
define({"GlobalMaxPool": lambda x: _globally(ops.max, x)})


@operation("GlobalLpPool")
def global_norm_pool(x: Value, *, p: float = 2) -> Any:
    return root(_globally(ops.sum, ops.abs(x) ** float(p)), p)
