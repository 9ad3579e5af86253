"""Matrix products."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..common.dtypes import NUMBER, promote
from ..common.errors import ArgumentError
from ..common.shapes import Shape, broadcast_shapes, in_values
from ..engine import Backend, Tensor, forms, register_kernel
from ..glsl import GPGPUProgram, Size
from .primitives.elementwise import cast, fill
from .primitives.matrix_product import MatMulProgram
from .primitives.sliding import Triple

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


@register_kernel("BatchMatMul", dtypes=NUMBER, form=forms.MatrixProduct())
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

    program = MatMulProgram(shape, dtype, bool(transpose_a), bool(transpose_b))
    return backend.run_webgl_program(program, [a, b], dtype)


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
