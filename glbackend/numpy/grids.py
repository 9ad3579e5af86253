"""Coordinate grids, and windows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..common.dtypes import BOOL
from ..common.errors import ArgumentError
from ..common.shapes import as_choice, as_int, as_shape, check_rank
from ..engine import Tensor, TensorLike, as_tensor
from ..ops.gathering import as_indices
from .axes import broadcast_arrays
from .base import promoted, public
from .creation import arange, linspace, zeros
from .joining import atleast_1d, column_stack, concatenate
from .selection import flatnonzero

__all__ = [
    "bartlett", "blackman", "c_", "fromfunction", "hamming", "hanning", "indices", "ix_",
    "meshgrid", "mgrid", "ogrid", "r_",
]  # fmt: skip


def _each_on_its_axis(vectors: Sequence[Tensor], axes: Sequence[int]) -> tuple[Tensor, ...]:
    return tuple(
        vector.reshape([vector.size if index == axis else 1 for index in range(len(axes))])
        for vector, axis in zip(vectors, axes, strict=True)
    )


@public
def meshgrid(
    *xi: TensorLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Tensor, ...]:
    axes = list(range(len(xi)))
    if as_choice(indexing, "indexing", ("xy", "ij")) == "xy":
        axes[:2] = reversed(axes[:2])
    grids = _each_on_its_axis([as_tensor(vector) for vector in xi], axes)
    return grids if sparse else broadcast_arrays(*grids)


@public
def indices(dimensions: Sequence[int], dtype: Any = int, sparse: bool = False) -> Any:
    vectors = [arange(extent, dtype=dtype) for extent in as_shape(dimensions, "dimensions")]
    grids = meshgrid(*vectors, sparse=sparse, indexing="ij")
    if sparse:
        return grids
    return ops.stack(grids) if grids else zeros(0, dtype)


@public
def fromfunction(
    function: Callable[..., Any], shape: Sequence[int], *, dtype: Any = float, **kwargs: Any
) -> Any:
    return function(*broadcast_arrays(*indices(shape, dtype, sparse=True)), **kwargs)


@public
def ix_(*args: TensorLike) -> tuple[Tensor, ...]:
    vectors = [as_indices(item) for item in args]
    for vector in vectors:
        check_rank(vector.shape, "each argument", 1)
    vectors = [flatnonzero(vector) if vector.dtype is BOOL else vector for vector in vectors]
    return _each_on_its_axis(vectors, range(len(vectors)))


def _values_of(item: slice) -> Tensor:
    """An imaginary step gives the number of values, and includes the stop."""
    start = 0 if item.start is None else item.start
    if isinstance(item.step, complex):
        values: Tensor = linspace(start, item.stop, int(abs(item.step)))
        return values
    return arange(start, item.stop, item.step)


class _GridMaker:
    """Turns a subscript of slices into grids, as NumPy's `mgrid` and `ogrid` do."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, slice):
            return _values_of(key)
        grids = meshgrid(*promoted(*map(_values_of, key)), sparse=self._sparse, indexing="ij")
        return grids if self._sparse else ops.stack(grids)


class _Joiner:
    """Joins the items of a subscript, as NumPy's `r_` and `c_` do."""

    def __init__(self, join: Callable[[list[Tensor]], Tensor]) -> None:
        self._join = join

    def __getitem__(self, key: Any) -> Tensor:
        items = key if isinstance(key, tuple) else (key,)
        if any(isinstance(item, str) for item in items):
            raise ArgumentError("r_ and c_ take no string directives; use concatenate")
        parts = [_values_of(item) if isinstance(item, slice) else item for item in items]
        return self._join([atleast_1d(part) for part in parts])


mgrid, ogrid = _GridMaker(sparse=False), _GridMaker(sparse=True)
r_ = _Joiner(concatenate)
c_ = _Joiner(lambda parts: concatenate([p if p.ndim > 1 else column_stack([p]) for p in parts], -1))


def _window_positions(length: int) -> Tensor:
    """From -1 to 1. A window of one point is its own middle."""
    length = max(as_int(length, "M"), 0)
    return ops.zeros(1) if length == 1 else ops.linspace(-1, 1, length)


@public
def bartlett(M: int) -> Tensor:
    return 1 - abs(_window_positions(M))


@public
def hanning(M: int) -> Tensor:
    return 0.5 + 0.5 * ops.cos(math.pi * _window_positions(M))


@public
def hamming(M: int) -> Tensor:
    return 0.54 + 0.46 * ops.cos(math.pi * _window_positions(M))


@public
def blackman(M: int) -> Tensor:
    angles = math.pi * _window_positions(M)
    return 0.42 + 0.5 * ops.cos(angles) + 0.08 * ops.cos(2 * angles)
