from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..table import case, integers, row

_RGBA_FROM = {1: [0, 0, 0, 1], 2: [0, 0, 0, 1], 3: [0, 1, 2, 3], 4: [0, 1, 2, 3]}


@row(
    "FromPixels",
    case(integers(0, 256, 3, 5), num_channels=3),
    *(
        case(integers(0, 256, 3, 5, given), num_channels=wanted)
        for given in _RGBA_FROM
        for wanted in _RGBA_FROM
    ),
)
def from_pixels(pixels: Array, num_channels: int) -> Array:
    pixels = np.atleast_3d(pixels)
    with_opaque = np.dstack([pixels, np.full(pixels.shape[:2], 255)])
    return with_opaque[..., _RGBA_FROM[pixels.shape[2]][:num_channels]]
