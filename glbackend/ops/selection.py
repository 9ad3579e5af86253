"""Ops whose output's size depends on the values given. They read those back to the host."""

from __future__ import annotations

from ..common.dtypes import BOOL
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import as_axis, check_shape
from ..engine import Tensor, TensorLike, as_tensor
from .base import op, run, run_many

__all__ = ["argwhere", "boolean_mask", "unique"]


@op
def argwhere(condition: TensorLike) -> Tensor:
    """The coordinates of the true (or non-zero) elements, as [count, rank] in row-major order."""
    return run("Where", [condition])


@op
def boolean_mask(x: TensorLike, mask: TensorLike, axis: int = 0) -> Tensor:
    """Keep the slices of `x` where `mask` is true: `x[mask]` in NumPy, if `axis` is 0.

    `mask` matches the axes of `x` from `axis` on, and one axis takes their place.
    """
    x, mask = as_tensor(x), as_tensor(mask)
    if mask.dtype is not BOOL:
        raise DTypeError(f"mask must be bool, got {mask.dtype}")
    if not mask.ndim:
        raise ArgumentError("mask must have at least one axis")
    first = as_axis(axis, x.ndim)
    stop = first + mask.ndim
    check_shape(mask.shape, "mask", x.shape[first:stop])
    merged = x.reshape(*x.shape[:first], mask.size, *x.shape[stop:])
    return run("GatherV2", [merged, argwhere(mask.reshape(-1)).reshape(-1)], axis=first)


@op
def unique(x: TensorLike, axis: int = 0) -> tuple[Tensor, ...]:
    """(The distinct slices along `axis` in order of appearance, each slice's index among them)."""
    return run_many("Unique", [x], axis=axis)
