"""`numpy.fft`: discrete Fourier transforms of any length, in complex64."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from .. import ops
from ..common.dtypes import FLOAT32
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import Axes, as_axis, as_choice, as_int, as_ints
from ..engine import Tensor, TensorLike, as_tensor
from .arithmetic import conjugate
from .axes import moveaxis, roll
from .base import counting, named, public, supported_dtype

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

# The power of the length by which a forward transform is divided.
_NORMS = {"backward": 0.0, "ortho": 0.5, "forward": 1.0}


class OneAxisTransform(Protocol):
    def __call__(
        self, a: TensorLike, n: int | None = None, axis: int = -1, norm: str | None = None
    ) -> Tensor: ...


class ManyAxisTransform(Protocol):
    def __call__(
        self, a: TensorLike, s: Any = None, axes: Any = ..., norm: str | None = None
    ) -> Tensor: ...


def _resized(x: Tensor, length: int) -> Tensor:
    missing = max(length - x.shape[-1], 0)
    return ops.pad(x[..., :length], [(0, 0)] * (x.ndim - 1) + [(0, missing)])


def _along_axis(
    name: str, of_rows: Callable[[Tensor, int], Tensor], *, inverse: bool, from_half: bool = False
) -> OneAxisTransform:
    """`of_rows(x, n)` transforms the last axis. `from_half` says that it takes half a spectrum."""

    def transform(
        a: TensorLike, n: int | None = None, axis: int = -1, norm: str | None = None
    ) -> Tensor:
        rows = moveaxis(a, axis, -1)
        default = 2 * (rows.shape[-1] - 1) if from_half else rows.shape[-1]
        length = as_int(default if n is None else n, "the length", minimum=1)
        power = _NORMS[as_choice("backward" if norm is None else norm, "norm", _NORMS)]
        result = moveaxis(of_rows(rows, length), -1, axis)
        return result * length ** (power if inverse else -power) if power else result

    return named(name, transform)


fft = _along_axis("fft", lambda x, n: ops.fft(_resized(x, n)), inverse=False)
ifft = _along_axis("ifft", lambda x, n: ops.ifft(_resized(x, n)), inverse=True)
rfft = _along_axis("rfft", ops.rfft, inverse=False)
irfft = _along_axis("irfft", ops.irfft, inverse=True, from_half=True)
hfft = _along_axis(
    "hfft", lambda x, n: ops.irfft(conjugate(x), n) * n, inverse=False, from_half=True
)
ihfft = _along_axis("ihfft", lambda x, n: conjugate(ops.rfft(x, n)) / n, inverse=True)


def _along_axes(
    name: str,
    of_last: OneAxisTransform,
    of_others: OneAxisTransform,
    default_axes: Sequence[int] | None,
) -> ManyAxisTransform:
    def transform(
        a: TensorLike, s: Any = None, axes: Any = default_axes, norm: str | None = None
    ) -> Tensor:
        x = as_tensor(a)
        if axes is None:
            axes = range(-(x.ndim if s is None else len(s)), 0)
        axes = [as_axis(axis, x.ndim) for axis in as_ints(axes, "axes")]
        if s is not None and len(s) != len(axes):
            raise ArgumentError(f"s {s} must have one length for each of the axes {axes}")
        steps = []
        for place, axis in enumerate(axes):
            length = None if s is None else x.shape[axis] if s[place] == -1 else s[place]
            steps.append((of_last if place == len(axes) - 1 else of_others, length, axis))
        # A real signal's own axis is the first to be transformed, and the last to come back.
        for along_axis, length, axis in steps if of_last is irfft else steps[::-1]:
            x = along_axis(x, length, axis, norm)
        return x

    return named(name, transform)


fft2, fftn = _along_axes("fft2", fft, fft, (-2, -1)), _along_axes("fftn", fft, fft, None)
ifft2, ifftn = _along_axes("ifft2", ifft, ifft, (-2, -1)), _along_axes("ifftn", ifft, ifft, None)
rfft2, rfftn = _along_axes("rfft2", rfft, fft, (-2, -1)), _along_axes("rfftn", rfft, fft, None)
irfft2 = _along_axes("irfft2", irfft, ifft, (-2, -1))
irfftn = _along_axes("irfftn", irfft, ifft, None)


@public
def fftfreq(n: int, d: TensorLike = 1.0, *, dtype: Any = None) -> Tensor:
    n = as_int(n, "n", minimum=1)
    return _frequencies((counting(n) + n // 2) % n - n // 2, n, d, dtype)


@public
def rfftfreq(n: int, d: TensorLike = 1.0, *, dtype: Any = None) -> Tensor:
    n = as_int(n, "n", minimum=1)
    return _frequencies(counting(n // 2 + 1), n, d, dtype)


def _frequencies(cycles: Tensor, n: int, spacing: TensorLike, dtype: Any) -> Tensor:
    if supported_dtype(dtype) is not FLOAT32:
        raise DTypeError(f"dtype must be a real floating type, got {dtype!r}")
    return cycles / ops.mul(float(n), spacing)


def _shifted(x: Tensor, axes: Axes, direction: int) -> Tensor:
    chosen = as_ints(range(x.ndim) if axes is None else axes, "axes")
    return roll(x, [direction * (x.shape[as_axis(i, x.ndim)] // 2) for i in chosen], chosen)


@public
def fftshift(x: TensorLike, axes: Axes = None) -> Tensor:
    return _shifted(as_tensor(x), axes, 1)


@public
def ifftshift(x: TensorLike, axes: Axes = None) -> Tensor:
    return _shifted(as_tensor(x), axes, -1)
