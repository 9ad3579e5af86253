"""Every move of data that is affine in the output's coordinates.

That covers slicing, padding, transposing, reversing and broadcasting, in any combination.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ...common.dtypes import COMPLEX64, FLOAT32, STRING, DType, bits_of
from ...common.errors import DTypeError
from ...common.shapes import Shape, strides_of
from ...common.views import Axis, view_of
from ...engine import Backend, Tensor
from ...glsl import ExpressionProgram
from ...glsl.expression import Expression, Move

__all__ = ["Axis", "MoveProgram", "pad_to", "remap", "transpose"]


@dataclass(frozen=True)
class MoveProgram(ExpressionProgram):
    """Copies its input through a view. The subclasses only say which sort of view it is."""

    output_shape: Shape
    move: Move
    dtype: DType

    @property
    def expression(self) -> Expression:
        return self.move.expression(self.dtype)


class TransposeProgram(MoveProgram):
    """Reorders axes."""


class SliceProgram(MoveProgram):
    """Keeps evenly spaced coordinates of each axis, forwards or backwards."""


class PadProgram(MoveProgram):
    """Surrounds its input with a constant, or crops it."""


class TileProgram(MoveProgram):
    """Repeats its input along its axes."""


def remap(
    backend: Backend,
    x: Tensor,
    axes: Sequence[Axis],
    offset: int = 0,
    fill: Any = 0,
    program: type[MoveProgram] = MoveProgram,
) -> Tensor:
    """Read `x` along `axes`, from the flat index `offset` on. Works for every dtype."""
    shape = tuple([axis.extent for axis in axes])
    if x.dtype is STRING:
        return _remap_strings(backend, x, axes, offset, fill)
    if x.dtype is COMPLEX64:
        if fill and any(axis.is_padded for axis in axes):
            raise DTypeError(f"complex64 can be padded only with 0, not {fill}")
        doubled = [*(axis._replace(stride=2 * axis.stride) for axis in axes), Axis(2, 1)]
        pairs = remap(
            backend, x.read_as((*x.shape, 2), FLOAT32), doubled, 2 * offset, program=program
        )
        return pairs.read_as(shape, COMPLEX64)

    view = view_of(axes, offset)
    if not view.size:
        return backend.inline(b"", shape, x.dtype)
    if view.is_identity and view.size == x.size:
        return x.read_as(shape)
    move = Move(view, bits_of(fill, x.dtype) if view.is_padded else 0)
    return backend.run_webgl_program(program(shape, move, x.dtype), [x])


def transpose(backend: Backend, x: Tensor, perm: Sequence[int]) -> Tensor:
    return remap(backend, x, _transposed_axes(x.shape, tuple(perm)), program=TransposeProgram)


@lru_cache(maxsize=4096)
def _transposed_axes(shape: Shape, perm: tuple[int, ...]) -> tuple[Axis, ...]:
    strides = strides_of(shape)
    return tuple([Axis(shape[axis], strides[axis]) for axis in perm])


def pad_to(
    backend: Backend, x: Tensor, shape: Shape, before: Sequence[int] | None = None, fill: Any = 0
) -> Tensor:
    """Place `x` at `before` in a tensor of `shape`. What sticks out at either end is cut off."""
    starts = before or (0,) * x.ndim
    parts = zip(shape, strides_of(x.shape), starts, x.shape, strict=True)
    axes = [Axis(extent, stride, start, start + size) for extent, stride, start, size in parts]
    return remap(backend, x, axes, fill=fill, program=PadProgram)


def _remap_strings(
    backend: Backend, x: Tensor, axes: Sequence[Axis], offset: int, fill: Any
) -> Tensor:
    shape = tuple(axis.extent for axis in axes)
    backend.check_size(*shape)
    sources, inside = np.full(shape, offset), np.ones(shape, bool)
    for axis, coordinates in zip(axes, np.indices(shape, sparse=True), strict=True):
        sources += (coordinates - axis.start) * axis.stride
        inside &= (axis.start <= coordinates) & (coordinates < axis.stop)
    result = np.full(shape, fill or b"", object)
    result[inside] = x.numpy().ravel()[sources[inside]]
    return backend.upload(result, STRING)
