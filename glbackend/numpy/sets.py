"""Distinct values, and tensors as sets. `size=` and `fill_value=` work as in `selection`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from .. import ops
from ..engine import Tensor, TensorLike, as_tensor
from .axes import moveaxis, ravel
from .base import counting, flat_or_along, order_key, promoted, public
from .joining import concatenate
from .selection import filled, true_places
from .sorting import lexsort

__all__ = [
    "intersect1d", "isin", "setdiff1d", "setxor1d", "union1d", "unique", "unique_all",
    "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


@public
def unique(
    ar: TensorLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
    size: int | None = None,
    fill_value: TensorLike | None = None,
) -> Any:
    """The distinct values in rising order. With `size`, the lowest is the default `fill_value`."""
    given = as_tensor(ar)
    x, index = flat_or_along(given, axis)
    count = x.shape[index]
    rows = moveaxis(x, index, 0)
    rows = rows.reshape(count, math.prod(rows.shape[1:]))
    keys = order_key(rows)
    order = lexsort(ops.unstack(keys, 1)[::-1]) if keys.size else counting(count)
    # As in NumPy, slices that hold NaN differ even from themselves.
    compared = ops.gather(keys if equal_nan and x.ndim == 1 else rows, order)
    is_first = ops.pad(ops.any(compared[1:] != compared[:-1], 1), [(min(count, 1), 0)], True)
    starts, exists = true_places(is_first, size, "unique")
    firsts = ops.gather(order, ops.where(exists, starts, 0))

    values = ops.gather(x, firsts, index)
    results = [values if fill_value is None else filled(values, exists, fill_value, index)]
    if return_index:
        results.append(firsts)
    if return_inverse:
        inverse = ops.gather(ops.cumsum(is_first) - 1, ops.argsort(order))
        results.append(inverse.reshape(given.shape) if axis is None else inverse)
    if return_counts:
        results.append(ops.bincount(ops.cumsum(is_first) - 1, None, starts.size))
    return results[0] if len(results) == 1 else tuple(results)


@public
def unique_values(x: TensorLike, /, *, size: int | None = None, fill_value: Any = None) -> Tensor:
    values: Tensor = unique(x, equal_nan=False, size=size, fill_value=fill_value)
    return values


@public
def unique_counts(
    x: TensorLike, /, *, size: int | None = None, fill_value: Any = None
) -> UniqueCountsResult:
    found = unique(x, return_counts=True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueCountsResult(*found)


@public
def unique_inverse(
    x: TensorLike, /, *, size: int | None = None, fill_value: Any = None
) -> UniqueInverseResult:
    found = unique(x, return_inverse=True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueInverseResult(*found)


@public
def unique_all(
    x: TensorLike, /, *, size: int | None = None, fill_value: Any = None
) -> UniqueAllResult:
    found = unique(x, True, True, True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueAllResult(*found)


@public
def isin(
    element: TensorLike, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    x, members = promoted(element, test_elements)
    members = ops.sort(ravel(members))
    places = ops.search_sorted(members, x)
    is_member: Tensor = (places < members.size) & (ops.gather(members, places) == x)
    return ~is_member if invert else is_member


def _distinct_where(x: Tensor, keep: Tensor, size: int | None, fill_value: Any) -> Tensor:
    """The values of a sorted vector where `keep` holds, each once."""
    keys = order_key(x)
    is_first = ops.pad(keys[1:] != keys[:-1], [(min(x.size, 1), 0)], True)
    places, exists = true_places(keep & is_first, size, "a set operation")
    values = ops.gather(x, places)
    if not values.size:
        return values
    return filled(values, exists, values[0] if fill_value is None else fill_value)


@public
def union1d(
    ar1: TensorLike, ar2: TensorLike, *, size: int | None = None, fill_value: Any = None
) -> Tensor:
    values: Tensor = unique(concatenate([ar1, ar2], None), size=size, fill_value=fill_value)
    return values


@public
def intersect1d(
    ar1: TensorLike,
    ar2: TensorLike,
    assume_unique: bool = False,
    *,
    size: int | None = None,
    fill_value: Any = None,
) -> Tensor:
    first, second = promoted(ar1, ar2)
    x = ops.sort(ravel(first))
    return _distinct_where(x, isin(x, second), size, fill_value)


@public
def setdiff1d(
    ar1: TensorLike, ar2: TensorLike, *, size: int | None = None, fill_value: Any = None
) -> Tensor:
    x = ops.sort(ravel(ar1))
    return _distinct_where(x, isin(x, ar2, invert=True), size, fill_value)


@public
def setxor1d(
    ar1: TensorLike,
    ar2: TensorLike,
    assume_unique: bool = False,
    *,
    size: int | None = None,
    fill_value: Any = None,
) -> Tensor:
    """A NaN in each input gives one in the result, where NumPy gives two."""
    x = ops.sort(concatenate([ar1, ar2], None))
    return _distinct_where(x, ~(isin(x, ar1) & isin(x, ar2)), size, fill_value)
