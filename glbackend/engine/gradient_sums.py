"""Adds up the gradients that reach each tensor during a backward pass.

The gradient of `x[i]` is zero except in one row. Writing out all of it for each `i` of a loop
would cost the square of the loop's length, so such gradients wait here and are summed together.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from .dispatch import run_kernel
from .tape import TensorInfo
from .tensors import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_WRITTEN_SINGLY = 8  # summing together takes more passes than this many on their own do

RESHAPING_GRADIENTS: set[Callable[..., Any]] = set()


def only_reshapes(gradient: Function) -> Function:
    """Mark a gradient function that only reshapes `dy`, so that sparse gradients pass through."""
    RESHAPING_GRADIENTS.add(gradient)
    return gradient


class SparseGradient(ABC):
    """A gradient that is zero except at a few places, and has not been written out yet.

    `dy` holds the values at those places. Gradients of one `group` can be summed together.
    The results have the tensor's elements in order, in any shape.
    """

    dy: Tensor
    group: Hashable

    @abstractmethod
    def dense(self) -> Tensor: ...

    @classmethod
    @abstractmethod
    def dense_sum(cls, gradients: list[Self]) -> Tensor: ...


@dataclass
class _Waiting:
    gradients: list[SparseGradient] = field(default_factory=list)
    elements: int = 0


class GradientSums:
    def __init__(self) -> None:
        self._dense: dict[int, Tensor] = {}
        self._waiting: dict[int, _Waiting] = {}

    def __contains__(self, info: TensorInfo) -> bool:
        return info.id in self._dense or info.id in self._waiting

    def add(self, key: int, gradient: Tensor) -> None:
        earlier = self._dense.get(key)
        self._dense[key] = gradient if earlier is None else run_kernel("Add", [earlier, gradient])

    def add_sparse(self, info: TensorInfo, gradient: SparseGradient) -> None:
        # What waits is kept within the tensor's size, which bounds the memory that it holds.
        held = self._waiting[info.id].elements if info.id in self._waiting else 0
        if held + gradient.dy.size > math.prod(info.shape):
            self._write_out(info)
        waiting = self._waiting.setdefault(info.id, _Waiting())
        waiting.gradients.append(gradient)
        waiting.elements += gradient.dy.size

    def move_sparse(self, source: TensorInfo, target: TensorInfo) -> None:
        """Hand what waits at `source` to `target`, which has the same elements."""
        for gradient in self._waiting.pop(source.id, _Waiting()).gradients:
            self.add_sparse(target, gradient)

    def take(self, info: TensorInfo) -> Tensor:
        """Remove and return a tensor's sum: zeros if nothing has reached it."""
        self._write_out(info)
        if info.id in self._dense:
            return self._dense.pop(info.id)
        attrs = {"shape": info.shape, "value": 0, "dtype": info.dtype}
        zeros: Tensor = run_kernel("Fill", {}, attrs)
        return zeros

    def _write_out(self, info: TensorInfo) -> None:
        if waiting := self._waiting.pop(info.id, None):
            for part in _dense_parts(waiting.gradients):
                self.add(info.id, run_kernel("Reshape", [part], {"shape": info.shape}))


def _dense_parts(gradients: list[SparseGradient]) -> Iterator[Tensor]:
    groups = defaultdict(list)
    for gradient in gradients:
        groups[type(gradient), gradient.group].append(gradient)
    for (kind, _), members in groups.items():
        if len(members) > _MOST_WRITTEN_SINGLY:
            yield kind.dense_sum(members)
        else:
            yield from (member.dense() for member in members)
