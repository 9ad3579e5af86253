"""Fourier transforms. A complex number is a last axis of two floats, and a real one of one."""

from __future__ import annotations

from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import Array
from ....common.errors import ArgumentError
from ....common.shapes import as_axis, as_int, check_rank, check_shape
from ....engine import Tensor, backend, tensor
from ...runtime import Value
from ...runtime.needs import Int, Number
from ..elements import FLOAT, on_host
from ..nodes import OnnxNode
from .registry import EVERY, named_type, operation
from .shapes import pad

_NEGLIGIBLE = np.array([1e-30, 1e-36], np.float32)  # a complex number whose phase is about 0
_MEL_BREAK = 700  # Hz: the mel scale is about linear below this, and logarithmic above


def _transform(x: Tensor, length: int, *, inverse: bool, onesided: bool) -> Tensor:
    """Transform along the last axis but one, which is first cut or padded to `length`."""
    parts = x.shape[-1]
    if parts not in (1, 2) or (onesided and parts != 1 + inverse):
        raise ArgumentError(f"a last axis of size {parts} does not fit this kind of transform")
    needed = length // 2 + 1 if inverse and onesided else length
    x = pad(x, [*[0] * (2 * x.ndim - 2), needed - x.shape[-2], 0])
    numbers = x[..., 0] if parts == 1 else ops.complex(x[..., 0], x[..., 1])
    if inverse and onesided:
        return ops.irfft(numbers, length)[..., None]
    result = (ops.ifft if inverse else ops.rfft if onesided else ops.fft)(numbers)
    return ops.stack([ops.real(result), ops.imag(result)], -1)


@operation("DFT")
def fourier(
    x: Value,
    length: Int | None = None,
    axis: Int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    node: OnnxNode,
) -> Any:
    usual = 1 if node.opset < 20 else -2
    place = as_axis(usual if axis is None else axis, x.ndim)
    if place == x.ndim - 1:
        raise ArgumentError("the last axis holds the parts of each number, and is not a signal")
    order = list(range(x.ndim))
    order[place], order[-2] = order[-2], order[place]
    size = 2 * (x.shape[place] - 1) if inverse and onesided else x.shape[place]
    size = as_int(size if length is None else length, "dft_length", minimum=1)
    y = _transform(ops.transpose(x, order), size, inverse=bool(inverse), onesided=bool(onesided))
    return ops.transpose(y, order)


@operation("STFT", fixed=(2,))
def short_time_fourier(
    x: Value,
    step: Int,
    window: Value | None = None,
    length: Int | None = None,
    *,
    onesided: int = 1,
) -> Any:
    check_rank(x.shape, "the signal", 2, 3)
    signal = tensor(x) if x.ndim == 3 else tensor(x)[..., None]  # as PyTorch has written it
    size = x.shape[1] if window is None else window.size
    size = as_int(size if length is None else length, "frame_length", minimum=1)
    hop = as_int(step, "frame_step", minimum=1)
    starts = ops.range(max((x.shape[1] - size) // hop + 1, 0), dtype="int32") * min(hop, x.shape[1])
    frames = ops.gather(signal, starts[:, None] + ops.range(size, dtype="int32"), 1)
    if window is not None:
        check_shape(window.shape, "the window", (size,))
        frames = frames * window.reshape(size, 1)
    # Vocoders take phases as atan(imaginary / real), plus pi if imaginary > 0 and minus pi if not.
    # They count on rounding noise where this transform gives exact zeros: without it a constant
    # frame has the phase 0 / 0, and a negative mean -pi, where they were trained with pi.
    spectra = _transform(frames, size, inverse=False, onesided=bool(onesided))
    return spectra + _NEGLIGIBLE


@operation(
    "MelWeightMatrix",
    types=named_type("output_datatype", FLOAT),
    host=True,
    ignores=("output_datatype",),
    fixed=EVERY,
)
def mel_weights(
    bands: Int, length: Int, rate: Int, lowest: Number, highest: Number, *, node: OnnxNode
) -> Any:
    """Triangles, evenly spaced in mels, whose corners are rounded down to whole bins."""
    count, size, hertz = (as_int(v, "each size", 1) for v in (bands, length, rate))
    backend().check_size(size // 2 + 1, count)
    if not 0 <= lowest <= highest <= hertz:
        raise ArgumentError(f"the edges must be in order, between 0 and {hertz} Hz")
    low, high = (np.log10(1 + edge / _MEL_BREAK) for edge in (lowest, highest))
    edges = _MEL_BREAK * (10 ** np.linspace(low, high, count + 2, endpoint=False) - 1)
    corners: Array = (size + 1) * edges // hertz
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(size // 2 + 1)[:, None]
    slopes = np.where(bins < peak, np.maximum(peak - left, 1), np.maximum(right - peak, 1))
    return np.maximum(1 - np.abs(bins - peak) / slopes, 0).astype(on_host(node.output_type))
