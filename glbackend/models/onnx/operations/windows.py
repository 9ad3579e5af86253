"""What convolutions and pools share: the channel layout and the padding.

ONNX puts channels first and the kernels put them last. Each op transposes there and back, and
under jit the transposes between neighbouring ops cancel.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .... import ops
from ....common.dtypes import Array
from ....common.errors import ArgumentError
from ....common.shapes import Shape, as_ints, ceil_div
from ....engine import backend
from ...runtime import Value

AUTO_PAD = {"auto_pad": ("NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")}

Pairs = list[tuple[int, int]]


def channels_last(x: Value) -> Any:
    if x.ndim < 2:
        raise ArgumentError(f"expected [batch, channels, ...], got shape {x.shape}")
    return ops.transpose(x, [0, *range(2, x.ndim), 1])


def channels_first(x: Value) -> Any:
    return ops.transpose(x, [0, x.ndim - 1, *range(1, x.ndim - 1)])


def as_image(x: Any) -> Any:
    """A sequence with its channels last, as an image of one row. Other ranks are left alone."""
    return x.reshape(x.shape[0], 1, *x.shape[1:]) if x.ndim == 3 else x


def check_spatial(x: Value) -> Value:
    if not 3 <= x.ndim <= 5:
        raise ArgumentError(f"expected one to three axes after the channels, got shape {x.shape}")
    return x


class NodeWindow(NamedTuple):
    """A node's window. Each field has an entry for each spatial axis."""

    taps: Shape
    strides: Shape
    dilations: Shape
    pads: Pairs

    @property
    def spans(self) -> list[int]:
        return [(n - 1) * gap + 1 for n, gap in zip(self.taps, self.dilations, strict=True)]

    @property
    def padding(self) -> Pairs:
        """The pads as the ops take them, with pairs for the batch and the channels."""
        return [(0, 0), *self.pads, (0, 0)]

    def output_size(self, size: Sequence[int]) -> list[int]:
        axes = zip(size, self.pads, self.spans, self.strides, strict=True)
        return [max((n + sum(pair) - span) // step + 1, 0) for n, pair, span, step in axes]

    def coordinates(self, size: Sequence[int]) -> list[Array]:
        """For each axis, where each tap of each window falls: [windows, taps]."""
        counts = self.output_size(size)
        backend().check_size(max(counts), max(self.taps))
        axes = zip(counts, self.taps, self.strides, self.dilations, self.pads, strict=True)
        return [
            np.arange(count)[:, None] * step + np.arange(taps) * gap - before
            for count, taps, step, gap, (before, _) in axes
        ]

    def as_row(self) -> NodeWindow:
        """A window over a sequence, as one over an image of one row."""
        taps, strides, dilations, pads = self
        return NodeWindow((1, *taps), (1, *strides), (1, *dilations), [(0, 0), *pads])


def sliding(shape: Shape, taps: Sequence[int], attrs: dict[str, Any]) -> NodeWindow:
    """The window that a node's attributes describe, over an input of `shape`."""
    rank = len(shape) - 2
    if rank < 1:
        raise ArgumentError(f"expected axes after the channels, got shape {shape}")
    amounts = as_ints(attrs.get("pads") or 0, "pads", 2 * rank, minimum=0)
    window = NodeWindow(
        as_ints(taps, "kernel_shape", rank, minimum=1),
        as_ints(attrs.get("strides") or 1, "strides", rank, minimum=1),
        as_ints(attrs.get("dilations") or 1, "dilations", rank, minimum=1),
        list(zip(amounts[:rank], amounts[rank:], strict=True)),
    )
    mode = attrs.get("auto_pad", "")
    if mode.startswith("SAME"):
        axes = zip(shape[2:], window.spans, window.strides, strict=True)
        totals = [max((ceil_div(n, step) - 1) * step + span - n, 0) for n, span, step in axes]
        return window._replace(pads=[halves(total, mode) for total in totals])
    return window._replace(pads=[(0, 0)] * rank) if mode == "VALID" else window


def halves(total: int, auto_pad: str) -> tuple[int, int]:
    """Share padding between the two ends. Only SAME_UPPER gives an odd one out to the far end."""
    less, more = total // 2, total - total // 2
    return (less, more) if auto_pad == "SAME_UPPER" else (more, less)


def jointly(tables: Sequence[Array]) -> list[Array]:
    """Shape tables of coordinates to broadcast to [*windows, *taps], with one for each axis."""
    backend().check_size(*(size for table in tables for size in table.shape))
    rank = len(tables)
    return [
        np.expand_dims(table, [other for other in range(2 * rank) if other % rank != axis])
        for axis, table in enumerate(tables)
    ]
