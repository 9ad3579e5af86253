"""Functions that make tensors from values, shapes and ranges."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from .. import ops
from ..common.dtypes import FLOAT32, INT32, DType
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import as_float, as_int, as_shape, broadcast_shapes
from ..common.symbols import is_symbol
from ..engine import Tensor, TensorLike, as_tensor, tensor
from . import inspection
from .axes import moveaxis
from .base import (
    along,
    converted,
    counting,
    holds_tensor,
    inexact,
    on_host,
    promoted,
    public,
    supported_dtype,
)
from .functions import log10, power

__all__ = [
    "arange", "array", "asarray", "ascontiguousarray", "astype", "copy", "empty", "empty_like",
    "from_dlpack", "full", "full_like", "geomspace", "linspace", "logspace", "ones", "ones_like",
    "zeros", "zeros_like",
]  # fmt: skip


@public
def asarray(a: TensorLike, dtype: Any = None, *, copy: bool | None = None) -> Tensor:
    """Copy to the GPU. Tensors never change, so one of the right dtype is returned as it is."""
    result = converted(a, dtype)
    if copy is False and result is not a:
        raise ArgumentError("copy=False was asked for, but the values must be copied")
    return ops.clone(result) if copy and result is a else result


@public
def array(
    object: TensorLike, dtype: Any = None, *, copy: bool | None = True, ndmin: int = 0
) -> Tensor:
    result = asarray(object, dtype, copy=copy)
    missing = as_int(ndmin, "ndmin") - result.ndim
    return result.reshape((1,) * missing + result.shape) if missing > 0 else result


@public
def ascontiguousarray(a: TensorLike, dtype: Any = None) -> Tensor:
    return array(a, dtype, ndmin=1)


@public
def copy(a: TensorLike) -> Tensor:
    return ops.clone(a)


@public
def astype(x: TensorLike, dtype: Any, /, *, copy: bool = True) -> Tensor:
    """Convert to `dtype`. Floats truncate to int32, saturating at its ends; NaN becomes 0."""
    result: Tensor = asarray(as_tensor(x), supported_dtype(dtype), copy=copy or None)
    return result


@public
def from_dlpack(x: Any, /, *, copy: bool | None = None) -> Tensor:
    """Copy an array of another library, such as a PyTorch tensor on the CPU, to the GPU."""
    if isinstance(x, Tensor):
        return x
    if not hasattr(x, "__dlpack__"):
        raise DTypeError(f"{type(x).__name__} does not support DLPack; try asarray")
    return asarray(np.from_dlpack(x), copy=copy)


@public
def full(shape: Any, fill_value: TensorLike, dtype: Any = None) -> Tensor:
    extents = as_shape(on_host(shape, "shape") if holds_tensor(shape) else shape)
    return ops.broadcast_to(converted(fill_value, dtype), extents)


@public
def zeros(shape: Any, dtype: Any = None) -> Tensor:
    return full(shape, 0, supported_dtype(dtype))


@public
def ones(shape: Any, dtype: Any = None) -> Tensor:
    return full(shape, 1, supported_dtype(dtype))


@public
def full_like(
    a: TensorLike, fill_value: TensorLike, dtype: Any = None, *, shape: Any = None
) -> Tensor:
    wanted = inspection.result_type(a if dtype is None else dtype)
    return full(inspection.shape(a) if shape is None else shape, fill_value, wanted)


@public
def zeros_like(a: TensorLike, dtype: Any = None, *, shape: Any = None) -> Tensor:
    return full_like(a, 0, dtype, shape=shape)


@public
def ones_like(a: TensorLike, dtype: Any = None, *, shape: Any = None) -> Tensor:
    return full_like(a, 1, dtype, shape=shape)


empty, empty_like = zeros, zeros_like


@public
def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Tensor:
    """int32 if every argument is an integer, and otherwise float32."""
    if stop is None:
        start, stop = None, start
    given = (0 if start is None else start, stop, 1 if step is None else step)
    bounds = [x if is_symbol(x) else on_host(x, "each argument of arange")[()] for x in given]
    first, last, stride = (as_float(value, "each argument") for value in bounds)
    are_integers = all(isinstance(value, numbers.Integral) for value in bounds)
    wanted = supported_dtype(dtype, INT32 if are_integers else FLOAT32)
    if stride > 0:
        last = max(first, last)  # the op would count down
    is_whole = wanted is not FLOAT32 and first.is_integer() and stride.is_integer()
    return tensor(ops.range(first, last, stride, INT32 if is_whole else FLOAT32), wanted)


@public
def linspace(
    start: TensorLike,
    stop: TensorLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    count = as_int(on_host(num, "num")[()], "num", minimum=0)
    steps = count - 1 if endpoint else count
    wanted = None if dtype is None else supported_dtype(dtype)
    if isinstance(start, numbers.Real) and isinstance(stop, numbers.Real):
        values = _between_numbers(float(start), float(stop), count, steps, wanted)
    else:
        start, stop = promoted(start, stop, least=FLOAT32)
        values = _between_tensors(start, stop, count, steps)
    if wanted is INT32:
        values = ops.floor(values)
    values = converted(moveaxis(values, 0, axis), wanted)
    if not retstep:
        return values
    return values, (inexact(stop) - inexact(start)) / (steps if steps > 0 else math.nan)


def _between_numbers(
    start: float, stop: float, count: int, steps: int, dtype: DType | None
) -> Tensor:
    if dtype is INT32:  # in float32 a value could land just below a whole number
        return tensor(np.linspace(start, stop, count, endpoint=steps < count, dtype=np.int64))
    if steps == count > 0:
        stop -= (stop - start) / count
    return ops.linspace(start, stop, count)


def _between_tensors(start: Tensor, stop: Tensor, count: int, steps: int) -> Tensor:
    rank = 1 + len(broadcast_shapes(start.shape, stop.shape))
    place = along(counting(count), 0, rank)
    # As in NumPy the step comes first, so a whole step gives whole values, and the end is exact.
    values = start + place * ((stop - start) / max(steps, 1))
    return ops.where(place == steps, stop, values) if steps > 0 else values


@public
def logspace(
    start: TensorLike,
    stop: TensorLike,
    num: int = 50,
    endpoint: bool = True,
    base: TensorLike = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    base = inexact(base)
    if base.ndim:
        start = inexact(start) + ops.zeros_like(base)
    return converted(moveaxis(power(base, linspace(start, stop, num, endpoint)), 0, axis), dtype)


@public
def geomspace(
    start: TensorLike,
    stop: TensorLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    if any(not holds_tensor(end) and not np.all(end) for end in (start, stop)):
        raise ArgumentError("a geometric sequence cannot include zero")
    start, stop = promoted(start, stop, least=FLOAT32)
    sign = ops.sign(start)
    values = sign * logspace(log10(start * sign), log10(stop * sign), num, endpoint)
    place = along(counting(len(values)), 0, values.ndim)
    if endpoint:  # the ends are exact, as in NumPy
        values = ops.where(place == len(values) - 1, stop, values)
    return converted(moveaxis(ops.where(place == 0, start, values), 0, axis), dtype)
