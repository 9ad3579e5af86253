"""Stands for a tensor of any picture size by its elements over one pixel of the video: a cell.

A cell has the tensor's axes, but where that has all the picture's rows or columns, the cell has
only those that lie over one pixel. Each element is a lane of a vector, or a number. Transposes,
concatenation, channel slices and pixel shuffles then move elements of a small array, and cost the
shader nothing.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import Shape, strides_of
from ...picture_calls import Refusal
from .vectors import (
    LANES,
    Edge,
    Formula,
    Lane,
    Operand,
    Operands,
    Pair,
    Vector,
    Weave,
    WeightedSum,
    filled,
    in_batches,
    total,
    vectors_in,
)


@dataclass(frozen=True)
class Border:
    """Padding that waits for the convolution that will read it."""

    before: Pair
    after: Pair
    edge: Edge


@dataclass(frozen=True, eq=False)
class Cell:
    elements: Array
    axes: Pair  # the ones that run along the picture's rows and columns
    size: Pair  # of the stand-in for the video
    border: Border | None = None
    dilation: Pair | None = None  # set between SpaceToBatchND and BatchToSpaceND
    # All cells that descend from one picture share this, so that no shuffle is made twice.
    weaves: dict[tuple[Pair, tuple[Operands, ...]], Vector] = field(default_factory=dict)

    @property
    def scale(self) -> Pair:
        return self.elements.shape[self.axes[0]], self.elements.shape[self.axes[1]]

    @property
    def shape(self) -> Shape:
        """The shape of the tensor that it stands for, without any border."""
        counts = dict(zip(self.axes, self.size, strict=True))
        return tuple(n * counts.get(axis, 1) for axis, n in enumerate(self.elements.shape))

    def reshaped(self, shape: Shape) -> Cell:
        """A reshape keeps the distance in memory from one pixel of the video to the next."""
        axes, extents = [], list(shape)
        for old_axis, scale, count in zip(self.axes, self.scale, self.size, strict=True):
            distance = strides_of(self.shape)[old_axis] * scale
            for axis, stride in enumerate(strides_of(shape)):
                if distance % stride == 0 and stride * shape[axis] == distance * count:
                    axes.append(axis)
                    extents[axis] //= count
        if len(axes) != 2:
            raise Refusal(f"a Reshape to {shape} splits or merges the picture's rows or columns")
        return replace(self, elements=self.elements.reshape(extents), axes=(axes[0], axes[1]))

    def transposed(self, order: Sequence[int]) -> Cell:
        axes = order.index(self.axes[0]), order.index(self.axes[1])
        return replace(self, elements=self.elements.transpose(order), axes=axes)

    def channels(self) -> list[Operand]:
        """One operand of the cell's own scale for each place on its other axes, in order."""
        planes = np.moveaxis(self.elements, self.axes, (-2, -1)).reshape(-1, *self.scale)
        found = [_whole_channel(plane) for plane in planes]
        scattered = [number for number, channel in enumerate(found) if channel is None]
        for start in range(0, len(scattered), LANES):
            group = scattered[start : start + LANES]
            phases = tuple(filled(tuple(planes[group, y, x])) for y, x in np.ndindex(self.scale))
            if (woven := self.weaves.get((self.scale, phases))) is None:
                woven = self.weaves[self.scale, phases] = _weave(self.scale, phases)
            for index, number in enumerate(group):
                found[number] = Lane(woven, index)
        return [channel for channel in found if channel is not None]

    def with_channels(self, channels: Sequence[Operand], shape: Sequence[int]) -> Cell:
        """The reverse of `channels`, for elements of that shape."""
        planes = np.empty((len(channels), *self.scale), object)
        for number, y, x in np.ndindex(planes.shape):
            item = channels[number]
            planes[number, y, x] = replace(item, phase=(y, x)) if isinstance(item, Lane) else item
        others = [extent for axis, extent in enumerate(shape) if axis not in self.axes]
        elements = np.moveaxis(planes.reshape(*others, *self.scale), (-2, -1), self.axes)
        return replace(self, elements=elements)


def apply(function: str, *arguments: Cell) -> Cell:
    """Call a function of the shader library on broadcast cells, which have the same axes."""
    shape = np.broadcast_shapes(*(cell.elements.shape for cell in arguments))
    spread = [replace(cell, elements=np.broadcast_to(cell.elements, shape)) for cell in arguments]
    columns = [tuple(cell.channels()) for cell in spread]
    channels: list[Operand] = []
    for start in range(0, count := len(columns[0]), LANES):
        operands = tuple(filled(column[start : start + LANES]) for column in columns)
        vector = Formula(spread[0].scale, function, operands)
        channels += [Lane(vector, index) for index in range(min(LANES, count - start))]
    return spread[0].with_channels(channels, shape)


def convolve(cell: Cell, taps: Mapping[Pair, Array], edge: Edge, channel_axis: int) -> Cell:
    """`taps` has a matrix of [input channel, output channel] for each offset."""
    inputs, outputs = next(iter(taps.values())).shape
    shape = list(cell.elements.shape)
    if math.prod(shape) != math.prod(cell.scale) * inputs:
        raise Refusal("it works on a batch of pictures")
    # A constant channel needs a texture too, since zero padding makes its sums vary.
    lanes = [
        item if isinstance(item, Lane) else Lane(_constant(cell.scale, item), 0)
        for item in cell.channels()
    ]
    channels: list[Operand] = []
    for start in range(0, outputs, LANES):
        block = {offset: matrix[:, start : start + LANES] for offset, matrix in taps.items()}
        vector = _weighted_sum(cell.scale, lanes, block, edge)
        channels += [Lane(vector, index) for index in range(min(LANES, outputs - start))]
    shape[channel_axis] = outputs
    return cell.with_channels(channels, shape)


def _weave(scale: Pair, phases: tuple[Operands, ...]) -> Vector:
    """`phases` are in row-major order. Too many textures for one pass make a sum of weaves."""

    def only(batch: set[Vector], operands: Operands, keeps_numbers: bool) -> Operands:
        return tuple(
            item if (item.vector in batch if isinstance(item, Lane) else keeps_numbers) else 0.0
            for item in operands
        )

    table = {(y, x): phases[y * scale[1] + x] for y, x in np.ndindex(scale)}
    return total(
        [
            Weave(scale, {phase: only(batch, items, not number) for phase, items in table.items()})
            for number, batch in enumerate(in_batches(vectors_in(*phases)))
        ]
    )


def _whole_channel(plane: Array) -> Operand | None:
    """The operand that has just these elements over a cell, if there is one."""
    first: Operand = plane[0, 0]
    if not isinstance(first, Lane):
        return first if all(item == first for item in plane.flat) else None
    wanted = (Lane(first.vector, first.index, (y, x)) for y, x in np.ndindex(plane.shape))
    return first if first.vector.scale == plane.shape and list(plane.flat) == [*wanted] else None


def _constant(scale: Pair, value: float) -> Vector:
    return Formula(scale, "opIdentity", (filled((value,)),))


def _weighted_sum(scale: Pair, lanes: list[Lane], taps: dict[Pair, Array], edge: Edge) -> Vector:
    """For at most four outputs. Vectors whose weights are all zero are never read."""
    matrices: dict[Pair, dict[Vector, Array]] = {offset: {} for offset in taps}
    for offset, weights in taps.items():
        for number in np.flatnonzero(weights.any(axis=1)):
            lane = lanes[number]
            matrix = matrices[offset].setdefault(lane.vector, np.zeros((LANES, LANES)))
            matrix[lane.index, : weights.shape[1]] += weights[number]
    if not (vectors := WeightedSum(scale, matrices, edge).inputs):
        return _constant(scale, 0.0)
    terms: list[Vector] = []
    for batch in in_batches(vectors):
        part = {at: {v: m for v, m in tap.items() if v in batch} for at, tap in matrices.items()}
        terms.append(WeightedSum(scale, {at: tap for at, tap in part.items() if tap}, edge))
    return total(terms)
