from __future__ import annotations

from typing import Any

import numpy as np

from ...common.dtypes import Array
from ..table import case, normal, row, uniform

_EXTREMES = np.array(
    [
        [-0.03, -1e9, -1e9, -1e9, -1e9],
        [1000, 1001, 999, 940, -np.inf],
        [3e38, -3e38, 3e38, 0, 1],
        [1, 2, 3, np.nan, 5],
        [1, np.inf, 3, 4, 5],
        [-np.inf] * 5,
    ]
)


@row(
    "Softmax",
    case(normal(3, 131), dim=-1),
    case(normal(2, 3, 8), dim=2),
    case(normal(3, 5, 7), dim=1),
    case(_EXTREMES, dim=1).values_only(floor=0),
    case(_EXTREMES.T, dim=0).values_only(floor=0),
    case(uniform(-9, 9, 300_001), dim=0).values_only(floor=0),
    second_order=True,
)
def softmax(logits: Array, dim: int) -> Any:
    powers = np.exp(logits - logits.max(dim, keepdims=True))
    return powers / powers.sum(dim, keepdims=True)


@row(
    "FusedBatchNorm",
    case(normal(2, 3, 5), normal(5), uniform(0.5, 2, 5), normal(5), normal(5)),
    case(normal(2, 3, 4), normal(2, 1, 1), uniform(0.5, 2, 3, 4), variance_epsilon=0.1),
    second_order=True,
)
def fused_batch_norm(
    x: Array,
    mean: Array,
    variance: Array,
    offset: Array | float = 0.0,
    scale: Array | float = 1.0,
    variance_epsilon: float = 0.001,
) -> Any:
    return (x - mean) / np.sqrt(variance + variance_epsilon) * scale + offset
