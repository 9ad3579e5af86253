"""Reductions over axes."""

from __future__ import annotations

import math

from ..dtypes import FLOAT32, INT32, promote
from ..engine import Backend, Tensor, register_kernel
from ..shapes import Axes, as_axes
from .drivers.elementwise import Function, cast, elementwise
from .drivers.reduce import SUM, reduce

_DIVIDE = Function("opRealDiv", "elementwise/arithmetic.glsl")


@register_kernel("Sum")
def sum_kernel(
    backend: Backend, x: Tensor, *, axis: Axes = None, keep_dims: bool = False
) -> Tensor:
    x = cast(backend, x, promote(x.dtype, INT32))
    return reduce(backend, x, SUM, as_axes(axis, x.ndim), keep_dims)


@register_kernel("Mean")
def mean(backend: Backend, x: Tensor, *, axis: Axes = None, keep_dims: bool = False) -> Tensor:
    axes = as_axes(axis, x.ndim)
    total = reduce(backend, cast(backend, x, FLOAT32), SUM, axes, keep_dims)
    return elementwise(backend, _DIVIDE, [total, math.prod(x.shape[axis] for axis in axes)])
