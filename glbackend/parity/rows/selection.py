from __future__ import annotations

from typing import Any

import numpy as np

from ...common.dtypes import Array
from ..table import booleans, case, integers, row


@row("Where", case(booleans(3, 1, 5)), case(integers(0, 2, 7)), case(np.zeros(3, bool)), case(True))
def where(condition: Array) -> Array:
    found = [index for index in np.ndindex(condition.shape) if condition[index]]
    return np.array(found, int).reshape(len(found), condition.ndim)


@row(
    "Unique",
    case(integers(-4, 4, 21)),
    case(booleans(2, 9, 1), axis=-2),
    case(np.array([[0.5, -0.0], [1, 2], [0.5, 0], [2, 1]])),
    case(np.array([["b", "a", "b"], ["", "é", ""]]), axis=1),
)
def unique(x: Array, axis: int = 0) -> list[Array]:
    slices: list[Any] = np.moveaxis(x, axis, 0).tolist()
    firsts = sorted({slices.index(item) for item in slices})
    return [x.take(firsts, axis), np.array([firsts.index(slices.index(item)) for item in slices])]
