"""One program for every move of data that is affine in the output's coordinates.

That covers slicing, padding, transposing, reversing and broadcasting, in any combination.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...dtypes import COMPLEX64, FLOAT32, STRING, bits_of
from ...engine import Backend, Tensor
from ...errors import DTypeError
from ...glsl import Define, GPGPUProgram, Size, Uniform
from ...shapes import Shape, strides_of


class Axis(NamedTuple):
    """An output axis. Coordinate `c` moves `(c - start) * stride` elements through the input.

    Coordinates outside `start <= c < stop` get the fill value; by default there are none.
    """

    extent: int
    stride: int
    start: int = 0
    stop: int = 2**30

    @property
    def is_padded(self) -> bool:
        return self.start > 0 or self.stop < self.extent


@dataclass(frozen=True)
class RemapProgram(GPGPUProgram):
    shader = "remap/strided.glsl"
    variable_names = ("x",)
    output_shape: Shape
    rank: Define[int]
    last_axis: Define[str]
    padded: Define[bool]
    offset: Size[int]
    extents: Size[tuple[int, ...]]
    strides: Size[tuple[int, ...]]
    starts: Size[tuple[int, ...]]
    stops: Size[tuple[int, ...]]
    fill_bits: Uniform[int]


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

    offset -= sum(axis.start * axis.stride for axis in axes)
    merged = _merge(axes)
    padded = any(axis.is_padded for axis in merged)
    in_order = len(merged) == 1 and (merged[0].stride == 1 or x.size == 1)
    if in_order and not padded and not offset and math.prod(shape) == x.size:
        return x.view(shape)
    extents, strides, starts, stops = zip(*merged, strict=True)
    program = RemapProgram(
        shape,
        len(merged),
        _last_axis_mode(merged, offset),
        padded,
        (offset + 2**31) % 2**32 - 2**31,  # the shader's sums wrap around in the same way
        extents,
        strides,
        starts,
        stops,
        bits_of(fill, x.dtype) if padded else 0,
    )
    return backend.run_webgl_program(program, [x], x.dtype)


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


def _merge(axes: Sequence[Axis]) -> list[Axis]:
    """Join neighbours that run on from each other, which saves a division each."""
    merged: list[Axis] = []
    for extent, stride, start, stop in axes:
        axis = Axis(extent, stride, max(start, 0), min(stop, extent))
        if extent == 1 and not axis.is_padded:
            continue
        if merged and not axis.is_padded and merged[-1].stride == stride * extent:
            outer = merged.pop()
            axis = Axis(outer.extent * extent, stride, outer.start * extent, outer.stop * extent)
        merged.append(axis)
    return merged or [Axis(1, 0, 0, 1)]


def _last_axis_mode(axes: list[Axis], offset: int) -> str:
    *outer, last = axes
    if outer and last.extent % 4:
        return "SCATTERED"
    if last.stride != 1:
        return "STRIDED"
    return "CONTIGUOUS" if offset % 4 or any(axis.stride % 4 for axis in outer) else "ALIGNED"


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
