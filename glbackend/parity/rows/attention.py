from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..table import case, normal, row


@row(
    "CausalMask",
    case(normal(2, 3, 7), first_query=2, hidden=0.5),
    case(normal(5, 4), first_query=0, hidden=-np.inf).values_only(),
    second_order=True,
)
def causal_mask(x: Array, first_query: int, hidden: float) -> Array:
    return np.where(np.tri(x.shape[-2], x.shape[-1], first_query, bool), x, hidden)
