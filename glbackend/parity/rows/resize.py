from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import Shape
from ..table import case, integers, normal, row, uniform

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


@cache
def _nearest(old: int, new: int, **flags: bool) -> Array:
    rounding = Fraction(any(flags.values()), 2)
    return np.array([math.floor(p + rounding) for p in source_positions(old, new, **flags)])


@cache
def _taps(old: int, new: int, **flags: bool) -> list[tuple[Array, Array]]:
    """The old pixel on each side of every resized one, with its weight."""
    positions = np.clip(np.array(source_positions(old, new, **flags), float), 0, old - 1)
    lower = positions.astype(int)
    return [(lower, 1 - (positions - lower)), (np.minimum(lower + 1, old - 1), positions - lower)]


def _corners(old: Shape, new: Shape, **flags: bool) -> Iterator[tuple[Any, Array]]:
    """For each of a resized pixel's four neighbours: an index into the images, and weights."""
    for rows, row_weights in _taps(old[0], new[0], **flags):
        for columns, column_weights in _taps(old[1], new[1], **flags):
            index = (slice(None), *np.ix_(rows, columns))
            yield index, np.outer(row_weights, column_weights)[..., None]


_FORWARD_CASES = [
    *(case(normal(*shape), size=size, **mode) for shape, size in _SIZES for mode in _MODES),
    case(normal(1, 1, 50_021, 1), size=(1, 50_023), half_pixel_centers=True).values_only(),
    case(integers(0, 256, 1, 2, 3, 1), size=(3, 2)),
]
_GRADIENT_CASES = [
    *(
        case(normal(shape[0], *size, shape[3]), normal(*shape), size=size, **mode)
        for shape, size in _SIZES
        for mode in _MODES
    ),
    case(uniform(0, 1, 1, 2, 70_001, 1), normal(1, 1, 2, 1), size=(2, 70_001)).values_only(),
]


@row("ResizeNearestNeighbor", *_FORWARD_CASES, second_order=True)
def resize_nearest(images: Array, size: tuple[int, int], **flags: bool) -> Array:
    rows, columns = (_nearest(images.shape[i + 1], size[i], **flags) for i in (0, 1))
    return images[:, rows][:, :, columns]


@row("ResizeNearestNeighborGrad", *_GRADIENT_CASES, second_order=True)
def resize_nearest_grad(dy: Array, images: Array, size: tuple[int, int], **flags: bool) -> Array:
    rows, columns = (_nearest(images.shape[i + 1], size[i], **flags) for i in (0, 1))
    result = np.zeros(images.shape)
    np.add.at(result, np.ix_(np.arange(len(dy)), rows, columns), dy)
    return result


@row("ResizeBilinear", *_FORWARD_CASES, second_order=True)
def resize_bilinear(images: Array, size: tuple[int, int], **flags: bool) -> Array:
    corners = _corners(images.shape[1:3], size, **flags)
    return np.asarray(sum(images[index] * weights for index, weights in corners))


@row("ResizeBilinearGrad", *_GRADIENT_CASES, second_order=True)
def resize_bilinear_grad(dy: Array, images: Array, size: tuple[int, int], **flags: bool) -> Array:
    result = np.zeros(images.shape)
    for index, weights in _corners(images.shape[1:3], size, **flags):
        np.add.at(result, index, dy * weights)
    return result
