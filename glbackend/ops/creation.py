"""Ops that make tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..engine import Tensor
from .base import op, run

__all__ = ["fill", "ones", "zeros"]


@op
def fill(shape: int | Sequence[int], value: Any, dtype: Any = None) -> Tensor:
    """A tensor with one value throughout. Numbers give float32 unless `dtype` says otherwise."""
    return run("Fill", {}, shape=shape, value=value, dtype=dtype)


@op
def zeros(shape: int | Sequence[int], dtype: Any = "float32") -> Tensor:
    """A tensor of zeros."""
    return fill(shape, 0, dtype)


@op
def ones(shape: int | Sequence[int], dtype: Any = "float32") -> Tensor:
    """A tensor of ones."""
    return fill(shape, 1, dtype)
