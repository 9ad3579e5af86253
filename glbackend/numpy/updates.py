"""`x.at[key]`: JAX's way to get a copy of a tensor in which some elements have changed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .. import ops
from ..common.dtypes import promote
from ..common.errors import DTypeError
from ..common.shapes import Shape, Span, broadcasts_to
from ..engine import Tensor, TensorLike, as_tensor, tensor
from ..ops.base import operands
from ..ops.indexing import as_subscript, is_array, is_mask
from . import arithmetic
from .axes import expand_dims, flip
from .base import counting, public, sliced

Combine = Callable[[TensorLike, TensorLike], Tensor]


class Subscriptable:
    """What `x.at` is."""

    def __init__(self, x: Tensor) -> None:
        self._x = x

    def __getitem__(self, key: Any) -> Selected:
        return Selected(self._x, key if isinstance(key, tuple) else (key,))


class Selected:
    """What `x.at[key]` is. Each method returns a new tensor of the shape and dtype of `x`.

    An element that `key` names several times takes all its updates, or with `set` the last.
    An index in a tensor that is out of range is dropped.
    """

    def __init__(self, x: Tensor, key: tuple[Any, ...]) -> None:
        self._x, self._key = x, key

    @public
    def get(self) -> Tensor:
        """`x[key]`."""
        return self._x[self._key]

    @public
    def set(self, values: TensorLike) -> Tensor:
        """`x[key] = values`."""
        return _updated(self._x, self._key, tensor(values, self._x.dtype), None)

    @public
    def add(self, values: TensorLike) -> Tensor:
        """`x[key] += values`."""
        return self._combined(values, arithmetic.add)

    @public
    def subtract(self, values: TensorLike) -> Tensor:
        """`x[key] -= values`."""
        return self._combined(arithmetic.negative(self._operand(values)), arithmetic.add)

    @public
    def multiply(self, values: TensorLike) -> Tensor:
        """`x[key] *= values`."""
        return self._combined(values, arithmetic.multiply)

    @public
    def divide(self, values: TensorLike) -> Tensor:
        """`x[key] /= values`."""
        if not self._x.dtype.is_inexact:
            raise DTypeError(f"quotients do not fit a tensor of {self._x.dtype}")
        return self._x / Selected(ops.ones_like(self._x), self._key).multiply(values)

    @public
    def min(self, values: TensorLike) -> Tensor:
        """`x[key] = minimum(x[key], values)`."""
        return self._combined(values, arithmetic.minimum)

    @public
    def max(self, values: TensorLike) -> Tensor:
        """`x[key] = maximum(x[key], values)`."""
        return self._combined(values, arithmetic.maximum)

    def _combined(self, values: TensorLike, combine: Combine) -> Tensor:
        return _updated(self._x, self._key, self._operand(values), combine)

    def _operand(self, values: TensorLike) -> Tensor:
        """`values` in the dtype of `x`, which must be wide enough for them."""
        x, values = operands(self._x, values)
        if promote(x.dtype, values.dtype) is not x.dtype:
            raise DTypeError(f"{values.dtype} results do not fit a tensor of {x.dtype}")
        return tensor(values, x.dtype)


def _updated(x: Tensor, key: tuple[Any, ...], values: Tensor, combine: Combine | None) -> Tensor:
    key = tuple(map(as_subscript, key))
    if not any(map(is_array, key)):
        old = x[key]  # this also checks the key; jit drops the pass if nothing reads it
        new = _fitted(values, old.shape)
        return _with_block(x, _spans(key, x.shape), combine(old, new) if combine else new)
    if len(key) == 1 and is_mask(mask := key[0]) and mask.shape == x.shape[: mask.ndim]:
        row_shape = x.shape[mask.ndim :]
        if broadcasts_to(values.shape, (1, *row_shape)):  # no need to count the true elements
            new = _fitted(values, row_shape)
            condition = as_tensor(mask).reshape(mask.shape + (1,) * len(row_shape))
            return ops.where(condition, combine(x, new) if combine else new, x)
    return _scattered(x, key, values, combine)


def _fitted(values: Tensor, shape: Shape) -> Tensor:
    """Broadcast as an assignment does, which also drops leading axes of size 1."""
    while values.ndim > len(shape) and values.shape[0] == 1:
        values = values.reshape(values.shape[1:])
    return ops.broadcast_to(values, shape)


def _spans(key: tuple[Any, ...], shape: Shape) -> list[Span]:
    """The positions along each axis that a key of ints and slices names."""
    items = [item for item in key if item is not None]
    gap = items.index(...) if ... in items else len(items)
    items[gap : gap + 1] = [slice(None)] * (len(shape) - len(items) + (... in items))
    return [
        Span.of_slice(extent, item.start, item.stop, item.step or 1)
        if isinstance(item, slice)
        else Span(item % extent, 1)
        for item, extent in zip(items, shape, strict=True)
    ]


def _with_block(x: Tensor, spans: list[Span], values: Tensor) -> Tensor:
    if not values.size:
        return x
    values = values.reshape([span.length for span in spans])
    values = flip(values, [axis for axis, span in enumerate(spans) if span.step < 0])
    # Fill the gaps that steps leave with the old elements, which makes the block contiguous.
    is_new = None
    for axis, (_, length, step) in enumerate(spans):
        if (step := abs(step)) > 1 and length > 1:
            reach = (length - 1) * step + 1
            values = _spread(values, axis, step, reach)
            on_step = (counting(reach) % step == 0).reshape(-1, *[1] * (x.ndim - 1 - axis))
            is_new = on_step if is_new is None else is_new & on_step
    starts = [span.lowest for span in spans]
    if is_new is not None:
        values = ops.where(is_new, values, ops.slice(x, starts, values.shape))
    return values if values.shape == x.shape else ops.dynamic_update_slice(x, values, starts)


def _spread(x: Tensor, axis: int, step: int, span: int) -> Tensor:
    """Put `step - 1` zeros between neighbours along `axis`."""
    paddings = [(0, step - 1 if index == axis + 1 else 0) for index in range(x.ndim + 1)]
    padded = ops.pad(expand_dims(x, axis + 1), paddings)
    return sliced(padded.reshape(*x.shape[:axis], -1, *x.shape[axis + 1 :]), axis, 0, span)


def _scattered(x: Tensor, key: tuple[Any, ...], values: Tensor, combine: Combine | None) -> Tensor:
    """Index a tensor of row numbers with the key, which tells where each row of values goes."""
    named = sum(item.ndim if is_mask(item) else item is not None for item in key)
    # The axes after those that the key names move as whole rows.
    rank = x.ndim if any(item is ... for item in key) else named
    outer, row_shape = x.shape[:rank], x.shape[rank:]
    count, width = math.prod(outer), math.prod(row_shape)
    # Numbered from 1, because an index that is out of range reads 0.
    places = (counting(count) + 1).reshape(outer)[key] - 1
    updates = _fitted(values, places.shape + row_shape).reshape(places.size, width)
    rows, places = x.reshape(count, width), places.reshape(places.size)
    if combine is arithmetic.add:
        return combine(rows, ops.scatter_nd(places, updates, rows.shape)).reshape(x.shape)
    if combine:
        places, updates = _accumulated(places, updates, combine)
        updates = combine(ops.gather(rows, places), updates)
    return ops.tensor_scatter_update(rows, places, updates).reshape(x.shape)


def _accumulated(places: Tensor, updates: Tensor, combine: Combine) -> tuple[Tensor, Tensor]:
    """Sort updates by place, and combine each with all the earlier ones for the same place."""
    order = ops.argsort(places)
    places, updates, reach = ops.gather(places, order), ops.gather(updates, order), 1
    while reach < places.size:
        later, is_same = updates[reach:], (places[reach:] == places[:-reach])[:, None]
        merged = ops.where(is_same, combine(updates[:-reach], later), later)
        updates, reach = ops.concat([updates[:reach], merged]), 2 * reach
    return places, updates
