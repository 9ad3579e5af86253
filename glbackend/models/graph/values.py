"""What flows along a graph's edges: tensors, arrays on the host, lists and table handles.

None is the value on the side of a Switch that was not taken.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...dtypes import STRING, Array, DType, as_dtype
from ...engine import Tensor, TensorLike
from ...errors import ArgumentError
from ...shapes import as_int, as_ints
from ..weights import Weights

Value = Tensor | Array

HOST_SIZE = 128  # constants and shape arithmetic up to this many elements stay in NumPy


@dataclass(frozen=True)
class Context:
    """What the ops of one run share."""

    weights: Weights
    tables: dict[str, Any] = field(default_factory=dict)
    seed: TensorLike | None = None

    def constant(self, name: str) -> Value:
        array = self.weights.on_host(name)
        return array if is_small(array) else self.weights[name]  # type: ignore[return-value]


def is_small(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size <= HOST_SIZE


def host(value: Value) -> Array:
    """The value on the host. While jit captures, one that depends on an input is a CaptureError."""
    return value.numpy() if isinstance(value, Tensor) else value


def scalar(value: Value) -> Any:
    if value.size != 1:
        raise ArgumentError(f"expected a single value, got shape {value.shape}")
    return host(value).item()


def integer(value: Value) -> int:
    return as_int(scalar(value), "the index or size")


def integers(value: Value) -> tuple[int, ...]:
    return as_ints(host(value).ravel(), "the axes or sizes")


def int32(values: Any) -> Array:
    return np.array(values, np.int32)


def dtype_of(value: Value) -> DType:
    if isinstance(value, Tensor):
        return value.dtype
    return STRING if value.dtype.kind == "O" else as_dtype(value.dtype)
