from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..table import case, distinct, integers, normal, row

_SPECIAL = np.array([0.0, np.nan, -np.inf, 2, -0.0, np.inf, -np.nan, 2, -3, 0])


@row(
    "TopK",
    case(distinct(3, 2, 37), k=5),
    case(distinct(3, 21), k=21, largest=False),
    case(integers(2**30, 2**30 + 9, 3, 101), k=19),
    case(_SPECIAL, k=9).values_only(),
    case(normal(70_001), k=70_001).values_only(),
    second_order=True,
)
def top_k(x: Array, k: int, largest: bool = True) -> list[Array]:
    ranks = np.searchsorted(np.unique(x), x)  # unlike x, these can be negated when NaN occurs
    indices = np.argsort(-ranks if largest else ranks, kind="stable")[..., :k]
    return [np.take_along_axis(x, indices, -1), indices]


@row(
    "SearchSorted",
    case(np.sort(_SPECIAL), _SPECIAL, side="left"),
    case(
        np.arange(33).reshape(3, 11) // 2 + 2**30, integers(2**30, 2**30 + 18, 3, 7), side="right"
    ),
    case(np.linspace(-3, 3, 70_001), normal(101), side="right"),
)
def search_sorted(sorted_sequence: Array, values: Array, side: str) -> Array:
    searched = np.vectorize(np.searchsorted, excluded={"side"}, signature="(n),(m)->(m)")
    return np.asarray(searched(sorted_sequence, values, side=side))
