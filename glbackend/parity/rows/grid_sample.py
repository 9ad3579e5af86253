from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..table import case, normal, row, uniform
from .resampling import keys_cubic

_FAR = np.array([[[[np.nan, 0], [np.inf, 0], [-3e38, 0.1], [1, -1]]]])


def _padded(at: float, size: int, padding_mode: str, margin: float) -> float:
    low, high = -margin, size - 1 + margin
    while padding_mode == "reflection" and low < high and not low <= at <= high:
        at = 2 * (low if at < low else high) - at
    return at if padding_mode == "zeros" else min(max(at, 0), size - 1)


def _weights(coordinate: float, size: int, mode: str, padding_mode: str, margin: float) -> Array:
    """The weight of every pixel along an axis."""
    at = (coordinate + 1) / 2 * (size - 1 + 2 * margin) - margin
    pixels = np.arange(size)
    if mode == "bicubic":
        taps = np.floor(at) + np.arange(-1, 3)
        read = np.array([_padded(tap, size, padding_mode, margin) for tap in taps])
        return np.array(keys_cubic(taps - at, -0.75) @ (read[:, None] == pixels))
    at = _padded(at, size, padding_mode, margin)
    return np.array(np.maximum(0, 1 - abs(pixels - (np.round(at) if mode == "nearest" else at))))


@row(
    "GridSample",
    case(normal(2, 4, 5, 3), uniform(-1.3, 1.3, 2, 3, 2, 2)),
    case(normal(1, 4, 3, 4), uniform(-4, 4, 1, 2, 3, 2), mode="bicubic", padding_mode="reflection"),
    case(
        normal(2, 3, 2, 4, 1),
        uniform(-1.5, 1.5, 2, 1, 2, 3, 3),
        mode="nearest",
        padding_mode="border",
        align_corners=True,
    ),
    case(normal(1, 4, 5, 3), _FAR).values_only(),
    second_order=True,
)
def grid_sample(
    images: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Array:
    result = np.zeros((*grid.shape[:-1], images.shape[-1]))
    for point in np.ndindex(grid.shape[:-1]):
        value = images[point[0]]
        for coordinate in grid[point][::-1]:
            weights = _weights(
                coordinate, len(value), mode, padding_mode, 0 if align_corners else 0.5
            )
            value = np.tensordot(weights, value, 1)
        result[point] = value
    return result
