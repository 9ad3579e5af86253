"""Ops that read or replace a block at a place that may be computed on the GPU."""

from __future__ import annotations

from collections.abc import Sequence

from ..common.dtypes import promote
from ..common.errors import ArgumentError
from ..common.symbols import is_symbol
from ..engine import Tensor, TensorLike, as_tensor, tensor
from .base import op, run
from .gathering import as_indices
from .joining import stack

__all__ = ["dynamic_slice", "dynamic_update_slice"]


@op
def dynamic_slice(
    x: TensorLike, starts: TensorLike | Sequence[TensorLike], sizes: Sequence[int]
) -> Tensor:
    """The block of shape `sizes` that begins at `starts`, as in JAX.

    `starts` has an entry for each axis: a list of ints and int32 scalar tensors, or one int32
    vector. Tensors are not read back, so one capture of `jit` serves every position. A negative
    start counts from the end, and a block that would stick out is moved back until it fits.
    """
    return run("DynamicSlice", [x, _as_vector(starts)], sizes=sizes)


@op
def dynamic_update_slice(
    x: TensorLike, update: TensorLike, starts: TensorLike | Sequence[TensorLike]
) -> Tensor:
    """A copy of `x` with `update` written at `starts`, which are as in `dynamic_slice`.

    `update` has the rank of `x`, and its dtype or a narrower one.
    """
    x, update = as_tensor(x), as_tensor(update)
    update = tensor(update, promote(update.dtype, x.dtype) if update.size else x.dtype)
    return run("DynamicUpdateSlice", [x, update, _as_vector(starts)])


def _as_vector(starts: TensorLike | Sequence[TensorLike]) -> Tensor:
    items = starts if isinstance(starts, (list, tuple)) else ()
    if not any(isinstance(item, Tensor) or is_symbol(item) for item in items):
        return as_indices(starts)  # type: ignore[arg-type]
    entries = list(map(as_tensor, items))
    if any(entry.ndim for entry in entries):
        shapes = [entry.shape for entry in entries]
        raise ArgumentError(f"each entry of starts must be a scalar, got shapes {shapes}")
    return stack(entries)
