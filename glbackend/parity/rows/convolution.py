from __future__ import annotations

from typing import Any

import numpy as np

from ...dtypes import Array
from ..table import case, normal, row, uniform
from ..windows import taps_of


@row(
    "Conv2D",
    case(normal(2, 7, 9, 3), normal(3, 3, 3, 5), strides=1, pad="same"),
    case(normal(1, 8, 7, 8), normal(2, 3, 8, 4), strides=[2, 3], pad="valid"),
    case(normal(1, 9, 9, 2), normal(3, 2, 2, 3), strides=1, pad=2, dilations=[2, 3]),
    case(normal(2, 3, 5, 6), normal(2, 2, 3, 2), strides=2, pad="same", data_format="NCHW"),
    case(normal(2, 5, 3, 4), normal(1, 1, 4, 12), strides=1, pad="same"),
    case(normal(1, 37, 39, 24), normal(3, 3, 24, 30), strides=1, pad="same").values_only(),
    case(
        uniform(0, 1, 1, 4, 3, 30_001), uniform(0, 1, 3, 3, 30_001, 2), strides=1, pad=0
    ).values_only(),
)
def convolve(
    x: Array, filter: Array, strides: Any, pad: Any, dilations: Any = 1, data_format: str = "NHWC"
) -> Array:
    if data_format == "NCHW":
        return np.moveaxis(convolve(np.moveaxis(x, 1, -1), filter, strides, pad, dilations), -1, 1)
    taps = taps_of(x, filter.shape[:-2], strides, pad, dilations)
    return np.asarray(sum(seen @ filter[tap] for tap, seen in taps))
