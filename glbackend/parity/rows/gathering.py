from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..table import case, complexes, integers, normal, row


@row(
    "GatherV2",
    case(normal(3, 5, 7), integers(-2, 7, 2, 3), axis=1, batch_dims=0),
    case(normal(5, 8), integers(0, 5, 7), axis=0, batch_dims=0),
    case(normal(2, 3, 2, 5, 3), integers(-1, 6, 2, 3, 4), axis=3, batch_dims=2),
    case(complexes(5, 3), integers(0, 3, 4), axis=1, batch_dims=0),
    case(integers(0, 2**31, 71_194, 4), np.array([71_193, 0, 2**31 - 1]), axis=0, batch_dims=0),
    second_order=True,
)
def gather(x: Array, indices: Array, axis: int, batch_dims: int) -> Array:
    if batch_dims:
        pairs = zip(x, indices, strict=True)
        return np.stack([gather(item, picks, axis - 1, batch_dims - 1) for item, picks in pairs])
    with_zeros = np.insert(x, x.shape[axis], 0, axis)
    return np.take(with_zeros, np.clip(indices, -1, x.shape[axis]), axis)


@row(
    "GatherNd",
    case(normal(3, 5, 7), integers(-1, 4, 4, 3, 2)),
    case(normal(3, 5, 2), integers(0, 2, 3)),
    case(normal(3, 2), integers(0, 2, 5, 0)),
    case(integers(0, 2**31, 5, 4), integers(0, 5, 3, 1)),
    second_order=True,
)
def gather_nd(params: Array, indices: Array) -> Array:
    depth = indices.shape[-1]
    y = np.zeros(indices.shape[:-1] + params.shape[depth:], params.dtype)
    for place in np.ndindex(indices.shape[:-1]):
        if np.all((indices[place] >= 0) & (indices[place] < params.shape[:depth])):
            y[place] = params[tuple(indices[place])]
    return y


@row(
    "OneHot",
    case(integers(-2, 9, 3, 5), depth=7, on_value=0.9, off_value=-0.1, dtype="float32"),
    case(integers(0, 8, 5), depth=8, on_value=16777217, off_value=0, dtype="int32"),
)
def one_hot(indices: Array, depth: int, on_value: float, off_value: float, dtype: str) -> Array:
    return np.where(indices[..., None] == np.arange(depth), on_value, off_value).astype(dtype)
