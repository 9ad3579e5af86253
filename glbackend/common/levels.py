"""How a picture's values, from 0 for black to 1 for white, become a model's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .dtypes import BOOL, INT32, Array, DType
from .errors import ArgumentError
from .shapes import as_float

PixelRange = tuple[float, float]  # the values of black and white


class Levels(NamedTuple):
    """A picture is put in `range`. Then `mean` is subtracted, and it is divided by `std`."""

    range: PixelRange | None = None
    mean: tuple[float, ...] = (0.0,)  # one value, or one for each channel
    std: tuple[float, ...] = (1.0,)

    def range_for(self, dtype: DType) -> PixelRange:
        return (0, 1) if dtype is BOOL else self.range or (0, 255 if dtype is INT32 else 1)

    def statistics(self, channels: int) -> tuple[Array, Array]:
        """The mean and the deviation of each channel."""
        for name, values in (("mean", self.mean), ("std", self.std)):
            if len(values) not in (1, channels):
                raise ArgumentError(f"{name} has {len(values)} values, for {channels} channels")
        mean, std = (np.full(channels, values, np.float32) for values in (self.mean, self.std))
        return mean, std


def as_levels(pixel_range: Sequence[float] | None, mean: Any = 0.0, std: Any = 1.0) -> Levels:
    levels = Levels(as_pixel_range(pixel_range), _numbers(mean, "mean"), _numbers(std, "std"))
    if 0 in levels.std:
        raise ArgumentError("std must not be 0")
    return levels


def as_pixel_range(given: Sequence[float] | None, name: str = "pixel_range") -> PixelRange | None:
    if given is None:
        return None
    ends = [as_float(end, name) for end in given] if np.iterable(given) else []
    if len(ends) != 2 or not 0 < abs(ends[1] - ends[0]) < math.inf:
        raise ArgumentError(f"{name} needs two different, finite values, got {given!r}")
    return ends[0], ends[1]


def _numbers(given: Any, name: str) -> tuple[float, ...]:
    values = tuple(as_float(value, name) for value in (given if np.iterable(given) else [given]))
    if not all(map(math.isfinite, values)):
        raise ArgumentError(f"{name} must be finite, got {given!r}")
    return values
