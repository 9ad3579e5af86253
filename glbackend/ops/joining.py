"""Ops that join tensors."""

from __future__ import annotations

from collections.abc import Iterable

from ..common.errors import DTypeError
from ..engine import Tensor, TensorLike
from .base import op, operands, run

__all__ = ["concat", "stack"]


@op
def concat(tensors: Iterable[TensorLike], axis: int = 0) -> Tensor:
    """Join any number of tensors along an axis that they have. Dtypes are promoted."""
    return run("Concat", _as_list(tensors), axis=axis)


@op
def stack(tensors: Iterable[TensorLike], axis: int = 0) -> Tensor:
    """Join any number of tensors of one shape along a new axis. Dtypes are promoted."""
    return run("Pack", _as_list(tensors), axis=axis)


def _as_list(tensors: Iterable[TensorLike]) -> list[Tensor]:
    if not isinstance(tensors, Iterable) or getattr(tensors, "shape", None) == ():
        raise DTypeError(f"expected a list of tensors, got {tensors!r}")
    return operands(*tensors)
