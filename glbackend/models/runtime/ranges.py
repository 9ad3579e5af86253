"""Keeps indices within their axes, and integers within the types that a file gives them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ... import ops
from ...common.dtypes import Array
from ...common.errors import ArgumentError
from .checks import verify
from .values import Value, is_small

_WRAP_DISTANCE = 2**30  # wrapping moves a result by 2^32 or more, and rounding by far less


def wrap(x: Value, low: int, high: int) -> Any:
    """Keep the low bits of int32 values, as a type with these bounds does."""
    if is_small(x):
        return np.asarray((x.astype("int32") - low & high - low) + low)
    return ops.bitwise_and(ops.sub(x, low), high - low) + low if low else ops.bitwise_and(x, high)


def verify_unwrapped(
    result: Value, estimate: Value, is_unsigned: bool, error: Callable[[], Exception]
) -> None:
    """Raise `error()` if int32 has wrapped a result that a wider type would hold.

    `estimate` is the same op in float32: too coarse to be the result, but it cannot wrap.
    """

    def test(result: Array, estimate: Array) -> None:
        if (np.abs(estimate - result) > _WRAP_DISTANCE).any() or (
            is_unsigned and (result < 0).any()
        ):
            raise error()

    verify(test, result, estimate)


def verify_indices(
    indices: Value, sizes: int | Sequence[int], owner: str, wraps: bool = False
) -> None:
    """`sizes` is one for all, or one for each place of the last axis. `wraps` allows -size on."""
    verify(partial(_check_indices, np.array(sizes), owner, wraps), indices)


def _check_indices(sizes: Array, owner: str, wraps: bool, indices: Array) -> None:
    if (outside := (indices < -sizes * wraps) | (indices >= sizes)).any():
        index, size = indices[outside][0], np.broadcast_to(sizes, indices.shape)[outside][0]
        raise ArgumentError(f"index {index} of {owner} is out of range for a size of {size}")
