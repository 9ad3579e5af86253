"""Traces a function at many sizes of video, and makes one graph that is right at all of them.

Python may branch on a size in ways that no trace shows, so the sizes are many: those of the usual
videos, a ladder of sides, and every remainder of the function's strides.
"""

from __future__ import annotations

import contextlib
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...common.dtypes import FLOAT32
from ...common.errors import ArgumentError
from ...common.picture_axes import has_channels_first
from ...tiling.functions import PictureFunction
from ...tiling.patterns import LONGEST_PATTERN
from ...tiling.tracing import PictureTrace, Refusal
from . import elementwise, moves, windows  # noqa: F401 - importing them fills the rules
from .cells import Cell
from .fitting import Misfit, Sample, generalise, periods_of
from .routes import Length, Pair, padding
from .translation import TooSmall, Translation
from .vectors import Vector, formula, lanes_of

CHANNELS = {"MAIN": 3, "LUMA": 1}

# The first that the function takes shows its strides. Most divide one of these.
_FIRST_SIZES = ((192, 384), (512, 1024), (240, 480), (193, 385))
_ROWS = (16, 45, 90, 144, 240, 270, 360, 540, 576, 768, 1024, 1440, 4320, 8191)
_COLUMNS = (8191, 7680, 4096, 2560, 1440, 1024, 960, 854, 720, 550, 320, 125, 61, 16)
_SIZES = (
    *((16, 16), (480, 640), (512, 512), (720, 1280), (1080, 1920), (1920, 1080), (2160, 3840)),
    *zip(_ROWS, _COLUMNS, strict=True),  # long and thin, so that constants stay small
)


class SampledGraph(NamedTuple):
    video: Vector
    upright: Vector  # the video, or a copy of it
    result: Vector


class Sampler:
    def __init__(self, function: PictureFunction, hook: str) -> None:
        declared, count = function.shape or (None,) * 4, CHANNELS[hook]
        if len(declared) != 4 or declared[0] not in (None, 1):
            raise ArgumentError(f"the model takes shape {declared}, which is not one picture")
        is_first = has_channels_first(declared, function.prefers_channels_first)
        channel_axis, self._axes = (1, (2, 3)) if is_first else (3, (1, 2))
        if declared[channel_axis] not in (None, count):
            raise ArgumentError(
                f"the model takes shape {declared}, but the hook {hook} has {count} channels; "
                'the hook "MAIN" gives RGB, and "LUMA" gives brightness alone'
            )
        self._call, self._hook = function.call, hook
        self._one_pixel = [count if axis == channel_axis else 1 for axis in range(4)]
        self._fixed = [declared[axis] for axis in self._axes]
        self._samples: dict[tuple[Pair, Pair], Sample | None] = {}

    def graph(self) -> SampledGraph:
        """Its lengths are measures."""
        size, trace = self._first
        try:
            graph = self._translated(trace, size)
        except TooSmall:
            raise Refusal(f"it shrinks a picture of {size[1]} x {size[0]} to a line") from None
        periods = periods_of(graph.result)
        # It may pad its picture to a multiple of some power of two that its strides do not show.
        for hidden in (8, LONGEST_PATTERN):
            try:
                self._fit(graph, periods)
                return graph
            except Misfit:
                periods = math.lcm(periods[0], hidden), math.lcm(periods[1], hidden)
                if periods[0] > size[0] or periods[1] > size[1]:
                    raise
        self._fit(graph, periods)
        return graph

    @cached_property
    def _first(self) -> tuple[Pair, PictureTrace]:
        errors = []
        for size in dict.fromkeys(map(self._as_declared, _FIRST_SIZES)):
            try:
                return size, self._trace(size)
            except Refusal:
                raise
            except Exception as error:  # whatever the user's function raises for a size
                errors.append(error)
        raise errors[0]

    def _fit(self, graph: SampledGraph, periods: Pair) -> None:
        first, _ = self._first
        samples = [Sample(first, graph.result)]
        # How much a side with each remainder must be padded for the function to take it.
        pads: list[dict[int, int]] = [{first[0] % periods[0]: 0}, {first[1] % periods[1]: 0}]
        for direction, period in enumerate(periods):
            taken = first
            for side in range(first[direction] - 1, first[direction] - period, -1):
                size = (first[0], side) if direction else (side, first[1])
                if sample := self._sample(size, size):
                    taken = size
                elif not (sample := self._sample(size, taken)):
                    raise Refusal(f"it shrinks a picture of {size[1]} x {size[0]} to a line")
                samples.append(sample)
                pads[direction][side % period] = taken[direction] - side
        for size in dict.fromkeys(map(self._as_declared, _SIZES)):
            rows, columns = (n + pad[n % len(pad)] for n, pad in zip(size, pads, strict=True))
            is_large = all(n >= 2 * period for n, period in zip(size, periods, strict=True))
            if is_large and (
                sample := self._sample(size, size) or self._sample(size, (rows, columns))
            ):
                samples.append(sample)
        generalise(graph.result, samples, periods)

    def _sample(self, size: Pair, padded: Pair) -> Sample | None:
        """None if the function does not take the size `padded`, or if that is too small."""
        if padded == self._as_declared(padded) and (size, padded) not in self._samples:
            self._samples[size, padded] = None
            try:
                trace = self._first[1] if padded == self._first[0] else self._trace(padded)
            except Refusal:
                raise
            except Exception:  # as in `_first`
                return None
            with contextlib.suppress(TooSmall):
                self._samples[size, padded] = Sample(size, self._translated(trace, size).result)
        return self._samples.get((size, padded))

    def _as_declared(self, size: Pair) -> Pair:
        return self._fixed[0] or size[0], self._fixed[1] or size[1]

    def _trace(self, size: Pair) -> PictureTrace:
        sides = dict(zip(self._axes, size, strict=True))
        shape = tuple(sides.get(axis, count) for axis, count in enumerate(self._one_pixel))
        return PictureTrace(self._call, shape, FLOAT32, simplest=True)

    def _translated(self, trace: PictureTrace, size: Pair) -> SampledGraph:
        """If the trace is for a larger picture, the video is padded and the result cropped."""
        extent, count = (Length(size[0], 1), Length(size[1], 1)), CHANNELS[self._hook]
        upright = video = Vector(extent)
        if self._hook == "LUMA":
            # For a rotated video, vo=gpu turns this plane as it is read, and its places and sizes
            # disagree. A copy is upright, and gets a pass of its own once neighbours are read.
            upright = formula(extent, "opIdentity", lanes_of(video, 1))
        lanes = np.array(lanes_of(upright, count), object).reshape(self._one_pixel)
        cell = Cell(lanes, self._axes, extent)
        spare = [trace.picture.shape[axis] - n for axis, n in zip(self._axes, size, strict=True)]
        for direction, old in enumerate(extent):
            new = old + spare[direction]
            cell = cell.moved_along(direction, new, *padding(old, 0, new, "reflect"))
        if len(trace.results) > 1:
            raise Refusal(f"it has {len(trace.results)} results")
        cell = Translation(trace, cell).cell(trace.results[0])
        channels = list(cell.elements.flat)
        if cell.axes[0] > cell.axes[1] or len(channels) not in (1, count):
            raise ArgumentError(
                f"for a picture of shape {trace.picture.shape} the result has shape {cell.shape}, "
                f"which is no upright picture with the {count} channels of the hook {self._hook}"
            )
        rows, columns = (n - int(n.slope * pad) for n, pad in zip(cell.extent, spare, strict=True))
        if self._hook == "LUMA" and any(
            abs(n - n.slope * side) > math.ceil(n.slope)
            for n, side in zip((rows, columns), size, strict=True)
        ):
            raise Refusal("it crops or pads the brightness, which would no longer fit the colour")
        # gpu-next blends the video by the last pass's alpha.
        shown = [*(channels * 3)[:3], 1.0]
        return SampledGraph(video, upright, formula((rows, columns), "opIdentity", shown))
