"""Gradient clipping."""

from __future__ import annotations

from typing import Any

from .. import ops
from ..common.dtypes import FLOAT32
from ..common.errors import ArgumentError
from ..common.shapes import as_float, check_shape
from ..common.trees import tree_leaves, tree_map
from ..engine import Tensor, TensorLike, tensor


def global_norm(tree: Any) -> Tensor:
    """The Euclidean length of all the leaves of `tree`, taken as one vector."""
    # Unlike a sum of squares, `norm` does not overflow on the way.
    lengths = [ops.norm(tensor(leaf, FLOAT32)) for leaf in tree_leaves(tree)]
    return ops.norm(ops.stack(lengths)) if lengths else ops.zeros(())


def clip_by_global_norm(grads: Any, max_norm: TensorLike) -> Any:
    """Return the tree `grads`, scaled down if need be so that its `global_norm` is `max_norm`."""
    if not isinstance(max_norm, Tensor) and not as_float(max_norm, "max_norm") >= 0:
        raise ArgumentError(f"max_norm must not be negative, got {max_norm!r}")
    limit, norm = tensor(max_norm, FLOAT32), global_norm(grads)
    check_shape(limit.shape, "max_norm", ())
    factor = ops.where(norm <= limit, 1.0, limit / norm)
    return tree_map(lambda leaf: factor * leaf, grads)
