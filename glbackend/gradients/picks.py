"""The sparse gradient that slices and gathers share."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .. import ops
from ..common.dtypes import Array
from ..common.shapes import Shape, Span, strides_of
from ..engine import Tensor
from ..engine.gradient_sums import SparseGradient


@dataclass
class Picks(SparseGradient):
    """The gradient of picking positions along the middle axis of x, seen as three axes.

    `group` is that shape: (outer, extent, inner). `dy` holds [outer, picks, inner] elements, and
    `positions` gives the picks, of which those out of range are dropped. `alone` gives the whole
    gradient in the way that is quickest for a single slice or gather.
    """

    dy: Tensor
    group: tuple[int, int, int]
    positions: Callable[[], Tensor | Array]
    alone: Callable[[], Tensor]

    def dense(self) -> Tensor:
        return self.alone()

    @classmethod
    def dense_sum(cls, gradients: list[Picks]) -> Tensor:
        outer, _, inner = group = gradients[0].group
        parts = [gradient.positions().reshape(-1) for gradient in gradients]
        on_device = any(isinstance(part, Tensor) for part in parts)
        positions = ops.concat(parts) if on_device else np.concatenate(parts)
        dy = ops.concat([gradient.dy.reshape(outer, -1, inner) for gradient in gradients], 1)
        return sum_at(dy, positions, group)


def sum_at(dy: Tensor, positions: Tensor | Array, group: tuple[int, int, int]) -> Tensor:
    """Add [outer, picks, inner] elements into zeros of [outer, extent, inner]."""
    outer, extent, inner = group
    rows = dy.reshape(outer, -1, inner).transpose(1, 0, 2)
    return ops.unsorted_segment_sum(rows, positions.reshape(-1), extent).transpose(1, 0, 2)


@dataclass(frozen=True)
class Cut:
    """A slice of `shape` that keeps `spans`, seen as picks along the axes that it cuts."""

    shape: Shape
    spans: Sequence[Span]

    @property
    def axes(self) -> slice:
        """From the first axis that is not kept whole to the last."""
        cut = [axis for axis, kept in enumerate(self.spans) if kept != Span(0, self.shape[axis])]
        return slice(cut[0], cut[-1] + 1) if cut else slice(0, 0)

    @property
    def group(self) -> tuple[int, int, int]:
        shape, axes = self.shape, self.axes
        return math.prod(shape[: axes.start]), math.prod(shape[axes]), math.prod(shape[axes.stop :])

    @property
    def strides(self) -> Shape:
        """How far a step along each of `axes` moves a position."""
        return strides_of(self.shape[self.axes])

    def positions(self) -> Array:
        positions = np.zeros((), np.int32)
        for kept, stride in zip(self.spans[self.axes], self.strides, strict=True):
            positions = np.add.outer(positions, np.array(kept.as_range()) * stride)
        return positions
