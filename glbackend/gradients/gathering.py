"""Gradients of the lookups: each adds `dy` up at the places that it read."""

from __future__ import annotations

import math

from .. import ops
from ..engine import Tensor, register_gradient
from ..kernels.gathering import gather_axes
from ..shapes import Shape
from .base import Gradients


@register_gradient("GatherV2", inputs_to_save=("indices",), shapes_to_save=("x",))
def gather_grad(
    dy: Tensor, indices: Tensor, x_shape: Shape, axis: int, batch_dims: int
) -> Gradients:
    axis, batch_dims = gather_axes(x_shape, indices.shape, axis, batch_dims)
    batch, picks = math.prod(x_shape[:batch_dims]), math.prod(indices.shape[batch_dims:])
    outer, inner = math.prod(x_shape[batch_dims:axis]), math.prod(x_shape[axis + 1 :])

    def for_x() -> Tensor | None:
        if not dy.size or not x_shape[axis]:
            return None
        updates = dy.reshape(batch, outer, picks, inner).transpose([0, 2, 1, 3])
        if batch == 1:
            rows = updates.reshape(picks, outer, inner)
            sums = ops.unsorted_segment_sum(rows, indices.reshape(picks), x_shape[axis])
        else:
            items = ops.broadcast_to(ops.range(batch, dtype="int32")[:, None], (batch, picks))
            places = ops.stack([items, indices.reshape(batch, picks)], -1)
            sums = ops.scatter_nd(places, updates, (batch, x_shape[axis], outer, inner))
        return sums.reshape(batch, -1, outer, inner).transpose([0, 2, 1, 3]).reshape(x_shape)

    return {"x": for_x}


@register_gradient("GatherNd", inputs_to_save=("indices",), shapes_to_save=("params",))
def gather_nd_grad(dy: Tensor, indices: Tensor, params_shape: Shape) -> Gradients:
    def for_params() -> Tensor | None:
        if not dy.size or not math.prod(params_shape):
            return None
        if not (depth := indices.shape[-1]):  # every pick is the whole of params: a broadcast
            return dy
        updates = dy.reshape(-1, *params_shape[depth:])
        return ops.scatter_nd(indices.reshape(-1, depth), updates, params_shape)

    return {"params": for_params}
