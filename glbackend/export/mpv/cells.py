"""Stands for a tensor by its elements at one pixel: a cell.

A cell has the tensor's axes, but only one place along the picture's rows and columns. Each element
is a lane of a vector, or a number. Transposes, concatenation and slices of channels then move the
elements of a small array, and pads, crops and strides change where they read. None of these costs
the shader a pass.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import Shape, round_up, strides_of
from ...tiling.patterns import LONGEST_PATTERN
from ...tiling.tracing import Refusal
from .routes import Length, Pair, Route, Step, along, joined
from .vectors import LANES, Lane, Operand, Read, Remainder, Uniform, WeightedSum, formula, lanes_of

Extent = tuple[Length, Length]


@dataclass(frozen=True, eq=False)
class Cell:
    elements: Array
    axes: Pair  # the ones that run along the picture's rows and columns
    extent: Extent
    # Between SpaceToBatchND and BatchToSpaceND, the cell stays the whole picture and has this.
    dilation: Pair | None = None

    @property
    def shape(self) -> Shape:
        """The shape of the tensor that it stands for."""
        sides = dict(zip(self.axes, map(int, self.extent), strict=True))
        return tuple(sides.get(axis, size) for axis, size in enumerate(self.elements.shape))

    def holding(self, operands: Sequence[Operand], shape: Sequence[int] | None = None) -> Cell:
        elements = np.array(operands, object).reshape(shape or self.elements.shape)
        return replace(self, elements=elements)

    def number(self, value: float) -> Cell:
        return self.holding([float(value)], (1,) * self.elements.ndim)

    def transposed(self, order: Sequence[int]) -> Cell:
        axes = order.index(self.axes[0]), order.index(self.axes[1])
        return replace(self, elements=self.elements.transpose(order), axes=axes)

    def moved(self, route: Route, extent: Extent) -> Cell:
        """A picture of that extent, whose pixels read this one along `route`."""
        has_zeros = any(step.edge == "zero" for steps in route for step in steps)

        def move(item: Operand) -> Operand:
            if has_zeros and item != 0:
                item = self._as_lane(item)
            if not isinstance(item, Lane):
                return item
            return Lane(Read(item.read.vector, joined(item.read.route, route)), item.index)

        return replace(self.holding(list(map(move, self.elements.flat))), extent=extent)

    def moved_along(self, direction: int, length: Length, *steps: Step) -> Cell:
        extent = (self.extent[0], length) if direction else (length, self.extent[1])
        return self.moved(along(direction, *steps), extent)

    def reshaped(self, shape: Shape) -> Cell:
        """It may cut the rows or columns into blocks, or merge other axes into them."""
        if shape == self.shape:
            return self
        cell, axes, small = self, [], list(shape)
        for direction, old_axis in enumerate(self.axes):
            axis, ratio = _follow(self.shape, old_axis, shape)
            axes.append(axis)
            small[axis] = ratio.numerator
            if (block := ratio.denominator) > 1:
                old = self.extent[direction]
                new, steps = (
                    old.resized(shape[axis], ratio),
                    [Step(old, block, k) for k in range(block)],
                )
                phases = [cell.moved_along(direction, new, step) for step in steps]
                joint = np.concatenate([phase.elements for phase in phases], old_axis)
                cell = replace(phases[0], elements=joint)
        if axes[0] == axes[1] or math.prod(small) != cell.elements.size:
            raise Refusal(f"a reshape to {shape} mixes the picture's rows and columns")
        return replace(
            cell, elements=cell.elements.reshape(small), axes=(axes[0], axes[1])
        ).shuffled()

    def shuffled(self) -> Cell:
        """Enlarge a cell that has several elements along its axes, so that each gets a pixel."""
        factors = [self.elements.shape[axis] for axis in self.axes]
        rows, columns = (
            (Step(old, over=factor),) if factor > 1 else ()
            for old, factor in zip(self.extent, factors, strict=True)
        )
        extent = self.extent[0] * factors[0], self.extent[1] * factors[1]
        return self.moved((rows, columns), extent).patterned()

    def patterned(self) -> Cell:
        """Make the elements along the cell's axes a pattern that repeats across the picture."""
        rows, columns = (self.elements.shape[axis] for axis in self.axes)
        if rows == columns == 1:
            return self
        planes = np.moveaxis(self.elements, self.axes, (0, 1))
        first, *others = (
            replace(self, elements=np.expand_dims(planes[phase], self.axes))
            for phase in np.ndindex(rows, columns)
        )
        if all((other.elements == first.elements).all() for other in others):
            return first
        period = (Step(self.extent[0], over=rows),), (Step(self.extent[1], over=columns),)
        where = lanes_of(Remainder(self.extent, taps=[period]))
        chosen = list(first.elements.flat)
        for start in range(0, len(chosen), LANES):
            block = slice(start, start + LANES)
            for (y, x), other in zip([*np.ndindex(rows, columns)][1:], others, strict=True):
                choices = list(other.elements.flat[block]), chosen[block]
                vector = formula(self.extent, "pickAt", where, [y / rows, x / columns], *choices)
                chosen[block] = lanes_of(vector, len(chosen[block]))
        return first.holding(chosen)

    def as_lanes(self) -> Cell:
        """With its numbers as vectors, as zero padding makes them at sizes where there is any."""
        return self.holding(list(map(self._as_lane, self.elements.flat)))

    def _as_lane(self, item: Operand) -> Lane:
        return item if isinstance(item, Lane) else Lane(Read(Uniform(self.extent, item)), 0)

    def convolved(self, taps: list[Route], weights: Array, extent: Extent, axis: int) -> Cell:
        """`weights` is [tap, input channel, output channel], for the channels along `axis`."""
        if self.elements.size != weights.shape[1]:
            raise Refusal("it works on a batch of pictures")
        reads: dict[Read, int] = {}
        lanes = list(self.as_lanes().elements.flat)
        places = [reads.setdefault(lane.read, len(reads)) * LANES + lane.index for lane in lanes]
        outputs = weights.shape[2]
        table = np.zeros((len(taps), len(reads) * LANES, round_up(outputs, LANES)), np.float32)
        for channel, place in enumerate(places):  # a lane may be several channels
            table[:, place, :outputs] += weights[:, channel]
        channels: list[Operand] = []
        for start in range(0, outputs, LANES):
            block = table[..., start : start + LANES].reshape(len(taps), -1, LANES, LANES)
            used: Array = np.asarray(block.any(axis=(0, 2, 3)))  # few, if it is depthwise
            sources = [read for read, is_used in zip(reads, used, strict=True) if is_used]
            vector = WeightedSum(extent, block[:, used], reads=sources, taps=taps)
            channels += lanes_of(vector, min(LANES, outputs - start))
        shape = [outputs if other == axis else 1 for other in range(self.elements.ndim)]
        return replace(self.holding(channels, shape), extent=extent)

    def folded(self, function: str, axis: int) -> Cell:
        """Combine the elements along `axis`: whole vectors first, and then their lanes."""
        cell = self
        while (count := cell.elements.shape[axis]) > 1:
            half = round_up(count, 2 * LANES) // 2 if count > LANES else (count + 1) // 2
            parts = np.split(cell.elements, [count - half, half], axis)
            paired = apply(function, *(replace(cell, elements=part) for part in parts[::2]))
            cell = replace(cell, elements=np.concatenate([paired.elements, parts[1]], axis))
        return cell


def apply(function: str, *arguments: Cell) -> Cell:
    """Call a function of the shader library on broadcast cells, which have the same axes."""
    arrays = np.broadcast_arrays(*(cell.elements for cell in arguments))
    columns, like = [array.ravel().tolist() for array in arrays], arguments[0]
    channels: list[Operand] = []
    for start in range(0, count := len(columns[0]), LANES):
        vector = formula(like.extent, function, *(c[start : start + LANES] for c in columns))
        channels += lanes_of(vector, min(LANES, count - start))
    return like.holding(channels, arrays[0].shape)


def combine(function: str, cells: Sequence[Cell]) -> Cell:
    return reduce(lambda a, b: apply(function, a, b), cells)


def _follow(old: Shape, old_axis: int, new: Shape) -> tuple[int, Fraction]:
    """The axis that ends where `old_axis` does in memory, and its places for each of that one's."""
    end = strides_of(old)[old_axis] * old[old_axis]
    for axis, stride in enumerate(strides_of(new)):
        ratio = Fraction(new[axis], old[old_axis])
        smaller, larger = sorted(ratio.as_integer_ratio())
        if stride * new[axis] == end and new[axis] > 1 == smaller and larger <= LONGEST_PATTERN:
            return axis, ratio
    raise Refusal(f"a reshape to {new} loses track of the picture's rows or columns")
