"""Sorting and searching. Every sort is stable, and puts NaN last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import ops
from ..common.errors import ArgumentError
from ..common.shapes import as_choice, as_ints, check_rank
from ..engine import Tensor, TensorLike, as_tensor
from .base import flat_or_along, holds_tensor, on_host, public, real_only
from .indexing import take_along_axis

__all__ = ["argpartition", "argsort", "lexsort", "partition", "searchsorted", "sort"]

_KINDS = ("stable", "quicksort", "mergesort", "heapsort")


def _to_sort(a: TensorLike, axis: int | None, kind: str | None) -> tuple[Tensor, int]:
    if kind is not None:
        as_choice(kind, "kind", _KINDS)  # a stable sort is valid for every kind
    return flat_or_along(real_only(a), axis)


@public
def sort(
    a: TensorLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Tensor:
    return ops.sort(*_to_sort(a, axis, kind), descending)


@public
def argsort(
    a: TensorLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Tensor:
    return ops.argsort(*_to_sort(a, axis, kind), descending)


@public
def lexsort(keys: Sequence[TensorLike] | Tensor, axis: int = -1) -> Tensor:
    columns = [as_tensor(key) for key in keys]
    if not columns or any(column.shape != columns[0].shape for column in columns):
        raise ArgumentError("expected one or more keys, all of one shape")
    order = argsort(columns[0], axis)
    for column in columns[1:]:
        order = take_along_axis(order, argsort(take_along_axis(column, order, axis), axis), axis)
    return order


def _to_partition(a: TensorLike, kth: Any, axis: int | None) -> tuple[Tensor, int]:
    x, axis = flat_or_along(a, axis)
    for place in () if holds_tensor(kth) else as_ints(on_host(kth, "kth"), "kth"):
        if not -x.shape[axis] <= place < x.shape[axis]:
            raise ArgumentError(f"kth {place} is out of range for axis {axis} of shape {x.shape}")
    return x, axis


@public
def partition(a: TensorLike, kth: Any, axis: int | None = -1) -> Tensor:
    """The whole axis is sorted, which is a partition at every `kth`."""
    return sort(*_to_partition(a, kth, axis))


@public
def argpartition(a: TensorLike, kth: Any, axis: int | None = -1) -> Tensor:
    """The whole axis is sorted, which is a partition at every `kth`."""
    return argsort(*_to_partition(a, kth, axis))


@public
def searchsorted(
    a: TensorLike, v: TensorLike, side: str = "left", sorter: TensorLike | None = None
) -> Tensor:
    check_rank((sequence := as_tensor(a)).shape, "a", 1)
    return ops.search_sorted(sequence if sorter is None else sequence[sorter], v, side)
