"""Functions that join tensors, or split one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .. import ops
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import Shape, as_axis, as_int, as_ints
from ..engine import Tensor, TensorLike, as_tensor
from .axes import ravel
from .base import check_least_rank, converted, on_host, public, sliced

__all__ = [
    "append", "array_split", "atleast_1d", "atleast_2d", "atleast_3d", "block", "column_stack",
    "concat", "concatenate", "dsplit", "dstack", "hsplit", "hstack", "split", "stack", "unstack",
    "vsplit", "vstack",
]  # fmt: skip


def _reshaped(values: tuple[TensorLike, ...], shape_for: Callable[[Shape], Shape]) -> Any:
    tensors = tuple(item.reshape(shape_for(item.shape)) for item in map(as_tensor, values))
    return tensors[0] if len(tensors) == 1 else tensors


@public
def atleast_1d(*arys: TensorLike) -> Any:
    return _reshaped(arys, lambda shape: shape or (1,))


@public
def atleast_2d(*arys: TensorLike) -> Any:
    return _reshaped(arys, lambda shape: (1,) * (2 - len(shape)) + shape)


@public
def atleast_3d(*arys: TensorLike) -> Any:
    return _reshaped(arys, lambda s: s if len(s) > 2 else (*(1,) * (2 - len(s)), *s, 1))


def _parts(arrays: Iterable[TensorLike], dtype: Any = None) -> list[Tensor]:
    if not isinstance(arrays, Iterable) or getattr(arrays, "shape", None) == ():
        raise DTypeError(f"expected a sequence of tensors, got {type(arrays).__name__}")
    return [converted(item, dtype) for item in arrays]


@public
def concatenate(
    arrays: Iterable[TensorLike], /, axis: int | None = 0, *, dtype: Any = None
) -> Tensor:
    parts = _parts(arrays, dtype)
    return ops.concat(map(ravel, parts)) if axis is None else ops.concat(parts, axis)


concat = concatenate


@public
def stack(arrays: Iterable[TensorLike], axis: int = 0, *, dtype: Any = None) -> Tensor:
    return ops.stack(_parts(arrays, dtype), axis)


@public
def hstack(tup: Iterable[TensorLike], *, dtype: Any = None) -> Tensor:
    parts = [atleast_1d(part) for part in _parts(tup, dtype)]
    return ops.concat(parts, 1 if parts and parts[0].ndim > 1 else 0)


@public
def vstack(tup: Iterable[TensorLike], *, dtype: Any = None) -> Tensor:
    return ops.concat(map(atleast_2d, _parts(tup, dtype)), 0)


@public
def dstack(tup: Iterable[TensorLike]) -> Tensor:
    return ops.concat(map(atleast_3d, _parts(tup)), 2)


@public
def column_stack(tup: Iterable[TensorLike]) -> Tensor:
    return ops.concat([p if p.ndim > 1 else p.reshape(p.size, 1) for p in _parts(tup)], 1)


@public
def append(arr: TensorLike, values: TensorLike, axis: int | None = None) -> Tensor:
    return concatenate([arr, values], axis)


@public
def block(arrays: Any) -> Tensor:
    def join(item: Any) -> tuple[Tensor, int]:
        """Also returns the depth of the lists, which counts the axis from the end."""
        if isinstance(item, tuple):
            raise DTypeError("blocks are arranged by lists, not tuples")
        if not isinstance(item, list):
            return as_tensor(item), 0
        joined = [join(part) for part in item]
        if len(depths := {depth + 1 for _, depth in joined}) != 1:
            raise ArgumentError("the lists must be equally deep, and none may be empty")
        depth = depths.pop()
        rank = max(depth, *[part.ndim for part, _ in joined])
        parts = [part.reshape((1,) * (rank - part.ndim) + part.shape) for part, _ in joined]
        return ops.concat(parts, -depth), depth

    return join(arrays)[0]


@public
def unstack(x: TensorLike, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    return tuple(ops.unstack(x, axis))


@public
def array_split(ary: TensorLike, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    x, cuts = as_tensor(ary), on_host(indices_or_sections, "indices_or_sections")
    extent = x.shape[as_axis(axis, x.ndim)]
    if not cuts.ndim:
        count = as_int(cuts[()], "the number of sections", minimum=1)
        size, longer = divmod(extent, count)
        return ops.split(x, [size + 1] * longer + [size] * (count - longer), axis)
    edges = [0, *as_ints(cuts, "indices_or_sections"), extent]
    sizes = [stop - start for start, stop in itertools.pairwise(edges)]
    if all(size >= 0 for size in sizes):  # one kernel, whose gradient is one concatenation
        return ops.split(x, sizes, axis)
    return [sliced(x, axis, start, stop) for start, stop in itertools.pairwise(edges)]


@public
def split(ary: TensorLike, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        extent = sum(part.shape[axis] for part in parts)
        raise ArgumentError(
            f"an axis of size {extent} does not split into {len(parts)} equal parts; "
            "array_split allows unequal ones"
        )
    return parts


@public
def hsplit(ary: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    x = as_tensor(ary)
    return split(x, indices_or_sections, 1 if x.ndim > 1 else 0)


@public
def vsplit(ary: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    check_least_rank(x := as_tensor(ary), 2)
    return split(x, indices_or_sections, 0)


@public
def dsplit(ary: TensorLike, indices_or_sections: Any) -> list[Tensor]:
    return split(ary, indices_or_sections, 2)
