"""Turns a picture into a model's input, and a model's result into a picture's values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...common.dtypes import FLOAT32, Array, DType
from ...common.errors import ArgumentError
from ...common.levels import Levels, PixelRange
from ...common.picture_axes import CHANNEL_COUNTS, input_layout
from ...models import InputSpec
from ..colours import Pixels

_OVERSHOOTING = 0.05  # the share of a picture's values that may lie far outside its range


class NoPictureError(ArgumentError):
    """The model does not take a picture, or does not give one."""


class PictureInput(NamedTuple):
    """A model's input that takes a picture."""

    layout: str
    height: int | None  # None if it is free
    width: int | None
    channels: int
    dtype: DType
    levels: Levels

    @classmethod
    def of(cls, spec: InputSpec, levels: Levels, prefer_first: bool) -> PictureInput:
        shape = (None,) * 4 if spec.shape is None else spec.shape
        layout = input_layout(shape, prefer_first)
        sizes = dict(zip(layout or "", shape, strict=False))
        channels = sizes.get("c", 1) or 3
        if not layout or channels not in CHANNEL_COUNTS or sizes.get("n") not in (None, 1):
            raise NoPictureError(f"the model takes {spec}, which is not one picture")
        levels.statistics(channels)  # so that a wrong count is refused before any work
        return cls(layout, sizes["h"], sizes["w"], channels, spec.dtype, levels)

    def filled_from(self, pixels: Pixels) -> Pixels:
        """`pixels` is [1, height, width, channels] in 0..1."""
        low, high = self.levels.range_for(self.dtype)
        mean, std = self.levels.statistics(self.channels)
        if (low, high) != (0, 1):
            pixels = pixels * (high - low) + low
        if mean.any() or (std != 1).any():
            pixels = (pixels - mean) / std
        if self.dtype is not FLOAT32:
            pixels = pixels.round().astype(self.dtype.numpy)
        return rearranged(pixels, "nhwc", self.layout)


def rearranged(pixels: Pixels, old: str, new: str) -> Pixels:
    """From one layout to another. An axis that only one of them has is of length 1."""
    sizes = dict(zip(old, pixels.shape, strict=True))
    order = [old.index(axis) for axis in new if axis in old]
    if order != sorted(order):
        pixels = pixels.transpose(*order, *(n for n in range(len(old)) if n not in order))
    return pixels.reshape([sizes.get(axis, 1) for axis in new])


def usual_range(dtype: np.dtype[np.generic], channels: int, levels: Levels) -> PixelRange:
    """Whole numbers in colour are 8-bit pixels. In one channel they are more often classes."""
    if dtype.kind == "b":
        return 0, 1
    return levels.range or (0, 255 if dtype.kind == "i" and channels > 2 else 1)


def lies_outside(values: Pixels, usual: PixelRange) -> bool:
    """Whether values are on another scale, as those of a depth map are."""
    margin = abs(usual[1] - usual[0])
    is_far = (values < min(usual) - margin) | (values > max(usual) + margin)
    return float(is_far.mean()) > (_OVERSHOOTING if values.dtype == np.float32 else 0)


def stretched_range(values: Array, usual: PixelRange) -> PixelRange:
    if not lies_outside(values, usual) or not (finite := values[np.isfinite(values)]).size:
        return usual
    least, most = float(finite.min()), float(finite.max())
    return min(least, 0), most if most > min(least, 0) else least + 1


def in_unit_range(values: Pixels, pixel_range: PixelRange) -> Pixels:
    """An array of float32 is changed in place, since an enlarged picture can be huge."""
    low, high = pixel_range
    if values.dtype != np.float32:
        values = values.astype(np.float32)
    if (low, high) != (0, 1):
        values -= low
        values /= high - low
    return values
