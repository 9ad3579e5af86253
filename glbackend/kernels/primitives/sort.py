"""A stable merge sort of each row of a matrix, which can drop all but the first few as it goes."""

from __future__ import annotations

from dataclasses import dataclass

from ...common.dtypes import INT32
from ...common.shapes import Shape, round_up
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
class MergeProgram(GPGPUProgram):
    shader = "sorting/merge.glsl"
    variable_names = ("pairs",)
    block_texels = _BLOCK // 2
    loop_steps = SEARCH_STEPS + _BLOCK // 2
    output_shape: Shape
    # Uniforms, so that a sort that runs often does not compile a program for each of its passes.
    row_length: Uniform[int]
    blocks_per_row: Uniform[int]
    run: Uniform[int]
    merged_run: Uniform[int]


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
        program = MergeProgram((rows, merged, 2), length, merged // _BLOCK, run, merged_run)
        pairs, length, run = backend.run_webgl_program(program, [pairs]), merged, merged_run
    return pairs
