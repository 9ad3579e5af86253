from __future__ import annotations

import numpy as np

from ..table import case, complexes, integers, normal, row

row(
    "Concat",
    case([normal(3, 2, 5), normal(3, 0, 5), normal(3, 3, 5), normal(3, 1, 5)], axis=1),
    case([normal(3, 8), normal(3, 4)], axis=-1),
    case([normal(8), normal(7)], axis=0),
    case([normal(3, 1 + index % 3) for index in range(17)], axis=1),
    case([integers(0, 2**31, 3, 2), integers(0, 2**31, 2, 2)], axis=0),
    case([complexes(3, 1), complexes(3, 2)], axis=1),
    second_order=True,
)(np.concatenate)
row(
    "Pack",
    case([normal(3, 5)] * 3, axis=-1),
    case([normal(3, 4)] * 7, axis=1),
    case([normal(), normal()], axis=0),
    second_order=True,
)(np.stack)
