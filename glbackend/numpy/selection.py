"""Functions that pick elements by a condition.

Where the values decide how many are picked, that one number is read back. Under `jit` it is given
as `size=` instead, as in JAX: the result is cut short, or filled up with `fill_value`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import ops
from ..common.errors import ArgumentError
from ..common.shapes import as_choice, as_int, check_rank, strides_of
from ..engine import Tensor, TensorLike, as_tensor, tensor
from .axes import ravel
from .base import along, check_least_rank, counting, flat_or_along, on_host, public, truth

__all__ = [
    "argwhere", "compress", "extract", "flatnonzero", "nonzero", "select", "trim_zeros", "where",
]  # fmt: skip


def true_places(mask: Tensor, size: int | None, name: str) -> tuple[Tensor, Tensor]:
    """Where a bool vector is true, and which of those places exist. The rest are `len(mask)`."""
    if size is None:
        size = int(on_host(ops.sum(mask), f"the input of {name}", "pass size="))
    ranks = counting(as_int(size, "size", minimum=0))
    places = ops.search_sorted(ops.cumsum(mask), ranks, "right")
    return places, places < mask.size


def filled(x: Tensor, exists: Tensor, fill_value: TensorLike, axis: int = 0) -> Tensor:
    return ops.where(along(exists, axis, x.ndim), x, tensor(fill_value, x.dtype))


def _coordinates(x: Tensor, size: int | None, fill_value: Any, name: str) -> tuple[Tensor, ...]:
    places, exists = true_places(ravel(truth(x)), size, name)
    fills = fill_value if isinstance(fill_value, (tuple, list)) else [fill_value] * x.ndim
    if len(fills) != x.ndim:
        raise ArgumentError(f"fill_value must be one value, or one for each of {x.ndim} axes")
    return tuple(
        filled(places // stride % extent, exists, 0 if fill is None else fill)
        for stride, extent, fill in zip(strides_of(x.shape), x.shape, fills, strict=True)
    )


@public
def nonzero(
    a: TensorLike, *, size: int | None = None, fill_value: Any = None
) -> tuple[Tensor, ...]:
    check_least_rank(x := as_tensor(a), 1)
    return _coordinates(x, size, fill_value, "nonzero")


@public
def flatnonzero(a: TensorLike, *, size: int | None = None, fill_value: Any = None) -> Tensor:
    return _coordinates(ravel(a), size, fill_value, "flatnonzero")[0]


@public
def argwhere(a: TensorLike, *, size: int | None = None, fill_value: Any = None) -> Tensor:
    x = as_tensor(a)
    columns = _coordinates(x.reshape(x.shape or (1,)), size, fill_value, "argwhere")
    return ops.stack(columns, 1)[:, : x.ndim]


@public
def where(
    condition: TensorLike,
    x: TensorLike | None = None,
    y: TensorLike | None = None,
    /,
    *,
    size: int | None = None,
    fill_value: Any = None,
) -> Any:
    """With a condition alone, this is `nonzero`."""
    if x is None and y is None:
        return nonzero(condition, size=size, fill_value=fill_value)
    if x is None or y is None or size is not None or fill_value is not None:
        raise ArgumentError("give both x and y, or neither; size and fill_value go with neither")
    return ops.where(truth(condition), x, y)


@public
def select(
    condlist: Sequence[TensorLike], choicelist: Sequence[TensorLike], default: TensorLike = 0
) -> Tensor:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ArgumentError(f"got {len(condlist)} conditions and {len(choicelist)} choices")
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = ops.where(condition, choice, result)
    return as_tensor(result)


@public
def compress(
    condition: TensorLike,
    a: TensorLike,
    axis: int | None = None,
    *,
    size: int | None = None,
    fill_value: TensorLike = 0,
) -> Tensor:
    (x, axis), mask = flat_or_along(a, axis), truth(condition)
    check_rank(mask.shape, "condition", 1)
    if mask.size > x.shape[axis]:
        raise ArgumentError(f"{mask.size} conditions are too many for axis {axis} of {x.shape}")
    places, exists = true_places(mask, size, "compress")
    return filled(ops.gather(x, places, axis), exists, fill_value, axis)


@public
def extract(
    condition: TensorLike, arr: TensorLike, *, size: int | None = None, fill_value: TensorLike = 0
) -> Tensor:
    return compress(ravel(condition), arr, size=size, fill_value=fill_value)


@public
def trim_zeros(filt: TensorLike, trim: str = "fb") -> Tensor:
    """For vectors. The values set the result's shape, so `jit` cannot capture this."""
    check_rank((x := as_tensor(filt)).shape, "filt", 1)
    sides = as_choice(trim.lower(), "trim", ("fb", "bf", "f", "b"))
    places = on_host(truth(x), "the input of trim_zeros", "call it outside jit").nonzero()[0]
    if not places.size:
        return x[:0]
    return x[places[0] if "f" in sides else None : places[-1] + 1 if "b" in sides else None]
