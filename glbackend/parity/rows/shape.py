from __future__ import annotations

import numpy as np

from ..table import case, integers, normal, row

row("Identity", case(normal(3, 5)), second_order=True)(lambda x: x)
row("Reshape", case(normal(3, 5, 2), shape=[2, -1]), second_order=True)(
    lambda x, shape: x.reshape(shape)
)
row(
    "BroadcastTo",
    case(normal(3, 1), shape=[2, 3, 5]),
    case(integers(0, 9, 4), shape=[3, 4]),
    second_order=True,
)(np.broadcast_to)
row(
    "Transpose",
    case(normal(3, 5, 7), perm=[2, 0, 1]),
    case(normal(4, 3, 8), perm=[1, 0, 2]),
    case(integers(0, 2**31, 8, 5), perm=[1, 0]),
    case(normal(2, 3, 2, 1, 3, 2, 2), perm=[6, 4, 2, 0, 1, 3, 5]),
    second_order=True,
)(lambda x, perm: x.transpose(perm))
