"""Finds what repeats along a picture's rows or columns, in constants and in tables of indices."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..common.dtypes import Array
from ..engine import Tensor

LONGEST_PATTERN = 64  # in places; what has a longer period counts as varying


class Pattern(NamedTuple):
    """It repeats every `length` places, but for some at each end."""

    length: int
    before: int
    after: int


class Lookup(NamedTuple):
    """Tap `t` of new place `p` is old place `(p * times + pluses[t]) // over`, or the nearest."""

    times: int
    pluses: tuple[int, ...]
    over: int


def without_repeats(values: Array) -> Array:
    """Cut each axis along which the values never change to one element."""
    for axis in range(values.ndim):
        if values.shape[axis] > 1 and (values == (first := values.take([0], axis))).all():
            values = first
    return values


def pattern_in(rows: Array) -> Pattern | None:
    """Along the first axis. The pattern must be there at least twice."""
    most = min(LONGEST_PATTERN, len(rows) // 2)
    found: list[Pattern] = []
    for length in range(1, most + 1):
        repeats = np.isclose(rows[length:], rows[:-length], rtol=1e-6, atol=0)
        breaks = np.flatnonzero(~repeats.reshape(len(repeats), -1).all(axis=1))
        if not breaks.size:
            return min([*found, Pattern(length, 0, 0)], key=sum)
        before = breaks[breaks < len(repeats) // 2].max(initial=-1) + 1
        after = len(repeats) - breaks[breaks >= len(repeats) // 2].min(initial=len(repeats))
        if max(length, before, after) <= min(most, len(rows) // 4):
            found.append(Pattern(length, int(before), int(after)))
        if found and length >= min(map(sum, found)):
            break
    return min(found, key=sum, default=None)


def lookup_in(indices: Tensor, places: int) -> Lookup | None:
    """How indices of shape [new places, ...] pad an axis of `places` with its edge, or resize it.

    Those are what ONNX's Pad and Resize gather.
    """
    if not indices.ndim or not indices.size or not indices.storage.has_value:
        return None
    table = indices.numpy().reshape(len(indices), -1).T.astype(np.int64)
    for times, over in ((1, 1), Fraction(places, len(indices)).as_integer_ratio()):
        scaled = np.arange(len(indices)) * times
        # The least that brings each index as far as it is. Those at 0 may have been clipped.
        least = np.where(table > 0, table * over - scaled, -len(indices) * times).max(axis=1)
        if np.array_equal(table, ((scaled + least[:, None]) // over).clip(0, places - 1)):
            return Lookup(times, tuple(least.tolist()), over)
    return None
