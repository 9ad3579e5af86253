"""Inverses, solutions, determinants and Cholesky factors of a batch of square matrices.

A matrix of up to 4 x 4 is factored within one invocation. A larger one is eliminated a column at a
time, with passes in proportion to its size and none in proportion to the batch.
`shaders/linalg/determinant.glsl` has the rule for when a matrix counts as singular.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from ..common.dtypes import FLOAT, FLOAT32
from ..common.errors import ArgumentError
from ..common.shapes import Shape, broadcast_shapes, ceil_div, with_rank
from ..engine import Backend, Tensor, forms, register_kernel, run_kernel
from ..engine.calls import Call
from ..glsl import Define, GPGPUProgram, Size, Uniform
from .matmul import batch_matmul
from .primitives.elementwise import TexelFunction, elementwise, fill
from .shape import broadcast_to

LARGEST_SMALL = 4

_MATRICES = forms.LastAxes(2)
_ADD, _SUB = (TexelFunction(name, "elementwise/arithmetic.glsl") for name in ("opAdd", "opSub"))
# What each part of a determinant is for an empty matrix, by the name of its function in GLSL.
_OF_NOTHING = {"valueOf": 1.0, "signOf": 1.0, "logarithmOf": 0.0}


@dataclass(frozen=True)
class SmallMatrixProgram(GPGPUProgram):
    """`results` is the number of elements that each matrix has in the output."""

    loop_steps = 36
    output_shape: Shape
    size: Size[int]
    results: Size[int]

    @property
    def variable_names(self) -> tuple[str, ...]:
        return ("a",)


@dataclass(frozen=True)
class SmallInverseProgram(SmallMatrixProgram):
    shader = "linalg/small_inverse.glsl"


@dataclass(frozen=True)
class SmallCholeskyProgram(SmallMatrixProgram):
    shader = "linalg/small_cholesky.glsl"


@dataclass(frozen=True)
class SmallDeterminantProgram(SmallMatrixProgram):
    shader = "linalg/small_determinant.glsl"
    part: Define[str]


@dataclass(frozen=True)
class SmallSolveProgram(SmallMatrixProgram):
    shader = "linalg/small_solve.glsl"
    variable_names = ("a", "b")
    columns: Size[int]
    a_step: Size[int]
    b_step: Size[int]


@dataclass(frozen=True)
class TableauProgram(GPGPUProgram):
    """A pass over the tableau that `shaders/linalg/tableau.glsl` describes."""

    exact = True
    output_shape: Shape
    size: Size[int]
    width: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.size


@dataclass(frozen=True)
class TableauStartProgram(TableauProgram):
    shader = "linalg/tableau_start.glsl"
    variable_names = ("a",)


@dataclass(frozen=True)
class TableauPivotProgram(TableauProgram):
    shader = "linalg/tableau_pivot.glsl"
    variable_names = ("tableau",)
    current: Uniform[int]


@dataclass(frozen=True)
class TableauStepProgram(TableauProgram):
    shader = "linalg/tableau_step.glsl"
    variable_names = ("tableau", "pivots")
    loop_steps = 0
    current: Uniform[int]


@dataclass(frozen=True)
class TableauRowsProgram(TableauProgram):
    shader = "linalg/tableau_rows.glsl"
    variable_names = ("tableau",)


@dataclass(frozen=True)
class TableauProductProgram(TableauProgram):
    shader = "linalg/tableau_product.glsl"
    variable_names = ("rows",)


@dataclass(frozen=True)
class TableauInverseProgram(TableauProgram):
    shader = "linalg/tableau_inverse.glsl"
    variable_names = ("tableau", "products")
    loop_steps = 0


@dataclass(frozen=True)
class TableauDeterminantProgram(GPGPUProgram):
    shader = "linalg/tableau_determinant.glsl"
    variable_names = ("products",)
    output_shape: Shape
    part: Define[str]


@dataclass(frozen=True)
class CholeskyStepProgram(GPGPUProgram):
    shader = "linalg/cholesky_step.glsl"
    variable_names = ("rest", "a")
    exact = True
    output_shape: Shape
    size: Size[int]
    current: Uniform[int]


@register_kernel("MatrixInverse", dtypes=FLOAT, form=_MATRICES)
def matrix_inverse(backend: Backend, a: Tensor) -> Tensor:
    size = _size_of(a)
    if not a.size:
        return a.read_as(a.shape)
    if _is_eliminated_whole(backend, size):
        return backend.run_webgl_program(SmallInverseProgram(a.shape, size, size * size), [a])
    program = TableauInverseProgram(a.shape, size, ceil_div(size, 4))
    return backend.run_webgl_program(program, _eliminate(backend, a))


def _solve_at_one_rank(a: Tensor, b: Tensor) -> Any:
    rank = max(a.ndim, b.ndim)
    return run_kernel("MatrixSolve", [x.reshape(with_rank(x.shape, rank)) for x in (a, b)])


def _solve_form(call: Call) -> forms.Form:
    if call.inputs["a"].ndim != call.inputs["b"].ndim:
        return forms.Composite(_solve_at_one_rank)
    return forms.LastAxes(2, shared=("a",))


@register_kernel("MatrixSolve", dtypes=FLOAT, form=_solve_form)
def matrix_solve(backend: Backend, a: Tensor, b: Tensor) -> Tensor:
    """The x of `a @ x == b`. The batch axes broadcast."""
    size = _size_of(a)
    if b.shape[-2:-1] != (size,):
        raise ArgumentError(f"b must have {size} rows to go with shape {a.shape}, got {b.shape}")
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *b.shape[-2:])
    if not math.prod(shape):
        return fill(backend, shape, 0, FLOAT32)
    if not _is_eliminated_whole(backend, size):
        # A product with the inverse leaves a larger residual than substitution. This corrects it.
        inverse = matrix_inverse(backend, a)
        x = batch_matmul(backend, inverse, b)
        residual = elementwise(backend, _SUB, [b, batch_matmul(backend, a, x)])
        return elementwise(backend, _ADD, [x, batch_matmul(backend, inverse, residual)])

    steps = [int(math.prod(x.shape[:-2]) > 1) for x in (a, b)]
    operands = [
        broadcast_to(backend, x, shape=(*batch, *x.shape[-2:])) if step else x
        for x, step in zip((a, b), steps, strict=True)
    ]
    program = SmallSolveProgram(shape, size, size * shape[-1], shape[-1], *steps)
    return backend.run_webgl_program(program, operands)


@register_kernel("MatrixDeterminant", dtypes=FLOAT, form=_MATRICES)
def matrix_determinant(backend: Backend, a: Tensor) -> Tensor:
    return _determinant(backend, a, "valueOf")[0]


@register_kernel("LogMatrixDeterminant", dtypes=FLOAT, form=_MATRICES)
def log_matrix_determinant(backend: Backend, a: Tensor) -> list[Tensor]:
    """The determinant's sign, and the logarithm of its magnitude."""
    return _determinant(backend, a, "signOf", "logarithmOf")


@register_kernel("Cholesky", dtypes=FLOAT, form=_MATRICES)
def cholesky(backend: Backend, a: Tensor) -> Tensor:
    """Reads only the lower triangles."""
    size = _size_of(a)
    if not a.size:
        return a.read_as(a.shape)
    if size <= LARGEST_SMALL:
        return backend.run_webgl_program(SmallCholeskyProgram(a.shape, size, size * size), [a])
    rest = a
    for column in range(size):
        rest = backend.run_webgl_program(CholeskyStepProgram(a.shape, size, column), [rest, a])
    return rest


def _is_eliminated_whole(backend: Backend, size: int) -> bool:
    return size <= LARGEST_SMALL and not backend.device_profile.costs.has_few_registers


def _size_of(a: Tensor) -> int:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ArgumentError(f"the last two axes must hold square matrices, got shape {a.shape}")
    return a.shape[-1]


def _determinant(backend: Backend, a: Tensor, *parts: str) -> list[Tensor]:
    size, batch, run = _size_of(a), a.shape[:-2], backend.run_webgl_program
    if not a.size:
        return [fill(backend, batch, _OF_NOTHING[part], FLOAT32) for part in parts]
    if _is_eliminated_whole(backend, size):
        return [run(SmallDeterminantProgram(batch, size, 1, part), [a]) for part in parts]
    _, products = _eliminate(backend, a)
    return [run(TableauDeterminantProgram(batch, part), [products]) for part in parts]


def _eliminate(backend: Backend, a: Tensor) -> list[Tensor]:
    """The finished tableau, and a texel with each matrix's determinant."""
    size, count, run = a.shape[-1], math.prod(a.shape[:-2]), backend.run_webgl_program
    width = ceil_div(size, 4)
    shape = (count, size, 4 * (3 * width + 1))
    tableau = run(TableauStartProgram(shape, size, width), [a])
    for column in range(size):
        pivots = run(TableauPivotProgram((count, 4), size, width, column), [tableau])
        tableau = run(TableauStepProgram(shape, size, width, column), [tableau, pivots])
    rows = run(TableauRowsProgram((count, size, 4), size, width), [tableau])
    return [tableau, run(TableauProductProgram((count, 4), size, width), [rows])]
