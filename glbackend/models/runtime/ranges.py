"""Keeps indices within their axes, and integers within the types that a file gives them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import ops
from ...common.errors import ArgumentError, LimitError
from ...common.symbols import derive
from ...engine import Tensor
from ...engine.checks import check
from .sizes import SizeArray, array_of, is_small
from .values import Value

_WRAP_DISTANCE = 2**30  # wrapping moves a result by 2^32 or more, and rounding by far less


def wrap(x: Value, low: int, high: int) -> Any:
    """Keep the low bits of int32 values, as a type with these bounds does."""
    if is_small(x):
        return np.asarray((x.astype("int32") - low & high - low) + low)
    return ops.bitwise_and(ops.sub(x, low), high - low) + low if low else ops.bitwise_and(x, high)


def verify_unwrapped(result: Any, estimate: Any, is_unsigned: bool, message: str) -> None:
    """Raise a `LimitError` if int32 has wrapped a result that a wider type would hold.

    `estimate` is the same op in float32: too coarse to be the result, but it cannot wrap.
    """
    is_far = abs(estimate - result) > _WRAP_DISTANCE
    check(is_far | (result < 0) if is_unsigned else is_far, LimitError, message)


def verify_indices(
    indices: Value, sizes: int | Sequence[int], owner: str, wraps: bool = False
) -> None:
    """`sizes` is one for all, or one for each place of the last axis. `wraps` allows -size on."""
    each = [sizes] if isinstance(sizes, int) else sizes
    ends = ends_of(sizes)
    if isinstance(ends, Tensor) and isinstance(indices, np.ndarray):
        last = np.broadcast_to(indices, np.broadcast_shapes(indices.shape, (len(each),)))
        columns = zip(last.reshape(-1, len(each)).T, each, strict=True)
        if all(
            -n * wraps <= int(c.min(initial=0)) and int(c.max(initial=0)) < n for c, n in columns
        ):
            return
    outside = (indices < -ends * wraps) | (indices >= ends)
    check(outside, ArgumentError, "index ", indices, derive(_out_of_range, owner, *each))


def ends_of(sizes: int | Sequence[int]) -> Value:
    """Sizes as an int32 array or, if there is a symbol among them, as a tensor."""
    ends = array_of([sizes], np.int32, ()) if isinstance(sizes, int) else array_of(sizes, np.int32)
    return ends.tensor() if isinstance(ends, SizeArray) else ends


def _out_of_range(owner: str, *sizes: int) -> str:
    limits = f"a size of {sizes[0]}" if len(sizes) == 1 else f"the sizes {list(sizes)}"
    return f" of {owner} is out of range for {limits}"
