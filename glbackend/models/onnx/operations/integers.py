"""Helpers for integer types that are narrower or wider than the GPU's int32."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....common.dtypes import Array
from ....common.errors import LimitError
from ....engine.checks import check
from ...runtime.ranges import wrap
from ..elements import Element, bounds_of
from ..nodes import OnnxNode


def wrapped(x: Any, element: Element) -> Any:
    """Keep the low bits of int32 values, as a narrow type does."""
    return wrap(x, *bounds_of(element))


def ranked(arrays: Sequence[Array]) -> tuple[list[Array], Callable[[Array], Array]]:
    """Small integers in the same order as these values, and the way back. 0 stays 0."""
    zero = np.zeros(1, arrays[0].dtype)
    table = np.unique(np.concatenate([zero, *(array.ravel() for array in arrays)]))
    offset = table.searchsorted(zero[0])
    ranks = [np.asarray(table.searchsorted(array) - offset) for array in arrays]
    return ranks, lambda found: np.asarray(table[found + offset])


def check_fits_int32(is_beyond: Any, node: OnnxNode) -> None:
    check(is_beyond, LimitError, beyond_int32(node))


def beyond_int32(node: OnnxNode) -> str:
    return (
        f"the {node.output_type} result of {node} does not fit in int32, the widest integer on "
        "the GPU; give it smaller values, or compute that part of the model in NumPy"
    )
