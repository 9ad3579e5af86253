from __future__ import annotations

import numpy as np

from ..table import case, integers, normal, row, uniform

row(
    "Einsum",
    case([normal(2, 3, 5), normal(2, 7, 5)], equation="bij,bkj->kbi"),
    case([normal(3, 5), normal(5, 2), normal(2, 3, 2)], equation="ij,jk,kil"),
    case([normal(3, 2, 3, 5), normal(3)], equation="ijik,i->ji"),
    case([normal(2, 1, 3, 5), normal(3, 5, 1)], equation="...ij,...jk->...ik"),
    case([integers(0, 2**15, 3, 2), integers(0, 2**15, 2)], equation="ij,j->i"),
    case([uniform(0, 1, 70_001), uniform(0, 1, 70_001)], equation="i,i->").values_only(),
    case([uniform(0, 1, 2, 70_001), uniform(0, 1, 70_001)], equation="ij,j->i").values_only(),
    second_order=True,
)(lambda tensors, equation: np.einsum(equation, *tensors))
