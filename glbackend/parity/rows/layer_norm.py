from __future__ import annotations

from typing import Any

import numpy as np

from ...common.dtypes import Array
from ..table import case, normal, row, uniform

_EXTREMES = np.array([[7.1] * 5, [1, 2, np.nan, 4, 5], [1, np.inf, 3, 4, 5], [1e4, 0, 1, 2, 3]])


@row(
    "LayerNorm",
    case(normal(2, 3, 7), normal(7), normal(7)),
    case(normal(3, 8), normal(8), normal(8), epsilon=0.1),
    case(normal(3, 8), normal(8), centered=False),
    case(normal(5, 1)).values_only(floor=1),
    case(_EXTREMES).values_only(),
    case(uniform(1e5, 1e5 + 1, 3, 771)).values_only(),
    case(uniform(1000, 1001, 2, 300_001)).values_only(),
    second_order=True,
)
def layer_norm(
    x: Array,
    scale: Array | float = 1.0,
    offset: Array | float = 0.0,
    epsilon: float = 1e-5,
    centered: bool = True,
) -> Any:
    x = x - x.mean(-1, keepdims=True) if centered else x
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * scale + offset
