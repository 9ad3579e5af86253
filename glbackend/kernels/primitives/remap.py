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
from ...common.views import Axis, View, view_of
from ...engine import Backend, Tensor
from ...glsl import Description
from ...glsl.expression import move_expression

__all__ = ["Axis", "Move", "pad_to", "remap", "transpose"]


@dataclass(frozen=True)
class Move:
    """Reads its input through a view, whose padding gets the value with the bits `fill_bits`."""

    view: View
    shape: Shape
    fill_bits: int = 0

    def run(self, backend: Backend, *inputs: Tensor) -> Tensor:
        return backend.run_webgl_program(self.description(inputs[0].dtype), inputs)

    @lru_cache(maxsize=4096)  # noqa: B019 - a move is a small value, with nothing to leak
    def description(self, dtype: DType) -> Description:
        return Description(
            "Move", self.shape, epilogue=move_expression(self.view, self.fill_bits, dtype)
        )


def remap(
    backend: Backend, x: Tensor, axes: Sequence[Axis], offset: int = 0, fill: Any = 0
) -> Tensor:
    """Read `x` along `axes`, from the flat index `offset` on. Works for every dtype."""
    shape = tuple(axis.extent for axis in axes)
    if x.dtype is STRING:
        return _remap_strings(backend, x, axes, offset, fill)
    if x.dtype is COMPLEX64:
        if fill and any(axis.is_padded for axis in axes):
            raise DTypeError(f"complex64 can be padded only with 0, not {fill}")
        doubled = [*(axis._replace(stride=2 * axis.stride) for axis in axes), Axis(2, 1)]
        pairs = remap(backend, x.view((*x.shape, 2), FLOAT32), doubled, 2 * offset)
        return pairs.view(shape, COMPLEX64)

    view = view_of(axes, offset)
    if not view.size:
        return backend.upload(np.zeros(shape, x.dtype.numpy))
    if view.size == x.size and view.keeps_places and not view.is_padded:
        return x.view(shape)
    move = Move(view, shape, bits_of(fill, x.dtype) if view.is_padded else 0)
    return backend.run_operation(move, [x], shape, x.dtype)


def transpose(backend: Backend, x: Tensor, perm: Sequence[int]) -> Tensor:
    strides = strides_of(x.shape)
    return remap(backend, x, [Axis(x.shape[axis], strides[axis]) for axis in perm])


def pad_to(
    backend: Backend, x: Tensor, shape: Shape, before: Sequence[int] | None = None, fill: Any = 0
) -> Tensor:
    """Place `x` at `before` in a tensor of `shape`. What sticks out at either end is cut off."""
    starts = before or (0,) * x.ndim
    parts = zip(shape, strides_of(x.shape), starts, x.shape, strict=True)
    axes = [Axis(extent, stride, start, start + size) for extent, stride, start, size in parts]
    return remap(backend, x, axes, fill=fill)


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
