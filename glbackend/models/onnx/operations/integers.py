"""Helpers for integer types that are narrower or wider than the GPU's int32."""

from __future__ import annotations

from typing import Any

from .... import ops
from ....common.errors import LimitError
from ..elements import Element, bounds_of
from ..nodes import OnnxNode


def wrapped(x: Any, element: Element) -> Any:
    """Keep the low bits of int32 values, as a narrow type does."""
    low, high = bounds_of(element)
    if not low:
        return ops.bitwise_and(x, high)
    return ops.bitwise_and(ops.sub(x, low), high - low) + low


def beyond_int32(node: OnnxNode) -> LimitError:
    return LimitError(f"the {node.output_type} result of {node} does not fit in int32")
