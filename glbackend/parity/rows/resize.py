from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from ...dtypes import Array
from ..table import case, normal, row, uniform

_MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
# (batch, height, width, channels), and the new size
_SIZES = [((2, 3, 5, 3), (7, 4)), ((1, 6, 1, 4), (1, 3)), ((1, 7, 4, 8), (3, 9))]


def source_positions(
    old: int, new: int, align_corners: bool = False, half_pixel_centers: bool = False
) -> list[Fraction]:
    """Where each resized pixel's centre lies, with the old pixels' centres at whole numbers."""
    if align_corners and new > 1:
        return [Fraction(i * (old - 1), new - 1) for i in range(new)]
    shift = Fraction(half_pixel_centers, 2)
    return [(i + shift) * old / new - shift for i in range(new)]


def _nearest(old: int, new: int, **flags: bool) -> Array:
    rounding = Fraction(any(flags.values()), 2)
    return np.array([math.floor(p + rounding) for p in source_positions(old, new, **flags)])


@row(
    "ResizeNearestNeighbor",
    *(case(normal(*shape), size=size, **mode) for shape, size in _SIZES for mode in _MODES),
    case(normal(1, 1, 50_021, 1), size=(1, 50_023), half_pixel_centers=True).values_only(),
)
def resize_nearest(images: Array, size: tuple[int, int], **flags: bool) -> Array:
    rows, columns = (_nearest(images.shape[i + 1], size[i], **flags) for i in (0, 1))
    return images[:, rows][:, :, columns]


@row(
    "ResizeNearestNeighborGrad",
    *(
        case(normal(shape[0], *size, shape[3]), normal(*shape), size=size, **mode)
        for shape, size in _SIZES
        for mode in _MODES
    ),
    case(uniform(0, 1, 1, 300, 601, 1), normal(1, 1, 2, 1), size=(300, 601)),
)
def resize_nearest_grad(dy: Array, images: Array, size: tuple[int, int], **flags: bool) -> Array:
    rows, columns = (_nearest(images.shape[i + 1], size[i], **flags) for i in (0, 1))
    result = np.zeros(images.shape)
    np.add.at(result, np.ix_(np.arange(len(dy)), rows, columns), dy)
    return result
