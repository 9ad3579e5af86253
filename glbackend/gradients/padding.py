"""Gradients of the kernels that pad."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import ops
from ..common.shapes import Shape
from ..engine import Tensor
from ..kernels.padding import Pairs, as_pairs
from .base import Gradients, register_gradient


@register_gradient("PadV2", shapes_to_save=("x",))
def pad_grad(dy: Tensor, x_shape: Shape, paddings: Pairs) -> Gradients:
    begin = [before for before, _ in as_pairs(paddings, "paddings", dy.ndim)]
    return {"x": lambda: ops.slice(dy, begin, x_shape)}


@register_gradient("MirrorPad")
def mirror_pad_grad(dy: Tensor, paddings: Pairs, mode: str) -> Gradients:
    def for_x() -> Tensor:
        dx = dy
        for axis, (before, after) in enumerate(as_pairs(paddings, "paddings", dy.ndim)):
            dx = _fold(dx, axis, before, after, gap=int(mode == "reflect"))
        return dx

    return {"x": for_x}


def _fold(dy: Tensor, axis: int, before: int, after: int, gap: int) -> Tensor:
    """Add the margins of one axis onto the elements they mirror, which start `gap` inside."""
    left, dx, right = ops.split(dy, [before, -1, after], axis)
    extent = dx.shape[axis]
    for margin, start in ((left, gap), (right, extent - gap - after)):
        if width := margin.shape[axis]:
            paddings = [(0, 0)] * dy.ndim
            paddings[axis] = (start, extent - start - width)
            dx = dx + ops.pad(ops.reverse(margin, axis), paddings)
    return dx


@register_gradient("Diag", shapes_to_save=("x",))
def diag_grad(dy: Tensor, x_shape: Shape) -> Gradients:
    return {"x": lambda: dy.reshape(dy.size)[:: math.prod(x_shape) + 1].reshape(x_shape)}


@register_gradient("SpaceToBatchND")
def space_to_batch_grad(dy: Tensor, block_shape: Sequence[int], paddings: Pairs) -> Gradients:
    return {"x": lambda: ops.batch_to_space_nd(dy, block_shape, paddings)}


@register_gradient("BatchToSpaceND")
def batch_to_space_grad(dy: Tensor, block_shape: Sequence[int], crops: Pairs) -> Gradients:
    return {"x": lambda: ops.space_to_batch_nd(dy, block_shape, crops)}
