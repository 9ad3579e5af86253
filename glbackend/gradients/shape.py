"""Gradients of the kernels that move elements about."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ops
from ..common.shapes import Shape, as_ints
from ..engine import Tensor
from ..engine.gradient_sums import only_reshapes
from ..kernels.shape import depth_to_space_plan
from .base import Gradients, register_gradient


@register_gradient("Identity")
@register_gradient("BroadcastTo")
def identity_grad(dy: Tensor) -> Gradients:
    return {"x": lambda: dy}


@register_gradient("Reshape", shapes_to_save=("x",))
@only_reshapes
def reshape_grad(dy: Tensor, x_shape: Shape) -> Gradients:
    return {"x": lambda: ops.reshape(dy, x_shape)}


@register_gradient("Transpose")
def transpose_grad(dy: Tensor, perm: Sequence[int]) -> Gradients:
    return {"x": lambda: _undo_transpose(dy, perm)}


@register_gradient("ExpandDims", shapes_to_save=("input",))
@only_reshapes
def expand_dims_grad(dy: Tensor, input_shape: Shape) -> Gradients:
    return {"input": lambda: ops.reshape(dy, input_shape)}


@register_gradient("Tile", shapes_to_save=("x",))
def tile_grad(dy: Tensor, x_shape: Shape, reps: Sequence[int]) -> Gradients:
    pairs = zip(as_ints(reps, "reps", dy.ndim), x_shape, strict=True)
    split = [extent for pair in pairs for extent in pair]
    return {"x": lambda: ops.sum(dy.reshape(split), range(0, len(split), 2))}


@register_gradient("DepthToSpace", shapes_to_save=("x",))
def depth_to_space_grad(dy: Tensor, x_shape: Shape, block_size: int, data_format: str) -> Gradients:
    split, perm, _ = depth_to_space_plan(x_shape, block_size, data_format)
    blocks = [split[axis] for axis in perm]
    return {"x": lambda: _undo_transpose(dy.reshape(blocks), perm).reshape(x_shape)}


def _undo_transpose(x: Tensor, perm: Sequence[int]) -> Tensor:
    order = as_ints(perm, "perm")
    return ops.transpose(x, sorted(range(x.ndim), key=lambda axis: order[axis] % x.ndim))
