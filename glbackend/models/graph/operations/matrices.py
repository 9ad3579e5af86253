"""Products of matrices, and Fourier transforms."""

from __future__ import annotations

from typing import Any

from .... import ops
from ...runtime import Value, integer, kernel
from .registry import define, operation


@operation("MatMul")
def matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Any:
    return ops.matmul(a, b, transpose_a, transpose_b)


define(
    {
        "BatchMatMul BatchMatMulV2": lambda a, b, *, adj_x=False, adj_y=False: matmul(
            a, b, transpose_a=adj_x, transpose_b=adj_y
        ),
        "Einsum": lambda first, *rest, equation: kernel("Einsum", first, *rest, equation=equation),
        "MatrixBandPart": lambda x, lower, upper: ops.band_part(
            x, min(lower, x.shape[-2]), min(upper, x.shape[-1])
        ),
        "FFT": lambda x: ops.fft(x),
        "IFFT": lambda x: ops.ifft(x),
        "RFFT": lambda x, fft_length=None: ops.rfft(x, fft_length),
        "IRFFT": lambda x, fft_length=None: ops.irfft(x, fft_length),
    },
    takes=dict.fromkeys(["lower", "upper", "fft_length"], integer),
)
