"""Runs a GLSL function of texels over broadcast operands. `jit` can fuse any such pass."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ...dtypes import BOOL, FLOAT32, INT32, REAL, DType, promote
from ...engine import Backend, Tensor, register_kernel
from ...glsl import Description
from ...glsl.expression import Apply, Load, Step, broadcast_load
from ...shapes import Shape, broadcast_shapes


class Function(NamedTuple):
    """A GLSL function of vec4s or ivec4s, and the built-in shader file that defines it."""

    name: str
    shader: str


IDENTITY = Function("opIdentity", "elementwise/cast.glsl")
_CASTS = {
    dtype: Function(name, "elementwise/cast.glsl")
    for dtype, name in ((FLOAT32, "opToFloat"), (INT32, "opToInt"), (BOOL, "opToBool"))
}


def elementwise(
    backend: Backend,
    function: Function,
    operands: Sequence[Tensor | float],
    dtype: DType = FLOAT32,
    *,
    operand_dtypes: DType | tuple[DType, ...] | None = None,
    shape: Shape = (),
) -> Tensor:
    """Apply `function`, which returns `dtype`, after converting operands to `operand_dtypes`.

    Those default to `dtype`. Python numbers travel as uniforms, so they never recompile.
    The operands broadcast against each other and against `shape`.
    """
    wanted = operand_dtypes or dtype
    targets = wanted if isinstance(wanted, tuple) else (wanted,) * len(operands)
    tensors = [
        operand if isinstance(operand, Tensor) else backend.upload(operand, target)
        for operand, target in zip(operands, targets, strict=True)
    ]
    signature = tuple([(item.shape, item.dtype) for item in tensors])
    description, repeated = _describe(function, signature, targets, dtype, shape)
    for place in repeated:
        row = tensors[place].view((tensors[place].size,))
        tensors[place] = elementwise(backend, IDENTITY, [row], row.dtype, shape=(4, row.size))
    return backend.run_webgl_program(description, tensors, dtype)


@lru_cache(maxsize=4096)
def _describe(
    function: Function,
    operands: tuple[tuple[Shape, DType], ...],
    targets: tuple[DType, ...],
    dtype: DType,
    least_shape: Shape,
) -> tuple[Description, tuple[int, ...]]:
    """Also returns the places of the operands that must be repeated four times beforehand."""
    shapes = [shape for shape, _ in operands]
    output_shape = (
        broadcast_shapes(*shapes, least_shape) if least_shape else broadcast_shapes(*shapes)
    )
    steps: list[Step] = []
    arguments: list[int] = []
    repeated = []
    for (shape, found), target in zip(operands, targets, strict=True):
        load = broadcast_load(shape, output_shape)
        if _is_worth_repeating(load, math.prod(output_shape)):
            load = Load("texel", ((1, 4 * math.prod(shape), 1),))
            repeated.append(len(arguments))
        steps.append(load)
        if found is not target and (found, target) != (BOOL, INT32):
            steps.append(Apply(*_CASTS[target], (len(steps) - 1,), target))
        arguments.append(len(steps) - 1)
    steps.append(Apply(*function, tuple(arguments), dtype))
    return Description(function.name, output_shape, epilogue=tuple(steps)), tuple(repeated)


def _is_worth_repeating(load: Load, output_size: int) -> bool:
    """Four copies of a row of odd length fill whole texels, and cost one fetch instead of four."""
    if load.mode != "lane" or len(load.terms) > 1:
        return False
    divisor, extent, _ = load.terms[0]
    return divisor == 1 and output_size >= max(2**16, 32 * extent)


def cast(backend: Backend, x: Tensor, dtype: DType) -> Tensor:
    """Convert among float32, int32 and bool."""
    if x.dtype is dtype or (x.dtype is BOOL and dtype is INT32):
        return x.view(x.shape, dtype)
    return elementwise(backend, IDENTITY, [x], dtype)


def fill(backend: Backend, shape: Shape, value: float, dtype: DType) -> Tensor:
    """A float32, int32 or bool tensor with one value throughout."""
    scalar = backend.upload(value, dtype)
    return elementwise(backend, IDENTITY, [scalar], dtype, shape=shape) if shape else scalar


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
    function = Function(f"op{name}", f"elementwise/{shader}.glsl")

    @register_kernel(name, dtypes=dtypes, inputs=inputs)
    def kernel(backend: Backend, *operands: Tensor) -> Tensor:
        common = promote(least, *[operand.dtype for operand in operands])
        return elementwise(backend, function, operands, returns or common, operand_dtypes=common)
