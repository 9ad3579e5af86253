"""Sliding windows for the references, worked out independently of the kernels' geometry."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..common.dtypes import Array
from ..common.shapes import Shape


def windows_of(
    x: Array, size: Any, strides: Any, pad: Any, dilations: Any = 1, fill: float = 0
) -> Array:
    """For x [batch, *space, channels], return [batch, *outputs, channels, taps]."""
    rank = x.ndim - 2
    size, strides, dilations = (
        np.broadcast_to(value, rank) for value in (size, strides, dilations)
    )
    spans = (size - 1) * dilations + 1
    if pad == "same":
        totals = [
            max(0, (math.ceil(extent / stride) - 1) * stride + span - extent)
            for extent, stride, span in zip(x.shape[1:-1], strides, spans, strict=True)
        ]
        pad = [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)]
    elif not isinstance(pad, list):
        pad = [(0, 0), *[(0, 0) if pad == "valid" else (pad, pad)] * rank, (0, 0)]
    padded = np.pad(x, pad, constant_values=fill)
    spatial = sliding_window_view(padded, tuple(spans), tuple(range(1, rank + 1)))
    every = [slice(None, None, step) for step in (1, *strides, 1, *dilations)]
    picked: Array = spatial[tuple(every)]
    return picked.reshape(*picked.shape[: rank + 2], math.prod(size))


def sources_of(shape: Shape, size: Any, strides: Any, pad: Any, dilations: Any = 1) -> Array:
    """The flat index behind each entry of `windows_of`, or -1 for padding."""
    indices = np.arange(math.prod(shape)).reshape(shape)
    return windows_of(indices, size, strides, pad, dilations, fill=-1)


def scatter_back(shape: Shape, sources: Array, values: Array) -> Array:
    """Add each value to its flat index in zeros of `shape`, dropping those for -1."""
    sources, values = np.broadcast_arrays(sources, values)
    totals = np.bincount(sources.ravel() + 1, values.ravel(), math.prod(shape) + 1)
    return totals[1:].astype(float).reshape(shape)
