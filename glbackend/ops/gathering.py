"""Ops that look elements up by index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common.dtypes import INT32, Array, to_array
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_axis, as_int
from ..common.symbols import is_symbol
from ..engine import Tensor, TensorLike, as_tensor, backend, tensor
from ..engine.tensors import tensors_in
from .base import op, run
from .packed import PackedMatrix

__all__ = ["gather", "gather_nd", "one_hot"]


class IndexingError(ArgumentError, IndexError):
    """An index that is out of range, or a subscript that is not one."""


def as_indices(indices: TensorLike) -> Tensor:
    """Convert to a tensor. An empty list, which has no dtype of its own, becomes int32."""
    value = as_tensor(indices)
    return value if value.size else tensor(value, "int32")


def tensor_or_array(indices: TensorLike) -> Tensor | Array:
    """An array, unless that would take a readback."""
    has_tensor = next(tensors_in(indices), None) is not None
    return as_tensor(indices) if has_tensor else to_array(indices)[0]


def indices_within(
    indices: TensorLike,
    extents: int | Shape,
    name: str = "index",
    *,
    allow_negative: bool = False,
    ignored: int | None = None,
) -> Tensor:
    """`as_indices`, which refuses ints, lists and arrays that are out of range.

    With a shape for `extents`, the last axis holds coordinates in it. Tensors are not checked,
    since that would wait for the GPU. Wrong shapes and dtypes are left for the kernel to report.
    """
    if isinstance(values := tensor_or_array(indices), Tensor):
        return as_indices(values)
    if is_symbol(extents) and values.size and 0 <= values.min() <= values.max().item() < extents:
        return as_indices(values)  # without NumPy, which would pin the size
    limits = np.array(extents)
    if limits.ndim:
        limits = limits[: values.shape[-1] if values.ndim else 0]
    if values.dtype == np.int32 and limits.shape in ((), values.shape[-1:]):
        is_wrong = values >= limits if allow_negative else (values < 0) | (values >= limits)
        if ignored is not None:
            is_wrong &= values != ignored
        if is_wrong.any():
            place = tuple(np.argwhere(is_wrong)[0])
            limit = np.broadcast_to(limits, values.shape)[place]
            at = f" (at {list(map(int, place))})" if values.size > 1 else ""
            rule = "not be negative" if values[place] < 0 else f"be less than {limit}"
            raise IndexingError(f"{name} {values[place]}{at} is out of range: it must {rule}")
    return as_indices(values)


@op
def gather(
    x: TensorLike | PackedMatrix, indices: TensorLike, axis: int = 0, batch_dims: int = 0
) -> Tensor:
    """Pick positions along `axis`, which gives way to the axes of `indices`.

    The first `batch_dims` axes of `x` and `indices` pair up. An index that is negative or out of
    range is an error, or gives 0 if it is in a tensor. `x` may come from `quantize_weights`.
    """
    x = x if isinstance(x, PackedMatrix) else as_tensor(x)
    indices = indices_within(indices, x.shape[as_axis(axis, x.ndim)])
    if not isinstance(x, PackedMatrix):
        return run("GatherV2", [x, indices], axis=axis, batch_dims=batch_dims)
    if batch_dims:
        raise ArgumentError("a packed matrix takes no batch_dims; use its unpack()")
    return x.gathered(indices, axis)


@op
def gather_nd(x: TensorLike, indices: TensorLike) -> Tensor:
    """Pick elements or slices. The last axis of `indices` holds coordinates on the first of `x`.

    A coordinate that is negative or out of range is an error, or gives 0 if it is in a tensor.
    """
    x = as_tensor(x)
    return run("GatherNd", [x, indices_within(indices, x.shape)])


@op
def one_hot(
    indices: TensorLike, depth: int, on_value: float = 1, off_value: float = 0, dtype: Any = "int32"
) -> Tensor:
    """Add a last axis of size `depth`, with `on_value` at each index and `off_value` elsewhere.

    A negative index stands for no class, and gives `off_value` throughout. One of `depth` or more
    is an error, or counts as negative if it is in a tensor.
    """
    indices = indices_within(indices, as_int(depth, "depth", minimum=0), allow_negative=True)
    values = {"on_value": on_value, "off_value": off_value}
    return run("OneHot", [indices], depth=depth, dtype=dtype, **values)


def padded_with_copies(x: TensorLike, axis: int, width: Sequence[int], mode: str) -> Tensor:
    """Pad one axis with its own elements, in one of `numpy.pad`'s modes."""
    x = as_tensor(x)
    numbers, shape = (x.shape[axis], *width, mode), (x.shape[axis] + sum(width),)
    return gather(x, backend().upload_computed(_sources, numbers, shape, INT32), axis)


def _sources(size: int, before: int, after: int, mode: Any) -> Any:
    return np.pad(np.arange(size), (before, after), mode)
