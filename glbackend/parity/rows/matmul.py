from __future__ import annotations

from ...common.dtypes import Array
from ..table import case, integers, normal, row, uniform


@row(
    "BatchMatMul",
    case(normal(5, 7), normal(7, 3)),
    case(normal(2, 7, 9), normal(2, 5, 7), transpose_a=True, transpose_b=True),
    case(normal(2, 1, 3, 8), normal(3, 4, 8), transpose_b=True),
    case(normal(2, 1, 2, 1, 2, 3), normal(2, 1, 2, 2, 2), transpose_a=True),
    case(normal(2, 5, 3), normal(2, 3, 8)),
    case(normal(2, 1, 5), normal(3, 1), transpose_a=True, transpose_b=True),
    case(normal(1, 300), normal(300, 10)),
    case(integers(-9999, 9999, 3, 5), integers(-9999, 9999, 5, 2)),
    case(normal(3, 0), normal(0, 2)),
    case(normal(204, 200), normal(200, 216)).values_only(),
    case(normal(2, 750, 22), normal(2, 22, 765)).values_only(),
    case(uniform(0, 1, 2, 300_001), uniform(0, 1, 300_001, 3)).values_only(),
    second_order=True,
)
def batch_matmul(a: Array, b: Array, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    product: Array = (a.mT if transpose_a else a) @ (b.mT if transpose_b else b)
    return product
