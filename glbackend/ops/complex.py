"""Casts, and the parts of complex numbers. A complex gradient is dL/dRe + i dL/dIm."""

from __future__ import annotations

from typing import Any

from ..common.dtypes import requested_dtype
from ..engine import Tensor, TensorLike
from .base import op, operands, run

__all__ = [
    "cast",
    "complex",
    "imag",
    "real",
]


@op
def cast(x: TensorLike, dtype: Any) -> Tensor:
    """Convert to `dtype`. Floats truncate to int32, saturating at its ends; NaN becomes 0.

    From complex64 only the real part counts, even for bool. A dtype that tensors lack, such as
    uint8 or float16, is an error; 64-bit ones narrow.
    """
    return run("Cast", [x], dtype=requested_dtype(dtype))


@op
def complex(real: TensorLike, imag: TensorLike) -> Tensor:
    """The complex64 tensor real + i imag. The parts broadcast."""
    return run("Complex", operands(real, imag))


@op
def real(x: TensorLike) -> Tensor:
    """The real part: x itself unless it is complex64."""
    return run("Real", [x])


@op
def imag(x: TensorLike) -> Tensor:
    """The imaginary part: zeros unless x is complex64."""
    return run("Imag", [x])
