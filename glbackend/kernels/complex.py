"""complex64, which shaders see as float32 pairs along one more axis, and casts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common.dtypes import ANY, COMPLEX64, FLOAT32, NUMERIC, STRING, as_dtype
from ..common.errors import DTypeError
from ..common.shapes import broadcast_shapes
from ..engine import Backend, Tensor, forms, register_kernel
from .primitives.elementwise import TexelFunction, cast, elementwise, fill
from .primitives.remap import Axis, remap

_COMPLEX = TexelFunction("opComplex", "elementwise/complex.glsl", mixes_lanes=True)
_HYPOT = TexelFunction("opHypot", "elementwise/complex.glsl")


def pairs_of(backend: Backend, x: Tensor) -> Tensor:
    """`x` as complex numbers, in a float32 tensor of shape [..., 2]."""
    return cast_kernel(backend, x, dtype=COMPLEX64).read_as((*x.shape, 2), FLOAT32)


def on_pairs(backend: Backend, function: TexelFunction, operands: Sequence[Tensor]) -> Tensor:
    """Apply a function of (real, imaginary) pairs to broadcast operands."""
    shape = broadcast_shapes(*[operand.shape for operand in operands])
    pairs = [pairs_of(backend, operand) for operand in operands]
    return elementwise(backend, function, pairs).read_as(shape, COMPLEX64)


def _part(backend: Backend, x: Tensor, which: int) -> Tensor:
    return remap(backend, pairs_of(backend, x), [Axis(x.size, 2)], which).read_as(x.shape)


@register_kernel("Complex", form=forms.Elementwise())
def complex_kernel(backend: Backend, real: Tensor, imag: Tensor) -> Tensor:
    shape = broadcast_shapes(real.shape, imag.shape)
    parts = [part.read_as((*part.shape, 1)) for part in (real, imag)]
    return elementwise(backend, _COMPLEX, parts, shape=(2,)).read_as(shape, COMPLEX64)


@register_kernel("Real", dtypes=NUMERIC, form=forms.Elementwise())
def real_part(backend: Backend, input: Tensor) -> Tensor:
    return _part(backend, input, 0) if input.dtype is COMPLEX64 else input.read_as(input.shape)


@register_kernel("Imag", dtypes=NUMERIC, form=forms.Elementwise())
def imaginary_part(backend: Backend, input: Tensor) -> Tensor:
    if input.dtype is COMPLEX64:
        return _part(backend, input, 1)
    return fill(backend, input.shape, 0, input.dtype)


@register_kernel("ComplexAbs", dtypes=(COMPLEX64,), form=forms.Elementwise())
def complex_abs(backend: Backend, x: Tensor) -> Tensor:
    return elementwise(backend, _HYPOT, [_part(backend, x, 0), _part(backend, x, 1)])


@register_kernel("Cast", dtypes=ANY, form=forms.Elementwise())
def cast_kernel(backend: Backend, x: Tensor, *, dtype: Any) -> Tensor:
    target = as_dtype(dtype)
    if target is x.dtype:
        return x.read_as(x.shape)
    if STRING in (x.dtype, target):
        raise DTypeError(f"cannot cast {x.dtype} to {target}")
    if target is COMPLEX64:
        return complex_kernel(backend, x, backend.upload(0.0))
    return cast(backend, real_part(backend, x), target)
