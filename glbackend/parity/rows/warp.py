from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import Shape
from ..table import case, integers, normal, row, uniform

_BOXES = np.array([[0, 0, 1, 1], [0.93, 0.71, 0.12, 0.2], [-0.31, 0.4, 0.8, 1.27], [0, 0, 1, 1]])
_MAPS = np.array([[1.9, 0.31, -9.27, -0.43, 2.1, -3.13, 0.02, 0.01], [1, 0, 0.5, 0, 1, -2, 0, 0]])
# These put no pixel on a kink, so that differences can find their slopes.
_SKEWED = np.array(
    [[1.13, 0.31, -0.87, -0.43, 0.9, 0.63, 0.02, 0.01], [2.1, 0.2, -1.41, 0.3, 1.7, -0.77, 0, 0]]
)


def _sample(image: Array, y: float, x: float, method: str, outside: Any) -> Any:
    padded = np.empty((image.shape[0] + 2, image.shape[1] + 2, image.shape[2]), image.dtype)
    padded[:], padded[1:-1, 1:-1] = outside, image
    y, x = np.clip([y + 1, x + 1], 0, np.array(padded.shape[:2]) - 1)
    if method == "nearest":
        return padded[math.floor(y + 0.5), math.floor(x + 0.5)]
    rows, columns = (
        np.maximum(0, 1 - abs(np.arange(size) - at))
        for size, at in zip(padded.shape[:2], (y, x), strict=True)
    )
    return np.einsum("y,x,yxc->c", rows, columns, padded)


@row(
    "CropAndResize",
    case(
        normal(2, 5, 7, 3), _BOXES, np.array([1, 0, 1, 2]), crop_size=(3, 8), extrapolation_value=9
    ).values_only(),
    case(
        normal(2, 4, 3, 4), _BOXES, np.array([0, 1, 1, -1]), crop_size=(1, 5), method="nearest"
    ).values_only(),
    *(
        case(normal(2, 5, 4, 3), uniform(-0.2, 1.2, 4, 4), np.array([1, 0, 1, 2]), **attrs)
        for attrs in ({"crop_size": (1, 4)}, {"crop_size": (3, 2), "method": "nearest"})
    ),
    second_order=True,
)
def crop_and_resize(
    image: Array,
    boxes: Array,
    box_ind: Array,
    crop_size: Shape,
    method: str = "bilinear",
    extrapolation_value: float = 0,
) -> Array:
    result = np.zeros((len(boxes), *crop_size, image.shape[3]))
    for box, *pixel in np.ndindex(result.shape[:3]):
        shares = [at / (n - 1) if n > 1 else 0.5 for at, n in zip(pixel, crop_size, strict=True)]
        place = boxes[box, :2] + (boxes[box, 2:] - boxes[box, :2]) * shares
        y, x = place * (np.array(image.shape[1:3]) - 1)
        if 0 <= box_ind[box] < len(image):
            inside = place.min() >= 0 and place.max() <= 1
            value = _sample(image[box_ind[box]], y, x, method, 0)
            result[box, *pixel] = value if inside else extrapolation_value
    return result


@row(
    "RotateWithOffset",
    case(normal(2, 5, 7, 3), radians=0.7, fill_value=(1, 2, 3), center=(0.25, 0.625)),
    case(normal(1, 4, 5, 4), radians=0.7, fill_value=(1, 2, 3), center=(0.5, 0.5)).values_only(),
    case(integers(0, 2**30, 1, 6, 3, 4), radians=-2.1, fill_value=5, center=(0.5, 0.5)),
    second_order=True,
)
def rotate(image: Array, radians: float, fill_value: Any, center: tuple[float, float]) -> Array:
    pivot = complex(center[0] * image.shape[2], center[1] * image.shape[1])
    if image.shape[3] == 4 and np.shape(fill_value) == (3,):
        fill_value = (*fill_value, 255)
    result = np.zeros_like(image)
    for item, y, x in np.ndindex(image.shape[:3]):
        source = pivot + (complex(x, y) - pivot) * np.exp(1j * radians)
        result[item, y, x] = _sample(image[item], source.imag, source.real, "nearest", fill_value)
    return result


def _brought_inside(at: float, size: int, fill_mode: str) -> float:
    while fill_mode == "reflect" and not -0.5 <= at <= size - 0.5:
        at = -1 - at if at < 0 else 2 * size - 1 - at
    if fill_mode == "wrap" and not 0 <= at <= size - 1:
        at -= size * (math.trunc(at / (size - 1)) - (at < 0))
    return at if fill_mode == "constant" else min(max(at, 0), size - 1)


@row(
    "Transform",
    case(normal(2, 5, 7, 3), _MAPS, fill_value=2).values_only(),
    case(normal(2, 5, 7, 4), _MAPS[:1], interpolation="bilinear", fill_value=2).values_only(),
    *(
        case(
            uniform(0, 1, 2, 4, 3, 1),
            _MAPS,
            interpolation="bilinear",
            fill_mode=mode,
            output_shape=(7, 11),
        ).values_only()
        for mode in ("reflect", "wrap", "nearest")
    ),
    case(normal(2, 3, 3, 3), _SKEWED, fill_value=2),
    *(
        case(normal(2, 3, 3, 1), maps, interpolation="bilinear", fill_mode=mode, fill_value=2)
        for maps, mode in ((_SKEWED[:1], "constant"), (_SKEWED, "reflect"), (_SKEWED, "wrap"))
    ),
    second_order=True,
)
def transform(
    image: Array,
    transforms: Array,
    interpolation: str = "nearest",
    fill_mode: str = "constant",
    fill_value: float = 0,
    output_shape: Shape | None = None,
) -> Array:
    batch, height, width, channels = image.shape
    result = np.zeros((batch, *(output_shape or (height, width)), channels))
    for item, y, x in np.ndindex(result.shape[:3]):
        u, v, w = np.append(transforms[item % len(transforms)], 1).reshape(3, 3) @ (x, y, 1)
        place = _brought_inside(v / w, height, fill_mode), _brought_inside(u / w, width, fill_mode)
        result[item, y, x] = _sample(image[item], *place, interpolation, fill_value)
    return result
