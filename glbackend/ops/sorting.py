"""Sorting and searching."""

from __future__ import annotations

from ..common.shapes import as_axis
from ..engine import Tensor, TensorLike, as_tensor
from .base import op, operands, run, run_many

__all__ = ["argsort", "lower_bound", "search_sorted", "sort", "topk", "upper_bound"]


@op
def topk(x: TensorLike, k: int = 1, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """The `k` largest elements along the last axis, and their indices.

    They come largest first, whatever `sorted` is. NaN counts as the largest value, and of equal
    elements the one with the lowest index comes first.
    """
    values, indices = run_many("TopK", [x], k=k, sorted=sorted)
    return values, indices


@op
def sort(x: TensorLike, axis: int = -1, descending: bool = False) -> Tensor:
    """The elements in order along `axis`. NaN counts as the largest value."""
    return _sorted(as_tensor(x), axis, descending, output=0)


@op
def argsort(x: TensorLike, axis: int = -1, descending: bool = False) -> Tensor:
    """The indices that `sort` takes its elements from. Equal elements keep their order."""
    return _sorted(as_tensor(x), axis, descending, output=1)


def _sorted(x: Tensor, axis: int, descending: bool, output: int) -> Tensor:
    axis, swap = as_axis(axis, x.ndim), list(range(x.ndim))
    swap[axis], swap[-1] = swap[-1], swap[axis]
    results = run_many("TopK", [x.transpose(swap)], k=x.shape[axis], largest=descending)
    return results[output].transpose(swap)


@op
def search_sorted(sorted_sequence: TensorLike, values: TensorLike, side: str = "left") -> Tensor:
    """Where each of `values` would go in a rising sequence: before its equals, or after them.

    `side` is "left" or "right". A vector is searched for values of any shape. Otherwise each row
    along the last axis is searched for the matching row of `values`.
    """
    return run("SearchSorted", operands(sorted_sequence, values), side=side)


@op
def lower_bound(sorted_sequence: TensorLike, values: TensorLike) -> Tensor:
    """The first index at which the sequence is not lower than each value. See `search_sorted`."""
    return search_sorted(sorted_sequence, values, "left")


@op
def upper_bound(sorted_sequence: TensorLike, values: TensorLike) -> Tensor:
    """The first index at which the sequence is higher than each value. See `search_sorted`."""
    return search_sorted(sorted_sequence, values, "right")
