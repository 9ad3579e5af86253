from __future__ import annotations

import numpy as np

from ..table import case, row

row(
    "Fill",
    case(shape=[3, 5], value=0.1, dtype="float32"),
    case(shape=[7], value=16777217, dtype="int32"),
    case(shape=[3], value=1 + 2j, dtype="complex64"),
)(lambda shape, value, dtype: np.full(shape, value, dtype))
