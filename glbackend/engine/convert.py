"""Makes tensors out of arrays, lists and scalars."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..common.dtypes import as_dtype, requested_dtype
from ..common.symbols import derive, type_of
from ..common.trees import tree_map
from .backends import backend
from .dispatch import run_kernel
from .state import state
from .tensors import OPS, Tensor, TensorLike, tensors_in
from .watching import LIVE_TAPES, is_traced


def tensor(values: TensorLike, dtype: Any = None) -> Tensor:
    """Copy an array, a nested list or a scalar to the GPU.

    Floats narrow to float32, integers to int32 (one that does not fit is an error) and complex
    numbers to complex64. Text becomes a string tensor of UTF-8 bytes, which stays on the host.
    A tensor is returned as it is, or cast to `dtype`. Tensors inside a list are stacked, and
    gradients flow to them.
    """
    wanted = None if dtype is None else as_dtype(dtype)
    if wanted is not dtype and not (isinstance(values, np.ndarray) and values.dtype == dtype):
        requested_dtype(dtype)  # refuses a conversion to uint8 and its like
    if _needs_stacking(values):
        values = _stacked(values)
    if not isinstance(values, Tensor):
        return backend().upload(values, wanted)
    if wanted is None or wanted is values.dtype:
        return values
    converted: Tensor = run_kernel("Cast", {"x": values}, {"dtype": wanted})
    return converted


def as_tensor(value: TensorLike) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return _stacked(value) if _needs_stacking(value) else backend().upload(value)


def _needs_stacking(value: Any) -> bool:
    """Whether `value` is a list with a tensor in it that must not be read back."""
    return (
        isinstance(value, (list, tuple))
        and bool(LIVE_TAPES or state.stack)
        and any(map(is_traced, tensors_in(value)))
    )


def _stacked(items: Any) -> Tensor:
    if any(item.dtype.is_inexact for item in tensors_in(items)):
        # Beside floats, a Python int need not fit in int32.
        items = tree_map(lambda item: derive(float, item) if type_of(item) is int else item, items)
    stacked: Tensor = run_kernel("Pack", items)
    return stacked


OPS["tensor"] = tensor
