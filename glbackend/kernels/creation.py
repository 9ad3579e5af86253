"""Kernels that make tensors from attrs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common.dtypes import (
    ANY,
    COMPLEX64,
    FLOAT32,
    INT32,
    NUMBER,
    NUMERIC,
    STRING,
    as_dtype,
    bits_of,
)
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import Shape, as_float, as_int, as_shape
from ..common.symbols import derive
from ..engine import Backend, Tensor, forms, register_kernel
from ..glsl import GPGPUProgram, Uniform
from .primitives.elementwise import fill
from .primitives.remap import Axis, remap

_COARSE_BITS = 10  # leaves 14 of a float32's 24 bits for the number of steps


@dataclass(frozen=True)
class SequenceProgram(GPGPUProgram):
    shader = "creation/sequence.glsl"
    variable_names = ()
    output_shape: Shape
    first: Uniform[float]
    last: Uniform[float]
    anchor_index: Uniform[int]
    anchor: Uniform[float]
    coarse_step: Uniform[float]
    fine_step: Uniform[float]


@dataclass(frozen=True)
class IntegerSequenceProgram(GPGPUProgram):
    shader = "creation/integer_sequence.glsl"
    variable_names = ()
    output_shape: Shape
    first: Uniform[int]
    stride: Uniform[int]


@register_kernel("Fill", dtypes=NUMERIC)
def fill_kernel(backend: Backend, *, shape: Sequence[int], value: Any, dtype: Any = None) -> Tensor:
    if np.ndim(value):
        raise ArgumentError(f"value must be a single value, got {value!r}")
    default = STRING if isinstance(value, (str, bytes)) else FLOAT32
    wanted, extents = as_dtype(default if dtype is None else dtype), as_shape(shape)
    if wanted is COMPLEX64 or wanted is STRING:
        return remap(backend, backend.upload(value, wanted), [Axis(n, 0) for n in extents])
    return fill(backend, extents, value, wanted)


@register_kernel("ZerosLike", dtypes=ANY, form=forms.Elementwise())
def zeros_like(backend: Backend, x: Tensor) -> Tensor:
    return fill_kernel(backend, shape=x.shape, value=b"" if x.dtype is STRING else 0, dtype=x.dtype)


@register_kernel("OnesLike", dtypes=NUMERIC, form=forms.Elementwise())
def ones_like(backend: Backend, x: Tensor) -> Tensor:
    return fill_kernel(backend, shape=x.shape, value=1, dtype=x.dtype)


@register_kernel("Range", dtypes=NUMBER)
def range_kernel(
    backend: Backend, *, start: float, stop: float, step: float = 1, dtype: Any = FLOAT32
) -> Tensor:
    if (wanted := as_dtype(dtype)) not in NUMBER:
        raise DTypeError(f"dtype must be float32 or int32, got {wanted}")
    start, stop, step = _finite(start, "start"), _finite(stop, "stop"), _finite(step, "step")
    if not step:
        raise ArgumentError("step must not be 0")
    if step == 1 and stop < start:  # as in TF.js, the default step counts down too
        step = -1
    count = math.ceil(_finite(max(0, (stop - start) / step), "the number of steps"))
    backend.check_size(count)
    last = start + max(0, count - 1) * step
    if wanted is FLOAT32:
        return _sequence(backend, start, last, step, count)
    first, stride = as_int(start, "start"), as_int(step, "step")
    bits_of(last, INT32)  # refuses a range that leaves int32
    program = IntegerSequenceProgram((count,), first, (stride + 2**31) % 2**32 - 2**31)
    return backend.run_webgl_program(program, [], INT32)


@register_kernel("LinSpace", dtypes=(FLOAT32,))
def linspace(backend: Backend, *, start: float, stop: float, num: int) -> Tensor:
    start, stop, count = _finite(start, "start"), _finite(stop, "stop"), as_int(num, "num", 0)
    backend.check_size(count)
    step = _finite((stop - start) / max(1, count - 1), "the step")
    return _sequence(backend, start, stop, step, count)


def _sequence(backend: Backend, first: float, last: float, step: float, count: int) -> Tensor:
    anchor_index = round(max(0, min(count - 1, -first / step))) if step else 0
    anchor = first + anchor_index * step
    fraction, exponent = math.frexp(step)
    coarse = math.ldexp(math.trunc(fraction * 2**_COARSE_BITS), exponent - _COARSE_BITS)
    if abs(step) < 1e-30:  # the fine part alone could be flushed to zero
        coarse = step
    program = SequenceProgram((count,), first, last, anchor_index, anchor, coarse, step - coarse)
    return backend.run_webgl_program(program, [], FLOAT32)


def _finite(value: Any, name: str) -> float:
    if not derive(math.isfinite, number := as_float(value, name)):
        raise ArgumentError(f"{name} must be finite, got {number}")
    return number
