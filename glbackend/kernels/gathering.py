"""Kernels that look elements up by index. An index out of range, or negative, finds 0."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from ..common.dtypes import ANY, INT32, REAL, as_dtype
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import Shape, as_axis, as_float, as_int, in_values
from ..engine import Backend, Tensor, forms, register_kernel
from ..engine.calls import Call
from ..glsl import Define, GPGPUProgram, Size
from .creation import range_kernel
from .primitives.elementwise import ElementwiseProgram, TexelFunction, elementwise
from .primitives.move import move_elements

_ONE_HOT = TexelFunction("opOneHot", "gather/one_hot.glsl")


class OneHotProgram(ElementwiseProgram):
    """Compares each index with each class."""


@dataclass(frozen=True)
class GatherProgram(GPGPUProgram):
    shader = "gather/gather.glsl"
    copies = True
    variable_names = ("x", "indices")
    output_shape: Shape
    depth: Define[int]
    extents: Size[tuple[int, ...]]
    outer: Size[int]
    picks: Size[int]
    inner: Size[int]
    vectorized: bool


def _gathering(call: Call) -> forms.Form:
    x, indices = call.tensors
    return forms.Gathering(*gather_axes(x.shape, indices.shape, **call.attrs))


@register_kernel("GatherV2", dtypes=ANY, indices=("indices",), form=_gathering)
def gather(
    backend: Backend, x: Tensor, indices: Tensor, *, axis: int = 0, batch_dims: int = 0
) -> Tensor:
    axis, batch_dims = gather_axes(x.shape, indices.shape, axis, batch_dims)
    return _gather(backend, x, indices.read_as((*indices.shape, 1)), axis, batch_dims)


def gather_axes(shape: Shape, indices_shape: Shape, axis: int, batch_dims: int) -> tuple[int, int]:
    """Check GatherV2's `axis` and `batch_dims`, and count both from the front."""
    axis, count = as_axis(axis, len(shape)), as_int(batch_dims, "batch_dims")
    if count < 0:
        count += len(indices_shape)
    if not 0 <= count <= min(axis, len(indices_shape)):
        raise ArgumentError(
            f"batch_dims {batch_dims} does not fit axis {axis} and indices of shape {indices_shape}"
        )
    if shape[:count] != indices_shape[:count]:
        raise ArgumentError(
            f"shapes {shape} and {indices_shape} must agree on their first {count} (batch) axes"
        )
    return axis, count


@register_kernel("GatherNd", dtypes=ANY, indices=("indices",), form=forms.Coordinates())
def gather_nd(backend: Backend, params: Tensor, indices: Tensor) -> Tensor:
    if not indices.ndim or indices.shape[-1] > params.ndim:
        raise ArgumentError(
            f"the last axis of indices must hold at most {params.ndim} coordinates into shape "
            f"{params.shape}, got indices of shape {indices.shape}"
        )
    return _gather(backend, params, indices, 0, 0)


def _gather(backend: Backend, x: Tensor, indices: Tensor, axis: int, batch_dims: int) -> Tensor:
    """The last axis of `indices` holds coordinates along `axis` and the axes that follow it."""
    depth, picked = indices.shape[-1], indices.shape[batch_dims:-1]

    def shape_for(x: Tensor) -> Shape:
        return (*x.shape[:axis], *picked, *x.shape[axis + depth :])

    def move(x: Tensor) -> Tensor:
        program = GatherProgram(
            shape_for(x),
            depth,
            x.shape[axis : axis + depth],
            math.prod(x.shape[batch_dims:axis]),
            math.prod(picked),
            *in_values(math.prod(x.shape[axis + depth :])),
        )
        return backend.run_webgl_program(program, [x, indices])

    return move_elements(backend, x, shape_for(x), move)


@register_kernel("OneHot", dtypes=(INT32,), indices=("indices",), form=forms.LastAxes(0))
def one_hot(
    backend: Backend,
    indices: Tensor,
    *,
    depth: int,
    on_value: float = 1,
    off_value: float = 0,
    dtype: Any = INT32,
) -> Tensor:
    if (wanted := as_dtype(dtype)) not in REAL:
        raise DTypeError(f"dtype must be {' or '.join(REAL)}, got {wanted}")
    values = [as_float(on_value, "on_value"), as_float(off_value, "off_value")]
    if wanted is INT32 and not all(value.is_integer() for value in values):
        raise ArgumentError(f"on_value and off_value {values} are not int32: give dtype float32")
    classes = range_kernel(backend, start=0, stop=as_int(depth, "depth", minimum=0), dtype=INT32)
    operands: list[Tensor | float] = [indices.read_as((*indices.shape, 1)), classes, *values]
    dtypes = (INT32, INT32, wanted, wanted)
    return elementwise(
        backend, _ONE_HOT, operands, wanted, operand_dtypes=dtypes, program=OneHotProgram
    )
