"""What flows along a graph's edges: tensors, arrays on the host, lists and table handles.

None is the value on the side of a branch that was not taken.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ... import ops
from ...common.dtypes import INT32_MAX, INT32_MIN, STRING, Array, DType, as_dtype
from ...common.errors import ArgumentError
from ...common.shapes import as_int, as_ints
from ...engine import Tensor, TensorLike, run_kernel
from ...engine.watching import check_leaving
from ..weights import Weights
from .sizes import HOST_SIZE, SizeArray, is_small

Value = Tensor | Array


_SEED_STRIDE = 1_013_904_223  # odd and large, so that iterations do not meet neighbouring seeds


@dataclass(frozen=True)
class Environment:
    """What the ops of one run share."""

    weights: Weights
    tables: dict[str, Any] = field(default_factory=dict)
    seed: TensorLike | None = None
    literals: Mapping[str, Array] = field(default_factory=dict)  # constants that are not weights
    training: bool = False
    statistics: dict[str, Tensor] = field(default_factory=dict)  # new moving averages, by weight
    iterations: tuple[TensorLike, ...] = ()  # how far each loop around the op has come

    def in_iteration(self, number: TensorLike) -> Environment:
        return replace(self, iterations=(*self.iterations, number))

    def seed_for(self, node: int, own: int | None) -> Any:
        """A random op's seed: from `apply`'s and the node's hash, else its own, else None."""
        seed = own if self.seed is None else ops.add(self.seed, node)
        if seed is None or not self.iterations:
            return seed
        offset: Any = 0
        for number in self.iterations:
            offset = ops.add(offset, number) * _SEED_STRIDE
        return offset + seed

    def constant(self, name: str) -> Value:
        if (literal := self.literals.get(name)) is not None:
            return literal
        array = None if self.is_large_weight(name) else self.weights.on_host(name)
        return array if is_small(array) else self.weights[name]  # type: ignore[return-value]

    def is_large_weight(self, name: str) -> bool:
        return name in self.weights and math.prod(self.weights.shape(name)) > HOST_SIZE


def needs_64_bits(value: Any) -> bool:
    """Whether `value` is an array on the host with an integer that the GPU cannot hold."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "iu" or not value.size:
        return False
    # Most are shapes, for which NumPy's reductions take longer to start than Python's to finish.
    numbers = value.ravel().tolist() if value.size <= HOST_SIZE else (value.min(), value.max())
    return bool(max(numbers) > INT32_MAX or min(numbers) < INT32_MIN)


def kernel(name: str, *inputs: Any, **attrs: Any) -> Any:
    return run_kernel(name, inputs, attrs)


def host(value: Value) -> Array:
    """The value on the host, to compute with. A watched one would lose its gradient, and raises.

    While jit captures, a value that depends on an input is a CaptureError.
    """
    array = inspected(value)
    if isinstance(value, Tensor):
        check_leaving(value, "an op of the model that needs it on the CPU")
    return array


def inspected(value: Value) -> Array:
    """`host` for a use that has no gradient: a decision, a count or a message."""
    return value.numpy() if isinstance(value, (Tensor, SizeArray)) else value


def scalar(value: Value | float) -> Any:
    if isinstance(value, (int, float)):
        return value
    if value.size != 1:
        raise ArgumentError(f"expected a single value, got shape {value.shape}")
    return value.numbers[0] if isinstance(value, SizeArray) else host(value).item()


def integer(value: Value | int) -> int:
    return as_int(scalar(value), "the index or size")


def integers(value: Value | Sequence[int]) -> tuple[int, ...]:
    items: Any = host(value).ravel() if isinstance(value, (Tensor, np.ndarray)) else value
    items = items.numbers if isinstance(items, SizeArray) else items
    return as_ints(items, "the axes or sizes")


def int32(values: Any) -> Array:
    return np.array(values, np.int32)


def dtype_of(value: Value) -> DType:
    if isinstance(value, Tensor):
        return value.dtype
    return STRING if value.dtype.kind == "O" else as_dtype(value.dtype)
