"""Gradients of the lookups: each adds `dy` up at the places that it read."""

from __future__ import annotations

import math
from collections.abc import Callable

from .. import ops
from ..common.shapes import Shape, around_axis, strides_of
from ..engine import Tensor
from ..kernels.gathering import gather_axes
from .base import Gradients, register_gradient
from .picks import Picks, sum_at


def _picks(
    dy: Tensor, group: tuple[int, int, int], positions: Callable[[], Tensor]
) -> Picks | None:
    if not dy.size or not math.prod(group):
        return None
    return Picks(dy, group, positions, alone=lambda: sum_at(dy, positions(), group))


@register_gradient("GatherV2", inputs_to_save=("indices",), shapes_to_save=("x",))
def gather_grad(
    dy: Tensor, indices: Tensor, x_shape: Shape, axis: int, batch_dims: int
) -> Gradients:
    axis, batch_dims = gather_axes(x_shape, indices.shape, axis, batch_dims)
    outer, extent, inner = around_axis(x_shape, axis)
    if (batch := math.prod(x_shape[:batch_dims])) == 1:
        return {"x": lambda: _picks(dy, (outer, extent, inner), lambda: indices)}

    def positions() -> Tensor:
        """Each batch item has picks of its own, so they count along all the axes up to `axis`."""
        picked = indices.reshape(batch, 1, -1)
        firsts = ops.range(0, outer * extent, extent, "int32").reshape(batch, -1, 1)
        # A pick that is out of range must stay so, once its row's first position is added.
        return ops.where((picked >= 0) & (picked < extent), picked, -outer * extent) + firsts

    return {"x": lambda: _picks(dy, (1, outer * extent, inner), positions)}


@register_gradient("GatherNd", inputs_to_save=("indices",), shapes_to_save=("params",))
def gather_nd_grad(dy: Tensor, indices: Tensor, params_shape: Shape) -> Gradients:
    if not (depth := indices.shape[-1]):  # every pick is the whole of params: a broadcast
        return {"params": lambda: dy}
    extents = params_shape[:depth]

    def positions() -> Tensor:
        inside = ops.all((indices >= 0) & (indices < extents), -1)
        return ops.where(inside, ops.sum(indices * strides_of(extents), -1), -1)

    def alone() -> Tensor:
        updates = dy.reshape(-1, *params_shape[depth:])
        return ops.scatter_nd(indices.reshape(-1, depth), updates, params_shape)

    group = (1, math.prod(extents), math.prod(params_shape[depth:]))
    is_empty = not dy.size or not math.prod(group)
    return {"params": lambda: None if is_empty else Picks(dy, group, positions, alone)}
