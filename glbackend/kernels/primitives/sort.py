"""A stable merge sort of each row of a matrix, which can drop all but the first few as it goes."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...common.dtypes import INT32
from ...common.shapes import Shape, round_up
from ...common.symbols import derive
from ...engine import Backend, Tensor
from ...glsl import GPGPUProgram, Size, Uniform

SEARCH_STEPS = 31  # enough for a binary search of any tensor
_BLOCK = 8  # the pairs that an invocation writes, two to a texel


@dataclass(frozen=True)
class FirstRunsProgram(GPGPUProgram):
    shader = "sorting/first_runs.glsl"
    variable_names = ("x",)
    block_texels = _BLOCK // 2
    loop_steps = _BLOCK // 2
    output_shape: Shape
    extent: Size[int]
    runs: Size[int]
    flip: Uniform[int]


@dataclass(frozen=True)
class _MergeProgram(GPGPUProgram):
    variable_names = ("pairs",)
    output_shape: Shape
    # Uniforms, so that a sort that runs often does not compile a program for each of its passes.
    row_length: Uniform[int]
    run: Uniform[int]
    merged_run: Uniform[int]


@dataclass(frozen=True)
class MergeProgram(_MergeProgram):
    shader = "sorting/merge.glsl"
    block_texels = _BLOCK // 2
    loop_steps = SEARCH_STEPS + _BLOCK // 2
    blocks_per_row: Uniform[int]


@dataclass(frozen=True)
class MergeStripsProgram(_MergeProgram):
    shader = "sorting/merge_strips.glsl"
    loop_steps = 2
    group_width: int
    strip: int


def padded_length(extent: int) -> int:
    """The pairs that a row of this many elements starts out as."""
    return round_up(extent, _BLOCK)


def sort_pairs(backend: Backend, x: Tensor, keep: int, descending: bool = False) -> Tensor:
    """Sort each row of [rows, extent] into int32 [rows, at least `keep`, 2].

    A pair is a key of `sorting/order.glsl` (with its bits flipped if `descending`) and the
    place that it came from. Pairs past the first `keep` mean nothing.
    """
    rows, extent = x.shape
    length, run = padded_length(extent), _BLOCK
    first = FirstRunsProgram((rows, length, 2), extent, length // _BLOCK, -int(descending))
    pairs = backend.run_webgl_program(first, [x], INT32)
    while run < length:
        merged_run = min(2 * run, round_up(keep, _BLOCK))
        groups, rest = divmod(length, 2 * run)
        merged = groups * merged_run + min(rest, merged_run)
        pairs = _merge(backend, pairs, merged, run, merged_run)
        length, run = merged, merged_run
    return pairs


def _merge(backend: Backend, pairs: Tensor, merged: int, run: int, merged_run: int) -> Tensor:
    """`merged` is the length of the result's rows."""
    (rows, length, _), profile = pairs.shape, backend.device_profile
    shape, sizes = (rows, merged, 2), (length, run, merged_run)
    program: _MergeProgram
    if profile.has_strips:
        longest = profile.longest_strip(rows * merged // 2)
        strip = derive(_strip_within_runs, longest, merged // 2, merged_run // 2)
        program = MergeStripsProgram(
            (rows, merged // 2, 4), *sizes, profile.costs.group_width, strip
        )
    else:
        program = MergeProgram(shape, *sizes, merged // _BLOCK)
    return backend.run_webgl_program(program, [pairs]).read_as(shape)


def _strip_within_runs(longest: int, row_texels: int, run_texels: int) -> int:
    if row_texels <= run_texels:
        return min(longest, row_texels)
    return math.gcd(run_texels, 1 << (longest.bit_length() - 1))
