"""Gradients of the scatters, which gather, and of TopK, which scatters.

Gathers read 0 out of range, which is the gradient of an update that was dropped.
"""

from __future__ import annotations

import math

from .. import ops
from ..common.shapes import Shape
from ..engine import Tensor
from .base import Gradients, register_gradient
from .gathering import gather_grad


def _with_depth_axis(indices: Tensor) -> Tensor:
    return indices if indices.ndim > 1 else indices.reshape(indices.size, 1)


def _gather_winners(dy: Tensor, indices: Tensor) -> Tensor:
    """The slice of `dy` for each update, or 0 if a later update overwrote it."""
    *batch, depth = indices.shape
    numbers = ops.range(0, math.prod(batch), 1, "int32").reshape(batch)
    winners = ops.tensor_scatter_update(ops.zeros(dy.shape[:depth], "int32"), indices, numbers)
    has_won = ops.gather_nd(winners, indices) == numbers
    has_won = has_won.reshape([*batch, *[1] * (dy.ndim - depth)])
    return ops.where(has_won, ops.gather_nd(dy, indices), 0.0)


def _cleared(dy: Tensor, indices: Tensor) -> Tensor:
    zeros = ops.zeros(indices.shape[:-1] + dy.shape[indices.shape[-1] :], dy.dtype)
    return ops.tensor_scatter_update(dy, indices, zeros)


@register_gradient("ScatterNd", inputs_to_save=("indices",))
def scatter_nd_grad(dy: Tensor, indices: Tensor) -> Gradients:
    return {"updates": lambda: ops.gather_nd(dy, _with_depth_axis(indices))}


@register_gradient("TensorScatterUpdate", inputs_to_save=("indices",))
def tensor_scatter_update_grad(dy: Tensor, indices: Tensor) -> Gradients:
    indices = _with_depth_axis(indices)
    return {
        "tensor": lambda: _cleared(dy, indices),
        "updates": lambda: _gather_winners(dy, indices),
    }


@register_gradient("SparseToDense", inputs_to_save=("sparse_indices",))
def sparse_to_dense_grad(dy: Tensor, sparse_indices: Tensor) -> Gradients:
    indices = _with_depth_axis(sparse_indices)
    return {
        "sparse_values": lambda: _gather_winners(dy, indices),
        "default_value": lambda: _cleared(dy, indices),
    }


@register_gradient("UnsortedSegmentSum", inputs_to_save=("segment_ids",))
def unsorted_segment_sum_grad(dy: Tensor, segment_ids: Tensor) -> Gradients:
    return {"x": lambda: ops.gather(dy, segment_ids)}


@register_gradient(
    "SparseSegmentSum", inputs_to_save=("indices", "segment_ids"), shapes_to_save=("data",)
)
def sparse_segment_sum_grad(
    dy: Tensor, indices: Tensor, segment_ids: Tensor, data_shape: Shape
) -> Gradients:
    rows = ops.gather(dy, segment_ids)
    return {"data": gather_grad(rows, indices, data_shape, axis=0, batch_dims=0)["x"]}


@register_gradient(
    "SparseSegmentMean", inputs_to_save=("indices", "segment_ids"), shapes_to_save=("data",)
)
def sparse_segment_mean_grad(
    dy: Tensor, indices: Tensor, segment_ids: Tensor, data_shape: Shape
) -> Gradients:
    counts = ops.bincount(segment_ids, None, dy.shape[0]).reshape(
        [dy.shape[0], *[1] * (dy.ndim - 1)]
    )
    return sparse_segment_sum_grad(dy / ops.maximum(counts, 1), indices, segment_ids, data_shape)


@register_gradient("Bincount", inputs_to_save=("x",), shapes_to_save=("weights",))
@register_gradient("DenseBincount", inputs_to_save=("x",), shapes_to_save=("weights",))
def bincount_grad(
    dy: Tensor, x: Tensor, weights_shape: Shape, binary_output: bool = False
) -> Gradients:
    if binary_output or 0 in weights_shape:
        return {"weights": lambda: None}
    batch_dims = dy.ndim - 1
    return {"weights": lambda: ops.gather(dy, x, batch_dims, batch_dims).reshape(weights_shape)}


@register_gradient("TopK", outputs_to_save=("values", "indices"), shapes_to_save=("x",))
def top_k_grad(dy: list[Tensor], values: Tensor, indices: Tensor, x_shape: Shape) -> Gradients:
    *outer, extent = x_shape
    rows = ops.range(0, math.prod(outer), 1, "int32").reshape([*outer, 1])
    flat = ops.unsorted_segment_sum(dy[0], rows * extent + indices, math.prod(x_shape))
    return {"x": lambda: flat.reshape(x_shape)}
