"""Matrix products."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..dtypes import NUMBER, promote
from ..engine import Backend, Tensor, register_kernel
from ..errors import ArgumentError
from ..glsl import GPGPUProgram, Size
from ..shapes import Shape, broadcast_shapes, broadcast_strides, in_values, round_up
from .primitives.elementwise import IDENTITY, cast, elementwise, fill
from .primitives.product import Sweep, Triple, block_product, merge_sweeps
from .primitives.remap import Axis, remap

_DEEPEST_DIRECT = 3


@dataclass(frozen=True)
class DirectProductProgram(GPGPUProgram):
    shader = "matmul/direct.glsl"
    variable_names = ("a", "b")
    loop_steps = _DEEPEST_DIRECT
    output_shape: Shape
    rows: Size[int]
    depth: Size[int]
    columns: Size[int]
    vectorized: bool
    a_strides: Size[Triple]
    b_strides: Size[Triple]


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

    a, b = cast(backend, a, dtype), cast(backend, b, dtype)
    if depth <= _DEEPEST_DIRECT and all(
        x.shape[:-2] == batch or x.size == math.prod(x.shape[-2:]) for x in (a, b)
    ):
        return _direct_product(backend, a, b, transpose_a, transpose_b, shape)

    padded_depth = round_up(depth, 4)
    left = _operand(backend, a, transpose_a, rows, padded_depth)
    right = _operand(backend, b, transpose_b, padded_depth, round_up(columns, 4))
    if len(_batch_sweeps(left, right, batch)) > 3:
        left, right = (
            elementwise(backend, IDENTITY, [x], dtype, shape=(*batch, 1, 1)) for x in (left, right)
        )
    positions = [*_batch_sweeps(left, right, batch), Sweep(rows, padded_depth // 4)]
    return block_product(backend, left, right, positions, [], columns).view(shape)


def _direct_product(
    backend: Backend, a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool, shape: Shape
) -> Tensor:
    def strides(x: Tensor, transposed: bool, unit: int = 1) -> Triple:
        height, width = x.shape[-2:]
        batch = 0 if x.size == height * width else height * width // unit
        return (batch, 1, width) if transposed else (batch, width // unit, 1)

    columns, vectorized = (shape[-1], False) if transpose_b else in_values(shape[-1])
    program = DirectProductProgram(
        shape,
        shape[-2],
        a.shape[-2 if transpose_a else -1],
        columns,
        vectorized,
        strides(a, transpose_a),
        strides(b, transpose_b, 4 if vectorized else 1),
    )
    return backend.run_webgl_program(program, [a, b])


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
