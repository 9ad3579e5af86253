"""Kernels that change a tensor's shape or the order of its elements."""

from __future__ import annotations

from collections.abc import Sequence

from ..dtypes import ANY, COMPLEX64, STRING
from ..engine import Backend, Tensor, register_kernel
from ..errors import ArgumentError
from ..shapes import as_axis, as_ints, as_shape, broadcast_strides, infer_shape
from .drivers.elementwise import IDENTITY, elementwise
from .drivers.remap import Axis, remap, transpose


@register_kernel("Identity", dtypes=ANY)
def identity(backend: Backend, x: Tensor) -> Tensor:
    return x.view(x.shape)


@register_kernel("Reshape", dtypes=ANY)
def reshape(backend: Backend, x: Tensor, *, shape: Sequence[int]) -> Tensor:
    return x.view(infer_shape(shape, x.shape))


@register_kernel("Transpose", dtypes=ANY)
def transpose_kernel(backend: Backend, x: Tensor, *, perm: Sequence[int]) -> Tensor:
    order = [as_axis(axis, x.ndim, "perm") for axis in as_ints(perm, "perm", x.ndim)]
    if len(set(order)) != x.ndim:
        raise ArgumentError(f"perm {list(perm)} must name each axis of shape {x.shape} once")
    return transpose(backend, x, order)


@register_kernel("BroadcastTo", dtypes=ANY)
def broadcast_to(backend: Backend, x: Tensor, *, shape: Sequence[int]) -> Tensor:
    target = as_shape(shape)
    strides = broadcast_strides(x.shape, target)
    if x.dtype in (COMPLEX64, STRING) or x.size == x.view(target).size:
        return remap(backend, x, list(map(Axis, target, strides)))
    return elementwise(backend, IDENTITY, [x], x.dtype, shape=target)  # jit can fuse this one
