"""Fourier transforms, frames and windows. All work along the last axis."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..common.dtypes import COMPLEX64, FLOAT32
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import as_int, ceil_div
from ..engine import Tensor, TensorLike, as_tensor, tensor
from .base import as_float_tensor, op, run

__all__ = ["fft", "frame", "hamming_window", "hann_window", "ifft", "irfft", "rfft", "stft"]


@op
def fft(x: TensorLike) -> Tensor:
    """The discrete Fourier transform, of any length, as complex64."""
    return run("FFT", [tensor(x, COMPLEX64)])


@op
def ifft(x: TensorLike) -> Tensor:
    """The inverse of `fft`. It divides by the length."""
    return run("IFFT", [tensor(x, COMPLEX64)])


@op
def rfft(x: TensorLike, fft_length: int | None = None) -> Tensor:
    """The first `n // 2 + 1` terms of a real signal's transform; the others mirror them.

    `fft_length` sets n, by cutting the signal short or padding it with zeros.
    """
    signal = as_float_tensor(x)
    if signal.dtype is not FLOAT32:
        raise DTypeError(f"the signal must be real, got {signal.dtype}")
    size = as_int(_length(signal) if fft_length is None else fft_length, "fft_length", minimum=1)
    return _with_length(fft(_with_length(signal, size)), size // 2 + 1)


@op
def irfft(x: TensorLike, fft_length: int | None = None) -> Tensor:
    """The inverse of `rfft`. m terms give `2 * (m - 1)` samples, unless `fft_length` is given."""
    terms = tensor(x, COMPLEX64)
    default = max(2 * (_length(terms) - 1), 1)
    size = as_int(default if fft_length is None else fft_length, "fft_length", minimum=1)
    # A term and its mirror image add the same to the real part.
    copies = np.ones(size // 2 + 1, np.float32)
    copies[1 : (size + 1) // 2] = 2
    return run("Real", [ifft(_with_length(_with_length(terms, len(copies)) * copies, size))])


@op
def hann_window(window_length: int) -> Tensor:
    """A Hann window: periodic if its length is even and symmetric if it is odd, as in TF.js."""
    return _raised_cosine(window_length, 0.5)


@op
def hamming_window(window_length: int) -> Tensor:
    """A Hamming window: periodic if its length is even and symmetric if it is odd, as in TF.js."""
    return _raised_cosine(window_length, 0.54)


@op
def frame(
    signal: TensorLike,
    frame_length: int,
    frame_step: int,
    pad_end: bool = False,
    pad_value: float = 0,
) -> Tensor:
    """Cut [..., samples] into [..., frames, frame_length], starting one every `frame_step`.

    Frames that run past the end are left out, or with `pad_end` are filled with `pad_value`.
    """
    signal = as_tensor(signal)
    length = as_int(frame_length, "frame_length", minimum=1)
    step = as_int(frame_step, "frame_step", minimum=1)
    count = max(0, ceil_div(_length(signal) - (0 if pad_end else length - 1), step))
    if pad_end and count:
        signal = _with_length(signal, (count - 1) * step + length, pad_value)
    starts = run("Range", {}, start=0, stop=count * step, step=step, dtype="int32")
    indices = starts.reshape(count, 1) + np.arange(length)
    return run("GatherV2", [signal, indices], axis=signal.ndim - 1)


@op
def stft(
    signal: TensorLike,
    frame_length: int,
    frame_step: int,
    fft_length: int | None = None,
    window_fn: Callable[[int], TensorLike] | None = hann_window,
) -> Tensor:
    """The `rfft` of each `frame` times `window_fn(frame_length)`, or as it is for None.

    `fft_length` defaults to the smallest power of two that holds a frame.
    """
    frames = frame(signal, frame_length, frame_step)
    length = frames.shape[-1]
    windowed = frames if window_fn is None else frames * window_fn(length)
    return rfft(windowed, 1 << (length - 1).bit_length() if fft_length is None else fft_length)


def _length(x: Tensor) -> int:
    if not x.ndim:
        raise ArgumentError("the input must have at least one axis")
    return x.shape[-1]


def _with_length(x: Tensor, length: int, pad_value: float = 0) -> Tensor:
    missing = length - _length(x)
    if missing > 0:
        paddings = [(0, 0)] * (x.ndim - 1) + [(0, missing)]
        return run("PadV2", [x], paddings=paddings, constant_value=pad_value)
    return x[..., :length] if missing else x


def _raised_cosine(window_length: int, middle: float) -> Tensor:
    length = as_int(window_length, "window_length", minimum=0)
    if length <= 1:
        return tensor(np.ones(length))
    angles = 2 * np.pi * np.arange(length) / (length - length % 2)
    return tensor(middle - (1 - middle) * np.cos(angles))
