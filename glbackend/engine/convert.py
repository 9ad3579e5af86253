"""Makes tensors out of arrays, lists and scalars."""

from __future__ import annotations

from typing import Any

from ..dtypes import as_dtype
from .backends import backend
from .dispatch import run_kernel
from .tensors import OPS, Tensor, TensorLike


def tensor(values: TensorLike, dtype: Any = None) -> Tensor:
    """Copy an array, a nested list or a scalar to the GPU.

    Floats narrow to float32, integers to int32 (one that does not fit is an error) and complex
    numbers to complex64. Text becomes a string tensor of UTF-8 bytes, which stays on the host.
    A tensor is returned as it is, or cast to `dtype`.
    """
    wanted = None if dtype is None else as_dtype(dtype)
    if not isinstance(values, Tensor):
        return backend().upload(values, wanted)
    if wanted is None or wanted is values.dtype:
        return values
    converted: Tensor = run_kernel("Cast", {"x": values}, {"dtype": wanted})
    return converted


def as_tensor(value: TensorLike) -> Tensor:
    return value if isinstance(value, Tensor) else backend().upload(value)


OPS["tensor"] = tensor
