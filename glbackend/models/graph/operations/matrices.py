"""Products of matrices, and Fourier transforms."""

from __future__ import annotations

from typing import Any

from .... import ops
from ...runtime import Value, integer, kernel
from .registry import define, operation


@operation("MatMul")
def matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Any:
    return ops.matmul(a, b, transpose_a, transpose_b)


def _length(fft_length: Value | None) -> int | None:
    return None if fft_length is None else integer(fft_length)


define(
    {
        "BatchMatMul BatchMatMulV2": lambda a, b, *, adj_x=False, adj_y=False: matmul(
            a, b, transpose_a=adj_x, transpose_b=adj_y
        ),
        "Einsum": lambda first, *rest, equation: kernel("Einsum", first, *rest, equation=equation),
        "MatrixBandPart": lambda x, lower, upper: ops.band_part(
            x, min(integer(lower), x.shape[-2]), min(integer(upper), x.shape[-1])
        ),
        "FFT": lambda x: ops.fft(x),
        "IFFT": lambda x: ops.ifft(x),
        "RFFT": lambda x, fft_length=None: ops.rfft(x, _length(fft_length)),
        "IRFFT": lambda x, fft_length=None: ops.irfft(x, _length(fft_length)),
    }
)
