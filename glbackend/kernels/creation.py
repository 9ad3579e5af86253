"""Kernels that make tensors from attrs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..dtypes import COMPLEX64, FLOAT32, NUMERIC, STRING, as_dtype
from ..engine import Backend, Tensor, register_kernel
from ..errors import ArgumentError
from ..shapes import as_shape
from .drivers.elementwise import fill
from .drivers.remap import Axis, remap


@register_kernel("Fill", dtypes=NUMERIC)
def fill_kernel(backend: Backend, *, shape: Sequence[int], value: Any, dtype: Any = None) -> Tensor:
    if np.ndim(value):
        raise ArgumentError(f"value must be a single value, got {value!r}")
    default = STRING if isinstance(value, (str, bytes)) else FLOAT32
    wanted, extents = as_dtype(dtype or default), as_shape(shape)
    if wanted is COMPLEX64 or wanted is STRING:
        return remap(backend, backend.upload(value, wanted), [Axis(n, 0) for n in extents])
    return fill(backend, extents, value, wanted)
