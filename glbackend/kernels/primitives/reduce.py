"""Reductions over any axes, as a tree of short loops: accurate, and within the loop budget."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from ...common.dtypes import BOOL, FLOAT32, INT32_MAX, INT32_MIN, DType, bits_of
from ...common.shapes import Shape, around_axis, ceil_div, in_values, reduced_shape, round_up
from ...common.symbols import largest, smallest
from ...engine import Backend, Tensor
from ...engine.compound import CompoundProgram, Signature
from ...glsl import Define, Description, GPGPUProgram, Size, Uniform
from ...glsl.description import Body, Promises
from ...glsl.division import Unrouted
from ...glsl.includes import load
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
class _ReducePassProgram(GPGPUProgram):
    variable_names = streams = ("x",)
    exact = True
    output_shape: Shape
    combine: Define[str]
    identity_bits: Uniform[int]
    extent: Size[int]
    chunk_size: Size[int]
    chunks: Size[int]

    @property
    def logits(self) -> tuple[str, ...]:
        """Any spelling of a softmax starts by finding a maximum."""
        return self.variable_names if self.combine == MAX.function else ()


@dataclass(frozen=True)
class ReduceRowsProgram(_ReducePassProgram):
    shader = "reduction/rows.glsl"

    @property
    def loop_steps(self) -> int:
        return self.chunk_size // 4 + 2


@dataclass(frozen=True)
class ReduceColumnsProgram(_ReducePassProgram):
    shader = "reduction/columns.glsl"
    inner: Size[int]
    vectorized: bool

    @property
    def loop_steps(self) -> int:
        return self.chunk_size


@dataclass(frozen=True)
class ReduceProgram(CompoundProgram):
    """Reduces every other axis of `extents`, starting with the first or the second."""

    reducer: Reducer
    dtype: DType
    extents: Shape
    reduces_first: bool

    @classmethod
    def over(
        cls, reducer: Reducer, dtype: DType, axes: Iterable[tuple[bool, int]]
    ) -> ReduceProgram:
        """`axes` are (is reduced, extent). Neighbours of one kind act as one axis."""
        sized = [(is_reduced, extent) for is_reduced, extent in axes if extent > 1]
        runs = [math.prod(extent for _, extent in run) for _, run in groupby(sized, lambda a: a[0])]
        return cls(reducer, dtype, tuple(runs), sized[0][0])

    @property
    def output_shape(self) -> Shape:
        return self.extents[self.reduces_first :: 2]

    def is_reduced(self, axis: int) -> bool:
        return axis % 2 != self.reduces_first

    def outline(self, signature: Signature) -> Description:
        """The number of its passes changes with its size."""
        steps, names = math.prod(self.extents) // math.prod(self.output_shape), ("x",)
        source, promises = load(ReduceColumnsProgram.shader), Promises(streams=names)
        body = Body(source, Unrouted(self, signature), names, (), (), steps, promises)
        return Description("Reduction", self.output_shape, body)

    def run(self, backend: Backend, *inputs: Tensor) -> Tensor:
        x, extents = inputs[0].read_as(self.extents, self.dtype), list(self.extents)
        for axis in filter(self.is_reduced, range(len(extents))):
            while extents[axis] > 1:
                x = _reduce_once(backend, x, self.reducer, *around_axis(tuple(extents), axis))
                extents[axis] = x.shape[1]
        return x


def reduce(
    backend: Backend, x: Tensor, reducer: Reducer, axes: Collection[int], keep_dims: bool = False
) -> Tensor:
    """Reduce over `axes`, which count from the front."""
    shape, program = _reduction_of(x.shape, x.dtype, reducer, tuple(axes), bool(keep_dims))
    if not x.size:
        return fill(backend, shape, reducer.identity(x.dtype), x.dtype)
    return Tensor(
        (backend.run_webgl_program(program, [x]) if program else x).storage, shape, x.dtype
    )


@lru_cache(maxsize=4096)
def _reduction_of(
    shape: Shape, dtype: DType, reducer: Reducer, axes: tuple[int, ...], keep_dims: bool
) -> tuple[Shape, ReduceProgram | None]:
    """The result's shape, and the program, unless no elements are combined."""
    result = reduced_shape(shape, axes, keep_dims)
    if math.prod(result) >= math.prod(shape):
        return result, None
    marked = [(axis in axes, extent) for axis, extent in enumerate(shape)]
    return result, ReduceProgram.over(reducer, dtype, marked)


def chunk_size_for(backend: Backend, lines: int, extent: int, longest: int) -> int:
    """How much of each of so many lines one invocation takes. Shorter chunks keep more busy."""
    costs = backend.device_profile.costs
    fills_device = lines * extent // (4 * costs.busy_invocations)  # each takes four chunks
    if extent > 2 * costs.shortest_chunk:
        longest = smallest(longest, largest(costs.shortest_chunk, fills_device))
    return round_up(ceil_div(extent, ceil_div(extent, longest)), 4)


def _reduce_once(
    backend: Backend, x: Tensor, reducer: Reducer, outer: int, extent: int, inner: int
) -> Tensor:
    longest = _ROW_CHUNK if inner == 1 else _COLUMN_CHUNK
    chunk_size = chunk_size_for(backend, outer * inner, extent, longest)
    chunks = ceil_div(extent, chunk_size)  # so that none is empty
    identity = bits_of(reducer.identity(x.dtype), x.dtype)
    common = ((outer, chunks, inner), reducer.function, identity, extent, chunk_size, chunks)
    program: _ReducePassProgram
    if inner == 1:
        program = ReduceRowsProgram(*common)
    else:
        program = ReduceColumnsProgram(*common, *in_values(inner))
    return backend.run_webgl_program(program, [x], x.dtype)
