"""Runs a GLSL function of texels over broadcast operands. `jit` can fuse any such pass."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ...common.dtypes import BOOL, FLOAT32, INT32, REAL, DType, promote
from ...common.shapes import Shape, broadcast_shapes, ceil_div
from ...common.views import Axis, Chain, View, broadcast_view, view_of
from ...engine import Backend, Tensor, forms, register_kernel
from ...engine.state import current_tracer
from ...glsl import ExpressionProgram
from ...glsl.expression import Apply, Expression, Load, Term


class TexelFunction(NamedTuple):
    """A GLSL function of vec4s or ivec4s, and the built-in shader file that defines it."""

    name: str
    shader: str
    mixes_lanes: bool = False  # a lane of its result depends on other lanes, or on which it is

    def applied(self, arguments: Sequence[int], dtype: DType) -> Apply:
        return Apply(self.name, self.shader, tuple(arguments), dtype, self.mixes_lanes)


PLAIN_KERNELS: list[str] = []  # the names that `register_elementwise` has defined
IDENTITY = TexelFunction("opIdentity", "elementwise/cast.glsl")
_CASTS = {
    dtype: TexelFunction(name, "elementwise/cast.glsl")
    for dtype, name in ((FLOAT32, "opToFloat"), (INT32, "opToInt"), (BOOL, "opToBool"))
}


class Argument(NamedTuple):
    """An operand of an elementwise program."""

    views: Chain  # that broadcast it
    dtype: DType
    read_as: DType


@dataclass(frozen=True)
class ElementwiseProgram(ExpressionProgram):
    """Calls `function`, which returns `dtype`, on each texel of its arguments."""

    output_shape: Shape
    function: TexelFunction
    arguments: tuple[Argument, ...]
    dtype: DType

    @property
    def expression(self) -> Expression:
        terms: list[Term] = []
        places = []
        for number, (views, dtype, read_as) in enumerate(self.arguments):
            terms.append(Load(number, views))
            if dtype is not read_as and (dtype, read_as) != (BOOL, INT32):
                terms.append(_CASTS[read_as].applied([len(terms) - 1], read_as))
            places.append(len(terms) - 1)
        return (*terms, self.function.applied(places, self.dtype))


class UnaryOpProgram(ElementwiseProgram):
    """A function of one tensor, such as Exp or Relu."""


class BinaryOpProgram(ElementwiseProgram):
    """A function of two tensors, such as Add or SquaredDifference."""


class FillProgram(ElementwiseProgram):
    """Repeats a scalar."""


_BY_ARITY: dict[int, type[ElementwiseProgram]] = {1: UnaryOpProgram, 2: BinaryOpProgram}


def elementwise(
    backend: Backend,
    function: TexelFunction,
    operands: Sequence[Tensor | float],
    dtype: DType = FLOAT32,
    *,
    operand_dtypes: DType | tuple[DType, ...] | None = None,
    shape: Shape = (),
    program: Callable[..., ElementwiseProgram] | None = None,
) -> Tensor:
    """Apply `function`, which returns `dtype`, after converting operands to `operand_dtypes`.

    Those default to `dtype`. Python numbers travel as uniforms, so they never recompile.
    The operands broadcast against each other and against `shape`. `program` is the class to run,
    where the kernel has one of its own.
    """
    wanted = operand_dtypes or dtype
    targets = wanted if isinstance(wanted, tuple) else (wanted,) * len(operands)
    tensors = [
        operand if isinstance(operand, Tensor) else backend.upload(operand, targets[place])
        for place, operand in enumerate(operands)
    ]
    signature = tuple([(item.shape, item.dtype) for item in tensors])
    # A capture needs views that it can compose, which those of repeated rows are not.
    made, repeated = _program_for(
        program, function, signature, targets, dtype, shape, not current_tracer()
    )
    for place in repeated:
        row = tensors[place].read_as((tensors[place].size,))
        tensors[place] = elementwise(backend, IDENTITY, [row], row.dtype, shape=(4, row.size))
    return backend.run_webgl_program(made, tensors, dtype)


@lru_cache(maxsize=4096)
def _program_for(
    program: Callable[..., ElementwiseProgram] | None,
    function: TexelFunction,
    operands: tuple[tuple[Shape, DType], ...],
    targets: tuple[DType, ...],
    dtype: DType,
    least_shape: Shape,
    may_repeat: bool,
) -> tuple[ElementwiseProgram, tuple[int, ...]]:
    """Also returns the places of the operands that must be repeated four times beforehand."""
    shapes = [shape for shape, _ in operands]
    output_shape = (
        broadcast_shapes(*shapes, least_shape) if least_shape else broadcast_shapes(*shapes)
    )
    size = math.prod(output_shape)
    arguments, repeated = [], []
    for place, ((shape, found), target) in enumerate(zip(operands, targets, strict=True)):
        views = () if math.prod(shape) == size else (broadcast_view(shape, output_shape),)
        if may_repeat and views and _is_worth_repeating(views[0]):
            rows = 4 * math.prod(shape)
            views = (view_of([Axis(ceil_div(size, rows), 0), Axis(rows, 1)]),)
            repeated.append(place)
        arguments.append(Argument(views, found, target))
    program = program or _BY_ARITY.get(len(operands), ElementwiseProgram)
    return program(output_shape, function, tuple(arguments), dtype), tuple(repeated)


def _is_worth_repeating(view: View) -> bool:
    """Four copies of a row of odd length fill whole texels, and cost one fetch instead of four."""
    *outer, row = view.axes
    is_odd_row = [axis.stride for axis in outer] == [0] and row.extent % 4 and row.extent > 4
    return bool(is_odd_row) and view.size >= max(2**16, 32 * row.extent)


def in_row_major_order(backend: Backend, x: Tensor) -> Tensor:
    """Copy what a product has left in blocks. In a capture, the compiler sees to that."""
    return elementwise(backend, IDENTITY, [x], x.dtype) if x.storage.blocking else x


def cast(backend: Backend, x: Tensor, dtype: DType) -> Tensor:
    """Convert among float32, int32 and bool."""
    if x.dtype is dtype or (x.dtype is BOOL and dtype is INT32):
        return Tensor(x.storage, x.shape, dtype)
    return elementwise(backend, IDENTITY, [x], dtype)


def fill(backend: Backend, shape: Shape, value: float, dtype: DType) -> Tensor:
    """A float32, int32 or bool tensor with one value throughout."""
    scalar = backend.upload(value, dtype)
    if not shape:
        return scalar
    return elementwise(backend, IDENTITY, [scalar], dtype, shape=shape, program=FillProgram)


def register_elementwise(
    name: str,
    shader: str,
    inputs: Sequence[str] = ("x",),
    *,
    least: DType = FLOAT32,
    returns: DType | None = None,
    dtypes: Sequence[DType] = REAL,
) -> None:
    """Register the kernel `name` as the function `op<name>` of `shaders/elementwise/<shader>.glsl`.

    The inputs are promoted to one dtype, no narrower than `least`. The result has that dtype
    unless `returns` gives another.
    """
    function = TexelFunction(f"op{name}", f"elementwise/{shader}.glsl")
    PLAIN_KERNELS.append(name)

    @register_kernel(name, dtypes=dtypes, inputs=inputs, form=forms.Elementwise())
    def kernel(backend: Backend, *operands: Tensor) -> Tensor:
        common = promote(least, *[operand.dtype for operand in operands])
        return elementwise(backend, function, operands, returns or common, operand_dtypes=common)
