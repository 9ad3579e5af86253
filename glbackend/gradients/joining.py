"""Gradients of the kernels that join tensors."""

from __future__ import annotations

from functools import partial
from itertools import accumulate

from .. import ops
from ..common.shapes import Shape, as_axis
from ..engine import Tensor
from .base import Gradients, register_gradient


@register_gradient("Concat", shapes_to_save=("tensors",))
def concat_grad(dy: Tensor, tensors_shape: list[Shape], axis: int) -> Gradients:
    axis = as_axis(axis, dy.ndim)
    starts = accumulate((shape[axis] for shape in tensors_shape), initial=0)
    parts = zip(starts, tensors_shape, strict=False)
    return {"tensors": [partial(ops.slice, dy, [0] * axis + [at], shape) for at, shape in parts]}


@register_gradient("Pack")
def pack_grad(dy: Tensor, axis: int) -> Gradients:
    axis = as_axis(axis, dy.ndim)

    def part(index: int) -> Tensor:
        return dy[(*[slice(None)] * axis, index)]

    return {"tensors": [partial(part, index) for index in range(dy.shape[axis])]}
