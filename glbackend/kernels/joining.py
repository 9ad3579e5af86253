"""Kernels that join any number of tensors."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ..dtypes import ANY, COMPLEX64, FLOAT32, STRING, DType, promote
from ..engine import Backend, Tensor, register_kernel
from ..errors import ArgumentError
from ..glsl import Define, GPGPUProgram, Size
from ..shapes import Shape, as_axis, ceil_div, check_shape
from .primitives.elementwise import cast
from .primitives.remap import pad_to
from .shape import expand_dims

# Software renderers fetch from every input for every texel, whatever the branches say, so a tree
# of narrow passes is faster there than one wide pass. It also needs few programs.
_INPUTS = ("a", "b", "c", "d")


@dataclass(frozen=True)
class ConcatProgram(GPGPUProgram):
    shader = "joining/concat.glsl"
    output_shape: Shape
    inputs: Define[int]
    aligned: Define[bool]
    edges: Size[tuple[int, ...]]

    @property
    def variable_names(self) -> tuple[str, ...]:
        return _INPUTS[: self.inputs]


@register_kernel("Concat", dtypes=ANY)
def concat(backend: Backend, tensors: list[Tensor], *, axis: int = 0) -> Tensor:
    first = _first_of(tensors)
    axis = as_axis(axis, first.ndim)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for index, item in enumerate(tensors):
        if (item.ndim, item.shape[:axis], item.shape[axis + 1 :]) != (first.ndim, before, after):
            raise ArgumentError(
                f"shapes may differ only along axis {axis}, but tensor 0 has {first.shape} and "
                f"tensor {index} has {item.shape}"
            )
    dtype = promote(*[item.dtype for item in tensors])
    if dtype is STRING:
        return backend.upload(np.concatenate([item.numpy() for item in tensors], axis), STRING)

    shape = (*before, sum(item.shape[axis] for item in tensors), *after)
    backend.check_size(*shape)
    rows = math.prod(before)
    filled = [item for item in tensors if item.size] or [first]
    parts = [_as_matrix(backend, item, rows, dtype) for item in filled]
    while len(parts) > 1:
        starts = range(0, len(parts), len(_INPUTS))
        parts = [_side_by_side(backend, parts[start : start + len(_INPUTS)]) for start in starts]
    return parts[0].view(shape, dtype)


@register_kernel("Pack", dtypes=ANY)
def pack(backend: Backend, tensors: list[Tensor], *, axis: int = 0) -> Tensor:
    shape = _first_of(tensors).shape
    for index, item in enumerate(tensors):
        check_shape(item.shape, f"tensor {index}, like tensor 0,", shape)
    return concat(backend, [expand_dims(backend, item, dim=axis) for item in tensors], axis=axis)


def _first_of(tensors: list[Tensor]) -> Tensor:
    if not isinstance(tensors, list) or not tensors:
        raise ArgumentError("expected a list of one or more tensors")
    return tensors[0]


def _as_matrix(backend: Backend, x: Tensor, rows: int, dtype: DType) -> Tensor:
    """Convert to `dtype`, in rows of 32-bit words."""
    if x.dtype is COMPLEX64:
        x = x.view((x.size, 2), FLOAT32)
    elif dtype is COMPLEX64:
        x = pad_to(backend, cast(backend, x, FLOAT32).view((x.size, 1)), (x.size, 2))
    else:
        x = cast(backend, x, dtype)
    return x.view((rows, x.size // max(rows, 1)))


def _side_by_side(backend: Backend, parts: list[Tensor]) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    rows, widths = parts[0].shape[0], [part.shape[1] for part in parts]
    shape = (rows, sum(widths))
    # A lone row may end in the middle of a texel, since nothing follows it.
    aligned = not any(width % 4 for width in (widths[:-1] if rows == 1 else widths))
    if aligned:
        widths = [ceil_div(width, 4) for width in widths]
    program = ConcatProgram(shape, len(parts), aligned, (0, *accumulate(widths)))
    return backend.run_webgl_program(program, parts)
