"""Reductions over any axes, as a tree of short loops: accurate, and within the loop budget."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from ...dtypes import BOOL, FLOAT32, INT32_MAX, INT32_MIN, DType, bits_of
from ...engine import Backend, Tensor
from ...glsl import Define, GPGPUProgram, Size, Uniform
from ...shapes import Shape, around_axis, ceil_div, in_values, reduced_shape, round_up
from .elementwise import fill

_ROW_CHUNK = 512
_COLUMN_CHUNK = 128


class Reducer(NamedTuple):
    """A function of `elementwise/arithmetic.glsl`, and its identity element."""

    function: str
    float_identity: float
    integer_identity: int

    def identity(self, dtype: DType) -> float:
        if dtype is BOOL:
            return self.integer_identity > 0
        return self.float_identity if dtype is FLOAT32 else self.integer_identity


SUM = Reducer("opAdd", 0.0, 0)
PRODUCT = Reducer("opMultiply", 1.0, 1)
MAX = Reducer("opMaximum", -math.inf, INT32_MIN)
MIN = Reducer("opMinimum", math.inf, INT32_MAX)


@dataclass(frozen=True)
class _ReduceProgram(GPGPUProgram):
    variable_names = ("x",)
    output_shape: Shape
    combine: Define[str]
    identity_bits: Uniform[int]
    extent: Size[int]
    chunk_size: Size[int]
    chunks: Size[int]


@dataclass(frozen=True)
class ReduceRowsProgram(_ReduceProgram):
    shader = "reduction/rows.glsl"
    ragged: Define[bool]

    @property
    def loop_steps(self) -> int:
        return self.chunk_size // 4 + 2


@dataclass(frozen=True)
class ReduceColumnsProgram(_ReduceProgram):
    shader = "reduction/columns.glsl"
    inner: Size[int]
    vectorized: bool

    @property
    def loop_steps(self) -> int:
        return self.chunk_size


def reduce(
    backend: Backend, x: Tensor, reducer: Reducer, axes: Collection[int], keep_dims: bool = False
) -> Tensor:
    """Reduce over `axes`, which count from the front."""
    shape = reduced_shape(x.shape, axes, keep_dims)
    if not x.size:
        return fill(backend, shape, reducer.identity(x.dtype), x.dtype)
    # Neighbouring axes that are all reduced, or all kept, act as one.
    sized = [(axis in axes, size) for axis, size in enumerate(x.shape) if size > 1]
    runs = [
        (key, math.prod(size for _, size in run)) for key, run in groupby(sized, lambda a: a[0])
    ]
    extents = [size for _, size in runs]
    for position, (is_reduced, _) in enumerate(runs):
        while is_reduced and extents[position] > 1:
            x = _reduce_once(backend, x, reducer, *around_axis(tuple(extents), position))
            extents[position] = x.shape[1]
    return x.view(shape)


def _reduce_once(
    backend: Backend, x: Tensor, reducer: Reducer, outer: int, extent: int, inner: int
) -> Tensor:
    chunks = ceil_div(extent, _ROW_CHUNK if inner == 1 else _COLUMN_CHUNK)
    chunk_size = round_up(ceil_div(extent, chunks), 4)
    chunks = ceil_div(extent, chunk_size)  # so that none is empty
    identity = bits_of(reducer.identity(x.dtype), x.dtype)
    common = ((outer, chunks, inner), reducer.function, identity, extent, chunk_size, chunks)
    program: _ReduceProgram
    if inner == 1:
        program = ReduceRowsProgram(*common, extent % 4 != 0)
    else:
        program = ReduceColumnsProgram(*common, *in_values(inner))
    return backend.run_webgl_program(program, [x], x.dtype)
