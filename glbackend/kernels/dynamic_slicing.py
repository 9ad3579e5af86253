"""Kernels that read or replace a block whose place is itself a tensor, so `jit` can vary it."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..common.dtypes import ANY, COMPLEX64, FLOAT32, NUMERIC
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import Shape, as_ints, ceil_div, in_values
from ..engine import Backend, Tensor, forms, register_kernel
from ..engine.compound import CompoundProgram
from ..glsl import Define, GPGPUProgram, Size
from .primitives.move import move_elements


@dataclass(frozen=True)
class _BlockProgram(GPGPUProgram):
    """slicing/block.glsl explains the fields."""

    output_shape: Shape
    rank: Define[int]
    aligned: Define[bool]
    origins: Size[tuple[int, ...]]
    extents: Size[tuple[int, ...]]
    sizes: Size[tuple[int, ...]]
    units: Size[tuple[int, ...]]


@dataclass(frozen=True)
class DynamicSliceProgram(_BlockProgram):
    shader = "slicing/dynamic_slice.glsl"
    variable_names = ("x", "starts")


@dataclass(frozen=True)
class DynamicUpdateSliceProgram(_BlockProgram):
    shader = "slicing/dynamic_update_slice.glsl"
    variable_names = ("x", "update", "starts")


@dataclass(frozen=True)
class PatchValuesProgram(DynamicUpdateSliceProgram):
    shader = "slicing/patch_values.glsl"
    exact = True  # these go into an argument, so they must stay exact


@dataclass(frozen=True)
class PatchProgram(_BlockProgram):
    shader = "slicing/patch.glsl"
    variable_names = ("values", "starts")
    patches: int


@dataclass(frozen=True)
class SliceUpdateProgram(CompoundProgram):
    """Its inputs are x, the update and the starts."""

    output_shape: Shape

    def run(self, backend: Backend, *inputs: Tensor) -> Tensor:
        x, update, _ = inputs
        program = DynamicUpdateSliceProgram(x.shape, **_block_fields(x.shape, update.shape))
        return backend.run_webgl_program(program, inputs)


@dataclass(frozen=True)
class SlicePatchProgram(CompoundProgram):
    """The same, for a capture that lets the last pass draw into x's own texture.

    A pass cannot read the texture that it draws into, so an earlier one works out the new values
    of the texels that the block touches.
    """

    output_shape: Shape

    def run(self, backend: Backend, *inputs: Tensor) -> Tensor:
        x, update, starts = inputs
        fields = _block_fields(x.shape, update.shape)
        *outer, run = map(operator.mul, fields["sizes"], fields["units"])
        # A run of elements touches the most texels if it starts in the last lane of one.
        texels = math.prod(outer) * (run if fields["aligned"] else ceil_div(3 + run, 4))
        values = backend.run_webgl_program(PatchValuesProgram((texels, 4), **fields), inputs)
        return backend.run_webgl_program(
            PatchProgram(x.shape, **fields, patches=math.prod(outer)), [values, starts]
        )


@register_kernel("DynamicSlice", dtypes=ANY, indices=("starts",), form=forms.DynamicBlock())
def dynamic_slice(backend: Backend, x: Tensor, starts: Tensor, *, sizes: Sequence[int]) -> Tensor:
    block = as_ints(sizes, "sizes", minimum=0)
    _check_block(x.shape, block, "sizes", starts)
    if block == x.shape:
        return x.read_as(block)

    def move(x: Tensor) -> Tensor:
        shape = (*block, *x.shape[len(block) :])
        program = DynamicSliceProgram(shape, **_block_fields(x.shape, shape))
        return backend.run_webgl_program(program, [x, starts])

    return move_elements(backend, x, block, move)


@register_kernel(
    "DynamicUpdateSlice", dtypes=NUMERIC, indices=("starts",), form=forms.DynamicBlock()
)
def dynamic_update_slice(backend: Backend, x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    shape, dtype = x.shape, x.dtype
    _check_block(shape, update.shape, "the update's shape", starts)
    if update.dtype is not dtype:
        raise DTypeError(f"update is {update.dtype}, but x is {dtype}")
    if update.shape == shape:
        return update.read_as(shape)
    if not update.size:
        return x.read_as(shape)
    if dtype is COMPLEX64:
        x, update = (item.read_as((*item.shape, 2), FLOAT32) for item in (x, update))
    updated = backend.run_webgl_program(SliceUpdateProgram(x.shape), [x, update, starts])
    return updated.read_as(shape, dtype)


def _check_block(shape: Shape, block: Shape, name: str, starts: Tensor) -> None:
    if starts.shape != (len(shape),):
        raise ArgumentError(
            f"starts must hold one integer for each axis of {shape}, but has shape {starts.shape}"
        )
    if len(block) != len(shape) or any(map(operator.gt, block, shape)):
        raise ArgumentError(f"{name} {block} must have the rank of {shape}, and fit inside it")


def _block_fields(shape: Shape, block: Shape) -> dict[str, Any]:
    """The fields of `_BlockProgram`, with the axes merged as in slicing/block.glsl."""
    # An entry is [origin, extent, size, unit]. The first gathers the leading axes that the block
    # spans, so its start is always 0.
    axes = [[0, 1, 1, 1]]
    for axis, (extent, size) in enumerate(zip(shape, block, strict=True)):
        if size == extent:
            axes[-1][-1] *= extent
        else:
            axes.append([axis, extent, size, 1])
    if axes[0][-1] == 1:
        del axes[0]
    axes[-1][-1], aligned = in_values(axes[-1][-1])
    columns = zip(("origins", "extents", "sizes", "units"), zip(*axes, strict=True), strict=True)
    return {"rank": len(axes), "aligned": aligned, **dict(columns)}
