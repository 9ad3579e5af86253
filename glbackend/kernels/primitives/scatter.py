"""Sends rows of updates to numbered slots, although a shader can only gather.

Small jobs let every output look at every update. Larger ones sort the updates by slot, find
each slot's last one by binary search, and sum with a segmented scan. The cost then depends
neither on the product of the sizes nor on how many updates share a slot.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ...common.dtypes import BOOL, COMPLEX64, FLOAT32, INT32
from ...common.shapes import Shape, in_values
from ...engine import Backend, Tensor
from ...glsl import Define, GPGPUProgram, Size, Uniform
from .elementwise import cast, fill
from .sort import SEARCH_STEPS, sort_pairs

_CHUNK = 16  # a power of two
_MOST_DIRECT_UPDATES = 512
_MOST_DIRECT_WORK = 2**17  # outputs times updates; it takes about as long as a sort's passes


@dataclass(frozen=True)
class SlotsProgram(GPGPUProgram):
    shader = "scatter/slots.glsl"
    variable_names = ("indices",)
    output_shape: Shape
    depth: Define[int]
    extents: Size[tuple[int, ...]]
    batch_size: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.depth


@dataclass(frozen=True)
class _RowsProgram(GPGPUProgram):
    output_shape: Shape
    inner: Size[int]
    vectorized: bool


@dataclass(frozen=True)
class DirectScatterProgram(_RowsProgram):
    shader = "scatter/direct.glsl"
    variable_names = ("slots", "updates", "base")
    count: Size[int]
    replace: Size[bool]

    @property
    def loop_steps(self) -> int:
        return self.count


@dataclass(frozen=True)
class EndsProgram(GPGPUProgram):
    shader = "scatter/ends.glsl"
    variable_names = ("pairs",)
    loop_steps = SEARCH_STEPS
    output_shape: Shape
    count: Size[int]


@dataclass(frozen=True)
class ReplaceProgram(_RowsProgram):
    shader = "scatter/replace.glsl"
    variable_names = ("pairs", "ends", "updates", "base")


@dataclass(frozen=True)
class SegmentsProgram(_RowsProgram):
    shader = "scatter/segments.glsl"
    exact = True  # sums
    variable_names = ("pairs", "ends", "entries", "carries")
    loop_steps = _CHUNK
    span: Uniform[int]
    spacing: Uniform[int] = 1
    at_ends: Uniform[bool] = False
    has_carries: Uniform[bool] = False
    chunk_size: Define[int] = _CHUNK


def slots_of(
    backend: Backend, indices: Tensor, count: int, extents: Shape, batches: int = 1
) -> Tensor:
    """Number `count` tuples of coordinates within [batches, *extents]; -1 if out of range."""
    if len(extents) == 1 and batches == 1:
        return indices.read_as((count,))  # a slot that does not exist is never looked for
    program = SlotsProgram((count,), len(extents), extents, count // max(batches, 1))
    return backend.run_webgl_program(program, [indices], INT32)


def scatter(
    backend: Backend, slots: Tensor, updates: Tensor, shape: Shape, base: Tensor | None = None
) -> Tensor:
    """Send row `i` of `updates` to row `slots[i]` of a tensor of `shape`, if there is one.

    Without `base`, a row is the sum of its updates. With it, a row is its last update, or else
    the row of `base`.
    """
    count, size, dtype = slots.size, math.prod(shape), updates.dtype
    if dtype is COMPLEX64:
        parts = None if base is None else base.read_as((*shape, 2), FLOAT32)
        result = scatter(
            backend, slots, updates.read_as((updates.size, 2), FLOAT32), (*shape, 2), parts
        )
        return result.read_as(shape, dtype)
    if not updates.size or not size:
        return fill(backend, shape, 0, dtype) if base is None else base.read_as(shape)
    if dtype is BOOL and base is None:
        return cast(backend, scatter(backend, slots, cast(backend, updates, INT32), shape), BOOL)

    backend.check_size(size)  # before sorting for it
    inner = updates.size // count
    width, vectorized = in_values(inner)
    work = size // inner * width * count
    if count <= 2 or (count <= _MOST_DIRECT_UPDATES and work <= _MOST_DIRECT_WORK):
        direct = DirectScatterProgram(shape, width, vectorized, count, base is not None)
        inputs = [slots, updates, updates if base is None else base]
        return backend.run_webgl_program(direct, inputs, dtype)

    pairs = sort_pairs(backend, slots.read_as((1, count)), count)
    ends = backend.run_webgl_program(EndsProgram((size // inner,), count), [pairs])
    if base is not None:
        program = ReplaceProgram(shape, width, vectorized)
        return backend.run_webgl_program(program, [pairs, ends, updates, base], dtype)
    sums = SegmentsProgram(shape, width, vectorized, span=1, at_ends=True)
    return _sum_segments(backend, sums, pairs, ends, updates.read_as((count, inner)))


def _sum_segments(
    backend: Backend, program: SegmentsProgram, pairs: Tensor, ends: Tensor, entries: Tensor
) -> Tensor:
    """Run one level of the scan, after the levels above it that give its carries."""
    count, inner = entries.shape
    carries = entries
    if chunks := (count - 1) // _CHUNK:  # nothing follows the last chunk
        each_chunk = replace(program, output_shape=(chunks, inner), at_ends=False)
        inputs = [pairs, ends, entries, entries]
        tails = backend.run_webgl_program(
            replace(each_chunk, spacing=_CHUNK), inputs, entries.dtype
        )
        above = replace(each_chunk, span=program.span * _CHUNK)
        carries = _sum_segments(backend, above, pairs, ends, tails)
        program = replace(program, has_carries=True)
    return backend.run_webgl_program(program, [pairs, ends, entries, carries], entries.dtype)
