"""Reductions over axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..common.dtypes import BOOL, COMPLEX64, FLOAT32, INT32, NUMERIC, promote
from ..common.errors import ArgumentError
from ..common.shapes import (
    Axes,
    Shape,
    around_axis,
    as_axes,
    as_axis,
    ceil_div,
    in_values,
    reduced_shape,
)
from ..engine import Backend, Tensor, forms, register_kernel, run_kernel
from ..glsl import Define, GPGPUProgram, Size, Uniform
from .primitives.elementwise import TexelFunction, cast, elementwise
from .primitives.reduce import MAX, MIN, PRODUCT, SUM, Reducer, chunk_size_for, reduce

DIVIDE = TexelFunction("opRealDiv", "elementwise/arithmetic.glsl")
_FACTOR_KIND = TexelFunction("opFactorKind", "reduction/zeros.glsl")
_RESTORE_ZERO = TexelFunction("opRestoreZero", "reduction/zeros.glsl")
_ARG_CHUNK = 256


def multiply_in_parts(
    backend: Backend, x: Tensor, combine: Callable[[Tensor, Reducer], Tensor]
) -> Tensor:
    """Run a product by `combine`, such that 0 times a part that overflowed is still 0."""
    if x.dtype.is_integer:
        return combine(cast(backend, x, INT32), PRODUCT)
    kinds = elementwise(backend, _FACTOR_KIND, [x], INT32, operand_dtypes=FLOAT32)
    operands = [combine(x, PRODUCT), combine(kinds, MAX)]
    return elementwise(backend, _RESTORE_ZERO, operands, operand_dtypes=(FLOAT32, INT32))


@register_kernel("Sum", dtypes=NUMERIC, form=forms.Reduction("axis", "Add"))
def sum_kernel(
    backend: Backend, x: Tensor, *, axis: Axes = None, keep_dims: bool = False
) -> Tensor:
    axes = as_axes(axis, x.ndim)
    if x.dtype is COMPLEX64:
        pairs = reduce(backend, x.read_as((*x.shape, 2), FLOAT32), SUM, axes, keep_dims)
        return pairs.read_as(pairs.shape[:-1], COMPLEX64)
    return reduce(backend, cast(backend, x, promote(x.dtype, INT32)), SUM, axes, keep_dims)


@register_kernel("Prod", form=forms.Reduction("axis", "Multiply"))
def prod(backend: Backend, x: Tensor, *, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    axes = as_axes(axis, x.ndim)
    return multiply_in_parts(backend, x, partial(reduce, backend, axes=axes, keep_dims=keep_dims))


@register_kernel("All", form=forms.Reduction("axis", "LogicalAnd"))
def all_kernel(
    backend: Backend, x: Tensor, *, axis: Axes = None, keep_dims: bool = False
) -> Tensor:
    return reduce(backend, cast(backend, x, BOOL), MIN, as_axes(axis, x.ndim), keep_dims)


@register_kernel("Any", form=forms.Reduction("axis", "LogicalOr"))
def any_kernel(
    backend: Backend, x: Tensor, *, axis: Axes = None, keep_dims: bool = False
) -> Tensor:
    return reduce(backend, cast(backend, x, BOOL), MAX, as_axes(axis, x.ndim), keep_dims)


@register_kernel("Min", form=forms.Reduction("axis", "Minimum"))
def min_kernel(
    backend: Backend, x: Tensor, *, axis: Axes = None, keep_dims: bool = False
) -> Tensor:
    return reduce(backend, x, MIN, as_axes(axis, x.ndim), keep_dims)


@register_kernel("Max", form=forms.Reduction("reduction_indices", "Maximum"))
def max_kernel(
    backend: Backend, x: Tensor, *, reduction_indices: Axes = None, keep_dims: bool = False
) -> Tensor:
    return reduce(backend, x, MAX, as_axes(reduction_indices, x.ndim), keep_dims)


def _plain_mean(x: Tensor, **attrs: Any) -> Tensor:
    total: Tensor = run_kernel("Sum", [x.astype(FLOAT32)], attrs)
    return total / float(x.size // max(total.size, 1))


@register_kernel("Mean", form=forms.Reduction("axis", expansion=forms.Composite(_plain_mean)))
def mean(backend: Backend, x: Tensor, *, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    axes = as_axes(axis, x.ndim)
    total = reduce(backend, cast(backend, x, FLOAT32), SUM, axes, keep_dims)
    return elementwise(backend, DIVIDE, [total, math.prod(x.shape[axis] for axis in axes)])


@dataclass(frozen=True)
class _ArgProgram(GPGPUProgram):
    loop_steps = _ARG_CHUNK
    output_shape: Shape
    flip: Uniform[int]
    extent: Size[int]
    chunk_size: Size[int]
    chunks: Size[int]


@dataclass(frozen=True)
class ArgRowsProgram(_ArgProgram):
    shader = "reduction/arg_rows.glsl"
    variable_names = streams = ("x",)


@dataclass(frozen=True)
class ArgColumnsProgram(_ArgProgram):
    shader = "reduction/arg_columns.glsl"
    variable_names = streams = ("x", "earlier")
    playoff: Define[bool]
    count: Size[int]
    inner: Size[int]
    vectorized: bool


@register_kernel("ArgMax", form=forms.Reduction("axis"))
def arg_max(backend: Backend, x: Tensor, *, axis: int = 0) -> Tensor:
    return _best_places(backend, x, as_axis(axis, x.ndim), flip=0)


@register_kernel("ArgMin", form=forms.Reduction("axis"))
def arg_min(backend: Backend, x: Tensor, *, axis: int = 0) -> Tensor:
    return _best_places(backend, x, as_axis(axis, x.ndim), flip=-1)


def _best_places(backend: Backend, x: Tensor, axis: int, flip: int) -> Tensor:
    outer, extent, inner = around_axis(x.shape, axis)
    if not extent:
        raise ArgumentError(f"axis {axis} of shape {x.shape} is empty, so it has no index to give")
    winners, count = x, extent
    while winners is x or count > 1:
        chunk_size = chunk_size_for(backend, outer * inner, count, _ARG_CHUNK)
        chunks = ceil_div(count, chunk_size)
        common = ((outer, chunks, inner), flip, extent, chunk_size, chunks)
        playoff = winners is not x
        if inner == 1 and not playoff:
            winners = backend.run_webgl_program(ArgRowsProgram(*common), [x], INT32)
        else:
            # In a playoff each lane has a place of its own, so texels cannot be read whole.
            values = (inner, False) if playoff else in_values(inner)
            program = ArgColumnsProgram(*common, playoff, count, *values)
            winners = backend.run_webgl_program(program, [x, winners], INT32)
        count = chunks
    return winners.read_as(reduced_shape(x.shape, [axis], keep_dims=False))
