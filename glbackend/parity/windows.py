"""Sliding windows for the references, worked out independently of the kernels' geometry."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..dtypes import Array
from ..shapes import Shape


def taps_of(
    x: Array, size: Any, strides: Any, pad: Any, dilations: Any = 1, fill: float = 0
) -> Iterator[tuple[Shape, Array]]:
    """For x [batch, *space, channels], yield each tap with what it sees at every output."""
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
    room = np.array(padded.shape[1:-1]) - spans + 1
    for tap in np.ndindex(*size):
        starts = np.array(tap) * dilations
        yield tap, padded[(slice(None), *map(slice, starts, starts + room, strides))]
