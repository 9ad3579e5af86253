"""The references build each axis's whole matrix, a row at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import Shape
from ..table import case, normal, row, uniform


def keys_cubic(gap: Array, a: float) -> Array:
    near, far = (
        np.polyval(p, abs(gap)) for p in ([a + 2, -a - 3, 0, 1], [a, -5 * a, 8 * a, -4 * a])
    )
    return np.select([abs(gap) < 1, abs(gap) < 2], [near, far])


def _cubic_row(
    index: int,
    old: int,
    new: int,
    align_corners: bool = False,
    half_pixel_centers: bool = True,
    convention: str = "pytorch",
) -> Array:
    center = (index + 0.5) * old / new - 0.5 if half_pixel_centers else index * old / new
    center = np.linspace(0, old - 1, new)[index] if align_corners else center
    if convention == "pytorch" or (convention == "tensorflow" and not half_pixel_centers):
        positions = np.arange(-3, old + 3)
        return np.bincount(positions.clip(0, old - 1), keys_cubic(positions - center, -0.75))
    stretch = max(old / new, 1) if convention == "pillow" else 1
    return keys_cubic((np.arange(old) - center) / stretch, -0.5)


def _area_row(index: int, old: int, new: int, convention: str = "pytorch") -> Array:
    start, stop = index * old / new, (index + 1) * old / new
    if convention == "pytorch":
        start, stop = math.floor(start), math.ceil(stop)
    return np.diff(np.arange(old + 1.0).clip(start, stop))


def _rows(name: str, make_row: Callable[..., Array], *calls: dict[str, Any]) -> None:
    def matrices(old: Shape, new: Shape, attrs: dict[str, Any]) -> list[Array]:
        found = [
            np.array([make_row(index, before, after, **attrs) for index in range(after)])
            for before, after in zip(old[1:3], new, strict=True)
        ]
        return [matrix / matrix.sum(1, keepdims=True) for matrix in found]

    def forward(images: Array, size: Shape, **attrs: Any) -> Any:
        return np.einsum("yh,xw,nhwc->nyxc", *matrices(images.shape, size, attrs), images)

    def backward(dy: Array, images: Array, **attrs: Any) -> Any:
        return np.einsum("yh,xw,nyxc->nhwc", *matrices(images.shape, dy.shape[1:3], attrs), dy)

    shapes = [((2, 5, 11, channels), (2, 8, 3, channels)) for channels in (3, 4, 1, 3)]
    pairs = list(zip(shapes, calls, strict=False))
    row(
        name,
        *(case(normal(*old), size=new[1:3], **attrs) for (old, new), attrs in pairs),
        case(uniform(0, 1, 1, 1, 70_001, 1), size=(1, 1), **calls[-1]).values_only(),
        second_order=True,
    )(forward)
    cases = [case(normal(*new), normal(*old), **attrs) for (old, new), attrs in pairs]
    row(f"{name}Grad", *cases, second_order=True)(backward)


_rows(
    "ResizeBicubic",
    _cubic_row,
    {"half_pixel_centers": False, "convention": "tensorflow"},
    {"align_corners": True, "half_pixel_centers": False},
    {"convention": "tensorflow"},
    {"convention": "pillow"},
)
_rows("ResizeArea", _area_row, {}, {"convention": "tensorflow"})
