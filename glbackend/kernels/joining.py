"""Kernels that join any number of tensors."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ..common.dtypes import ANY, COMPLEX64, FLOAT32, STRING, DType, promote
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_axis, check_shape
from ..common.views import padded_view
from ..engine import Backend, Tensor, forms, register_kernel
from ..glsl import ExpressionProgram
from ..glsl.expression import Expression, Load, Term, Within
from .primitives.elementwise import cast
from .primitives.remap import pad_to
from .shape import expand_dims

# Every texel fetches from every input, so a tree of narrow passes is faster than one wide pass.
# It also needs few programs.
_INPUTS_A_PASS = 4


@dataclass(frozen=True)
class ConcatProgram(ExpressionProgram):
    """Sets matrices of these widths side by side."""

    rows: int
    widths: Shape

    @property
    def output_shape(self) -> Shape:
        return self.rows, sum(self.widths)

    @property
    def expression(self) -> Expression:
        """Pad each matrix to the full width, and take each element from the one that has it."""
        terms: list[Term] = []
        starts = accumulate(self.widths[:-1], initial=0)
        for place, (width, start) in enumerate(zip(self.widths, starts, strict=True)):
            views = (padded_view((self.rows, width), self.output_shape, (0, start)),)
            terms.append(Load(place, views))
            if place:
                terms.append(Within(views, (len(terms) - 1, len(terms) - 2)))
        return tuple(terms)


@register_kernel("Concat", dtypes=ANY, form=forms.Join("axis"))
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
    count = 2 if backend.device_profile.costs.has_few_registers else _INPUTS_A_PASS
    while len(parts) > 1:
        starts = range(0, len(parts), count)
        parts = [_side_by_side(backend, parts[start : start + count]) for start in starts]
    return parts[0].read_as(shape, dtype)


@register_kernel("Pack", dtypes=ANY, form=forms.Join("axis"))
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
        x = x.read_as((x.size, 2), FLOAT32)
    elif dtype is COMPLEX64:
        x = pad_to(backend, cast(backend, x, FLOAT32).read_as((x.size, 1)), (x.size, 2))
    else:
        x = cast(backend, x, dtype)
    return x.read_as((rows, x.size // max(rows, 1)))


def _side_by_side(backend: Backend, parts: list[Tensor]) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    widths = tuple(part.shape[1] for part in parts)
    return backend.run_webgl_program(ConcatProgram(parts[0].shape[0], widths), parts)
