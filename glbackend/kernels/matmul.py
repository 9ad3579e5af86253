"""Matrix products."""

from __future__ import annotations

import math

from ..dtypes import NUMBER, promote
from ..engine import Backend, Tensor, register_kernel
from ..errors import ArgumentError
from ..shapes import Shape, broadcast_shapes, broadcast_strides, round_up
from .drivers.elementwise import IDENTITY, cast, elementwise, fill
from .drivers.product import Sweep, block_product, merge_sweeps
from .drivers.remap import Axis, remap


@register_kernel("BatchMatMul", dtypes=NUMBER)
def batch_matmul(
    backend: Backend, a: Tensor, b: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    if a.ndim < 2 or b.ndim < 2:
        raise ArgumentError(f"both inputs need rank 2 or more, got shapes {a.shape} and {b.shape}")
    rows, depth = a.shape[:-3:-1] if transpose_a else a.shape[-2:]
    b_depth, columns = b.shape[:-3:-1] if transpose_b else b.shape[-2:]
    if depth != b_depth:
        raise ArgumentError(
            f"inner sizes {depth} and {b_depth} differ, for shapes {a.shape} and {b.shape} with "
            f"transpose_a={transpose_a} and transpose_b={transpose_b}"
        )
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape, dtype = (*batch, rows, columns), promote(a.dtype, b.dtype)
    if not depth or not math.prod(shape):
        return fill(backend, shape, 0, dtype)

    padded_depth = round_up(depth, 4)
    left = _operand(backend, cast(backend, a, dtype), transpose_a, rows, padded_depth)
    right = _operand(
        backend, cast(backend, b, dtype), transpose_b, padded_depth, round_up(columns, 4)
    )
    if len(_batch_sweeps(left, right, batch)) > 3:
        left, right = (
            elementwise(backend, IDENTITY, [x], dtype, shape=(*batch, 1, 1)) for x in (left, right)
        )
    positions = [*_batch_sweeps(left, right, batch), Sweep(rows, padded_depth // 4)]
    return block_product(backend, left, right, positions, [], columns).view(shape)


def _operand(backend: Backend, x: Tensor, transposed: bool, rows: int, columns: int) -> Tensor:
    """Undo a transposition and pad with zeros, in one pass or none."""
    *batch, height, width = x.shape
    first, second = Axis(0, width, 0, height), Axis(0, 1, 0, width)
    if transposed:
        first, second = second, first
    axes = [
        Axis(math.prod(batch), height * width),
        first._replace(extent=rows),
        second._replace(extent=columns),
    ]
    return remap(backend, x, axes).view((*batch, rows, columns))


def _batch_sweeps(left: Tensor, right: Tensor, batch: Shape) -> list[Sweep]:
    strides = [broadcast_strides(x.shape, batch + x.shape[-2:])[:-2] for x in (left, right)]
    return merge_sweeps([Sweep(n, a // 4, b // 4) for n, a, b in zip(batch, *strides, strict=True)])
