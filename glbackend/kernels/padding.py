"""Kernels that pad, and those that pad or crop while they rearrange."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common.dtypes import ANY, COMPLEX64, FLOAT32, STRING, to_array
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_choice, as_ints
from ..engine import Backend, Tensor, forms, register_kernel, run_kernel
from ..engine.calls import Call
from ..glsl import Define, GPGPUProgram, Size, Uniform
from .joining import pack
from .primitives.move import move_elements
from .primitives.remap import pad_to, transpose
from .slicing import unpack

Pairs = Sequence[Sequence[int]]


@dataclass(frozen=True)
class MirrorPadProgram(GPGPUProgram):
    shader = "padding/mirror.glsl"
    variable_names = ("x",)
    output_shape: Shape
    rank: Define[int]
    extents: Size[tuple[int, ...]]
    before: Size[tuple[int, ...]]
    padded_extents: Size[tuple[int, ...]]
    repeats_edge: Uniform[int]
    vectorized: bool


def as_pairs(value: Any, name: str, count: int) -> list[tuple[int, ...]]:
    """Check a list of `count` (before, after) pairs."""
    pairs = value.tolist() if hasattr(value, "ndim") else value
    is_list = isinstance(pairs, (list, tuple)) and len(pairs) == count
    if not is_list or not all(isinstance(pair, (list, tuple, np.ndarray)) for pair in pairs):
        raise ArgumentError(f"{name} must be {count} pairs of (before, after), got {pairs!r}")
    return [as_ints(pair, f"a pair in {name}", 2, minimum=0) for pair in pairs]


def _padded_shape(shape: Shape, pairs: Pairs) -> Shape:
    return tuple(extent + sum(pair) for extent, pair in zip(shape, pairs, strict=True))


def _padding(call: Call) -> forms.Form:
    pairs = as_pairs(call.attrs["paddings"], "paddings", call.inputs["x"].ndim)
    return forms.Padded(pairs, call.attrs.get("mode"), call.attrs.get("constant_value", 0))


def _blocks(call: Call) -> forms.Form:
    name = "paddings" if "paddings" in call.attrs else "crops"
    block = as_ints(call.attrs["block_shape"], "block_shape")
    return forms.Blocks(name == "paddings", block, as_pairs(call.attrs[name], name, len(block)))


def _spaced_out(x: Tensor) -> Any:
    """Diag, in other kernels."""
    spaced = run_kernel("PadV2", [x.reshape(x.size, 1)], {"paddings": [(0, 0), (0, x.size)]})
    return spaced.reshape(spaced.size)[: x.size**2].reshape(x.shape + x.shape)


@register_kernel("PadV2", dtypes=ANY, form=_padding)
def pad(backend: Backend, x: Tensor, *, paddings: Pairs, constant_value: Any = 0) -> Tensor:
    pairs = as_pairs(paddings, "paddings", x.ndim)
    if np.ndim(constant_value):
        raise ArgumentError(f"constant_value must be a single value, got {constant_value!r}")
    if x.dtype is STRING:
        constant_value = to_array(constant_value or b"", STRING)[0].item()
    shape, before = _padded_shape(x.shape, pairs), [pair[0] for pair in pairs]
    if x.dtype is COMPLEX64 and constant_value:  # each part has a constant of its own
        constant = to_array(constant_value, COMPLEX64)[0]
        real, imag = unpack(backend, x.read_as((*x.shape, 2), FLOAT32), axis=-1)
        real = pad_to(backend, real, shape, before, constant.real)
        imag = pad_to(backend, imag, shape, before, constant.imag)
        return pack(backend, [real, imag], axis=-1).read_as(shape, COMPLEX64)
    return pad_to(backend, x, shape, before, constant_value)


@register_kernel("MirrorPad", dtypes=ANY, form=_padding)
def mirror_pad(backend: Backend, x: Tensor, *, paddings: Pairs, mode: str = "reflect") -> Tensor:
    pairs = as_pairs(paddings, "paddings", x.ndim)
    repeats_edge = int(as_choice(mode, "mode", ("reflect", "symmetric")) == "symmetric")
    for axis, (extent, pair) in enumerate(zip(x.shape, pairs, strict=True)):
        if max(pair) > (most := max(0, extent - 1 + repeats_edge)):
            raise ArgumentError(
                f"{mode} mode can pad axis {axis} of shape {x.shape} by at most {most}, "
                f"got {list(pair)}"
            )
    shape = _padded_shape(x.shape, pairs)
    if shape == x.shape:
        return x.read_as(shape)
    return move_elements(backend, x, shape, lambda x: _mirror(backend, x, pairs, repeats_edge))


def _mirror(backend: Backend, x: Tensor, pairs: Pairs, repeats_edge: int) -> Tensor:
    # The axes before the first padded one act as one, and so do those after the last.
    padded_axes = [axis for axis, pair in enumerate(pairs) if any(pair)]
    first, stop = padded_axes[0], padded_axes[-1] + 1
    extents = (math.prod(x.shape[:first]), *x.shape[first:stop], math.prod(x.shape[stop:]))
    pairs = [(0, 0), *pairs[first:stop], (0, 0)]
    shape = _padded_shape(extents, pairs)
    if vectorized := extents[-1] % 4 == 0:
        extents = (*extents[:-1], extents[-1] // 4)
    before, padded = tuple(pair[0] for pair in pairs), _padded_shape(extents, pairs)
    program = MirrorPadProgram(shape, len(shape), extents, before, padded, repeats_edge, vectorized)
    return backend.run_webgl_program(program, [x])


@register_kernel("Diag", dtypes=ANY, form=forms.Composite(_spaced_out))
def diag(backend: Backend, x: Tensor) -> Tensor:
    # In a flattened square matrix, `size` zeros lie between neighbours on the diagonal.
    spaced = pad_to(backend, x.read_as((x.size, 1)), (x.size, x.size + 1))
    return pad_to(backend, spaced.read_as((spaced.size,)), (x.size**2,)).read_as(x.shape + x.shape)


@register_kernel("SpaceToBatchND", dtypes=ANY, form=_blocks)
def space_to_batch(
    backend: Backend, x: Tensor, *, block_shape: Sequence[int], paddings: Pairs
) -> Tensor:
    block, pairs = _check_blocks(x.shape, block_shape, paddings, "paddings")
    x, count = pad(backend, x, paddings=pairs), len(block)
    batch, spatial, rest = x.shape[0], x.shape[1 : count + 1], x.shape[count + 1 :]
    if any(extent % size for extent, size in zip(spatial, block, strict=True)):
        raise ArgumentError(f"the padded sizes {spatial} are not multiples of block_shape {block}")
    grid = [extent // size for extent, size in zip(spatial, block, strict=True)]
    split = (batch, *_interleave(grid, block), math.prod(rest))
    perm = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)]
    return transpose(backend, x.read_as(split), perm).read_as(
        (batch * math.prod(block), *grid, *rest)
    )


@register_kernel("BatchToSpaceND", dtypes=ANY, form=_blocks)
def batch_to_space(
    backend: Backend, x: Tensor, *, block_shape: Sequence[int], crops: Pairs
) -> Tensor:
    block, pairs = _check_blocks(x.shape, block_shape, crops, "crops")
    count = len(block)
    grid, rest = x.shape[1 : count + 1], x.shape[count + 1 :]
    batch, spare = divmod(x.shape[0], math.prod(block))
    if spare:
        raise ArgumentError(f"a batch of {x.shape[0]} does not fill blocks of shape {block}")
    whole = (batch, *(extent * size for extent, size in zip(grid, block, strict=True)), *rest)
    shape = tuple(extent - sum(pair) for extent, pair in zip(whole, pairs, strict=True))
    if min(shape) < 0:
        raise ArgumentError(f"crops {crops} take more than there is of shape {whole}")
    perm = [count, *_interleave(range(count + 1, 2 * count + 1), range(count)), 2 * count + 1]
    spread = transpose(backend, x.read_as((*block, batch, *grid, math.prod(rest))), perm)
    return pad_to(backend, spread.read_as(whole), shape, [-pair[0] for pair in pairs])


def _check_blocks(shape: Shape, block_shape: Any, margins: Any, name: str) -> tuple[Shape, Pairs]:
    """Return the block, and the margins of every axis."""
    block = as_ints(block_shape, "block_shape", minimum=1)
    if len(block) >= len(shape):
        raise ArgumentError(f"block_shape {block} needs rank {len(block) + 1} or more, got {shape}")
    others = [(0, 0)] * (len(shape) - len(block) - 1)
    return block, [(0, 0), *as_pairs(margins, name, len(block)), *others]


def _interleave(evens: Sequence[int], odds: Sequence[int]) -> list[int]:
    return [item for pair in zip(evens, odds, strict=True) for item in pair]
