"""Runs a network on a picture of any size: padded, in tiles or, as a last resort, resized."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from ...common.dtypes import FLOAT32
from ...common.errors import ArgumentError
from ...common.shapes import round_up
from ..colours import Pixels, resized
from .network import SIZE_ERRORS, Network, Sides
from .tiles import Growth, NotLocalError, Runner, Tiler

_MULTIPLES = (1, 2, 3, 4, 8, 16, 32, 64, 128)  # to which a picture is padded, tried in turn
_MOST_SHARED = Fraction(7, 8)  # of a tile's side; with more, tiles would be too many
_REMEMBERED_SIZES = 16


class AnySize:
    """Like the network, but the result is always the picture's size times the network's scale."""

    def __init__(self, network: Network, *, tile: int, overlap: int | None, progress: bool) -> None:
        self._network = network
        declared = (1, *network.fixed, network.input.channels)
        self._tiler = Tiler(
            network, declared, FLOAT32, tile=tile, overlap=overlap, progress=progress
        )
        self._padded_runner = lru_cache(_REMEMBERED_SIZES)(self._find_padded_runner)

    def __call__(self, pixels: Pixels) -> Pixels:
        sides = pixels.shape[1:3]
        if sides == self._network.fixed:
            return self._tiler.whole(pixels)
        if isinstance(growths := self._growths, str):
            warnings.warn(self.why_resized(sides), stacklevel=2)
            return self._run_resized(pixels)
        padded, run = self._padded_runner(sides)
        kept = [slice(None)]
        for axis, (side, length, growth) in enumerate(zip(sides, padded, growths, strict=True), 1):
            before = _margin(growth)
            if length > side:
                places = np.pad(np.arange(side), (before, length - side - before), "reflect")
                pixels = pixels.take(places, axis)
            start = math.floor(before * growth.scale + growth.extra / 2)
            kept.append(slice(start, start + math.ceil(side * growth.scale)))
        return run(pixels)[tuple(kept)]

    def why_resized(self, sides: Sides) -> str:
        """Empty if the network can take a picture of this size as it is."""
        if sides == self._network.fixed or not isinstance(self._growths, str):
            return ""
        return self._growths

    @cached_property
    def _growths(self) -> list[Growth] | str:
        """How the result's rows and columns follow the picture's, or why they cannot."""
        return self._fixed_growths() if any(self._network.fixed) else self._free_growths()

    def _free_growths(self) -> list[Growth] | str:
        network, growths = self._network, []
        larger = network.result_sides(network.sides_near(3 * network.unit))
        for side, small, large in zip(network.trial, network.trial_result, larger, strict=True):
            scale = Fraction(large - small, network.unit)
            growths.append(Growth(scale, small - scale * side))
        if all(growth.scale > 0 for growth in growths):
            return growths
        return f"the model gives {_text(larger)} pixels for any picture"

    def _fixed_growths(self) -> list[Growth] | str:
        network, tiler = self._network, self._tiler
        takes = f"the model takes only {_text(network.fixed)} pixels"
        try:
            growths = [cut.growth for cut in tiler.cuts(network.shape_for(network.trial))]
        except NotLocalError as error:
            cause = str(error)
        else:
            fixed = [(n, g) for n, g in zip(network.fixed, growths, strict=True) if n]
            if tiler.overlap is not None or all(g.shared <= _MOST_SHARED * n for n, g in fixed):
                return growths
            cause = "each result depends on nearly all of a tile"
            if any(growth.scale > 1 for growth in growths):  # to shrink the picture would defeat it
                tiler.overlap = min(side for side, _ in fixed) // 4
                warnings.warn(f"{takes}, and {cause}, so faint seams may show", stacklevel=2)
                return growths
        return (
            f"the picture is resized, since {takes} and cannot be tiled ({cause}). "
            "Give an overlap to tile it all the same"
        )

    def _find_padded_runner(self, sides: Sides) -> tuple[Sides, Runner]:
        errors = []
        for padded in dict.fromkeys(self._paddings(sides)):
            try:
                return padded, self._runner(padded)
            except SIZE_ERRORS as error:
                errors.append(error)
        raise ArgumentError(
            f"the model cannot take {_text(sides)} pixels, even padded: {errors[0]}"
        )

    def _paddings(self, sides: Sides) -> Iterator[Sides]:
        assert isinstance(self._growths, list)
        directions = list(zip(sides, self._network.fixed, self._growths, strict=True))
        for multiple in (*_MULTIPLES, self._network.unit, 2 * self._network.unit):
            # Past the first tile of a fixed size, it is the rest that must be a multiple.
            height, width = (
                (fixed or 0) + round_up(max(side + 2 * _margin(growth) - (fixed or 0), 0), multiple)
                for side, fixed, growth in directions
            )
            yield height, width

    def _runner(self, sides: Sides) -> Runner:
        """Raises if the network fails at this size, or drops some rows or columns of it."""
        network, shape = self._network, self._network.shape_for(sides)
        if any(network.fixed):
            return self._tiler.in_tiles(shape)
        # A large picture may not fit in a tensor, but one that is whole steps smaller acts alike.
        step = 3 * network.unit
        height, width = (min(side, step + side % step) for side in sides)
        assert isinstance(self._growths, list)
        found, (rows, columns) = network.result_sides((height, width)), self._growths
        if found[0] != rows.of(height) or found[1] != columns.of(width):
            raise ArgumentError(f"it gives {_text(found)} pixels for {height} x {width}")
        return self._tiler.in_tiles_if_large(shape, math.prod(sides))

    def _run_resized(self, pixels: Pixels) -> Pixels:
        network, sides = self._network, pixels.shape[1:3]
        taken = [fixed or side for fixed, side in zip(network.fixed, sides, strict=True)]
        result = self._tiler.whole(resized(pixels, taken).clip(0, 1))
        made = result.shape[1:3] if any(network.fixed) else taken
        size = [max(round(n * m / t), 1) for n, m, t in zip(sides, made, taken, strict=True)]
        if network.dtype is FLOAT32 or network.channels > 1:
            return resized(result.astype(np.float32), size)
        for axis, side in enumerate(size, 1):  # classes do not blend
            result = result.take((2 * np.arange(side) + 1) * result.shape[axis] // (2 * side), axis)
        return result


def _margin(growth: Growth) -> int:
    """The pixels that a network with no padding of its own loses at each end."""
    return max(math.ceil(-growth.extra / (2 * growth.scale)), 0)


def _text(sides: tuple[int | None, ...]) -> str:
    return " x ".join(str(side or "any") for side in sides)
