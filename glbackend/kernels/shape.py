"""Kernels that change a tensor's shape or the order of its elements."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..common.dtypes import ANY, COMPLEX64, INT32, STRING
from ..common.errors import ArgumentError
from ..common.shapes import (
    Shape,
    as_axis,
    as_choice,
    as_int,
    as_ints,
    as_shape,
    broadcast_shapes,
    broadcast_strides,
    check_rank,
    infer_shape,
    strides_of,
)
from ..engine import Backend, Tensor, forms, register_kernel
from ..engine.calls import Call
from .primitives.elementwise import IDENTITY, elementwise
from .primitives.remap import Axis, TileProgram, remap, transpose


def _transposition(call: Call) -> forms.Form:
    x = call.inputs["x"]
    order = tuple(as_axis(axis, x.ndim) for axis in as_ints(call.attrs["perm"], "perm", x.ndim))
    return forms.Transposition(x.shape, order)


def _block_transposition(call: Call) -> forms.Form:
    return forms.Transposition(*depth_to_space_plan(call.inputs["x"].shape, **call.attrs)[:2])


def _repetition(call: Call) -> forms.Form:
    return forms.Repeated(as_ints(call.attrs["reps"], "reps", call.inputs["x"].ndim))


@register_kernel("Identity", dtypes=ANY, form=forms.Reshaping())
def identity(backend: Backend, x: Tensor) -> Tensor:
    return x.read_as(x.shape)


@register_kernel("Reshape", dtypes=ANY, form=forms.Reshaping())
def reshape(backend: Backend, x: Tensor, *, shape: Sequence[int]) -> Tensor:
    return x.read_as(infer_shape(shape, x.shape))


@register_kernel("Transpose", dtypes=ANY, form=_transposition)
def transpose_kernel(backend: Backend, x: Tensor, *, perm: Sequence[int]) -> Tensor:
    order = [as_axis(axis, x.ndim, "perm") for axis in as_ints(perm, "perm", x.ndim)]
    if len(set(order)) != x.ndim:
        raise ArgumentError(f"perm {order} must name each axis of shape {x.shape} once")
    return transpose(backend, x, order)


@register_kernel("BroadcastTo", dtypes=ANY, form=forms.Elementwise(shape_attr="shape"))
def broadcast_to(backend: Backend, x: Tensor, *, shape: Sequence[int]) -> Tensor:
    target = as_shape(shape)
    strides = broadcast_strides(x.shape, target)
    if x.dtype in (COMPLEX64, STRING) or x.size == math.prod(target):
        return remap(backend, x, list(map(Axis, target, strides)))
    return elementwise(backend, IDENTITY, [x], x.dtype, shape=target)  # jit can fuse this one


@register_kernel("BroadcastArgs", dtypes=(INT32,), host=True)
def broadcast_args(backend: Backend, s0: Tensor, s1: Tensor) -> Tensor:
    check_rank(s0.shape, "s0", 1)
    check_rank(s1.shape, "s1", 1)
    return backend.upload(broadcast_shapes(as_shape(s0, "s0"), as_shape(s1, "s1")), INT32)


@register_kernel("ExpandDims", dtypes=ANY, form=forms.Reshaping())
def expand_dims(backend: Backend, input: Tensor, *, dim: int = 0) -> Tensor:
    axis = as_axis(dim, input.ndim + 1)
    return input.read_as((*input.shape[:axis], 1, *input.shape[axis:]))


@register_kernel("Tile", dtypes=ANY, form=_repetition)
def tile(backend: Backend, x: Tensor, *, reps: Sequence[int]) -> Tensor:
    axes, shape = [], []
    counts = as_ints(reps, "reps", x.ndim, minimum=0)
    for count, extent, stride in zip(counts, x.shape, strides_of(x.shape), strict=True):
        axes += [Axis(count, 0), Axis(extent, stride)]
        shape.append(count * extent)
    return remap(backend, x, axes, program=TileProgram).read_as(tuple(shape))


@register_kernel("DepthToSpace", dtypes=ANY, form=_block_transposition)
def depth_to_space(
    backend: Backend, x: Tensor, *, block_size: int, data_format: str = "NHWC"
) -> Tensor:
    split, perm, shape = depth_to_space_plan(x.shape, block_size, data_format)
    return transpose(backend, x.read_as(split), perm).read_as(shape)


def depth_to_space_plan(
    shape: Shape, block_size: int, data_format: str
) -> tuple[Shape, tuple[int, ...], Shape]:
    """DepthToSpace as a reshape, a transposition and another reshape."""
    check_rank(shape, "x", 4)
    block = as_int(block_size, "block_size", minimum=1)
    channels_last = as_choice(data_format, "data_format", ("NHWC", "NCHW")) == "NHWC"
    batch, height, width, depth = shape if channels_last else (shape[0], *shape[2:], shape[1])
    channels, rest = divmod(depth, block * block)
    if rest:
        raise ArgumentError(f"depth {depth} is not a multiple of block_size {block} squared")
    area = (height * block, width * block)
    if channels_last:
        split = (batch, height, width, block, block, channels)
        return split, (0, 1, 3, 2, 4, 5), (batch, *area, channels)
    split = (batch, block, block, channels, height, width)
    return split, (0, 3, 4, 1, 5, 2), (batch, channels, *area)
