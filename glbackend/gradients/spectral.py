"""Gradients of the Fourier transforms: each is the other's adjoint, but for the scale."""

from __future__ import annotations

from .. import ops
from ..engine import Tensor
from .base import Gradients, register_gradient


@register_gradient("FFT")
def fft_grad(dy: Tensor) -> Gradients:
    return {"input": lambda: ops.ifft(dy) * float(dy.shape[-1])}


@register_gradient("IFFT")
def ifft_grad(dy: Tensor) -> Gradients:
    return {"input": lambda: ops.fft(dy) * (1 / max(dy.shape[-1], 1))}
