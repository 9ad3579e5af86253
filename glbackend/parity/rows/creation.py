from __future__ import annotations

import numpy as np

from ..table import booleans, case, complexes, normal, row

row(
    "Fill",
    case(shape=[3, 5], value=0.1, dtype="float32"),
    case(shape=[7], value=16777217, dtype="int32"),
    case(shape=[3], value=1 + 2j, dtype="complex64"),
)(lambda shape, value, dtype: np.full(shape, value, dtype))
row("ZerosLike", case(normal(3, 5)), case(booleans(7)), second_order=True)(np.zeros_like)
row("OnesLike", case(normal(3, 5)), case(complexes(3)), second_order=True)(np.ones_like)
row(
    "Range",
    case(start=-3.3, stop=7, step=0.7, dtype="float32").values_only(floor=0),
    case(start=40_000.25, stop=-30_000, step=-1, dtype="float32").values_only(floor=0),
    case(start=-(2**31), stop=2**31, step=2**29 + 1, dtype="int32"),
    case(start=5, stop=2, step=2, dtype="int32"),
)(lambda start, stop, step, dtype: np.arange(start, stop, step) * np.ones((), dtype))
row(
    "LinSpace",
    case(start=-1, stop=2.1, num=70_001).values_only(floor=0),
    case(start=3e38, stop=-3e38, num=2),
    case(start=0.1, stop=7, num=1),
)(np.linspace)
