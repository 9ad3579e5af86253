"""Vertex data, or any other 32-bit values, between the host's buffers and tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common.dtypes import FLOAT32, INT32, DType, as_dtype
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import as_int, as_ints, infer_shape
from ..device.buffer_transfer import Span
from ..device.host_objects import BufferInfo, HostBuffer
from ..engine import Tensor
from ..engine.storage import Storage
from ..engine.tensors import OPS
from .contexts import attached_backend, texture_of

_VALUE_BYTES = 4


def from_buffer(
    buffer: HostBuffer | int,
    shape: Sequence[int] | int = -1,
    dtype: Any = "float32",
    offset: int = 0,
) -> Tensor:
    """Copy a buffer's float32 or int32 values, on the GPU, to a tensor of `shape`.

    It is a `moderngl.Buffer`, or a buffer's integer name. The values start `offset` bytes in, and
    need not reach the end; with a -1 in `shape`, they do. Later changes to the buffer do not reach
    the tensor.
    """
    current = attached_backend("from_buffer")
    kind, sizes = _check_dtype(as_dtype(dtype)), as_ints(shape, "shape", minimum=-1)

    def copy() -> Tensor:
        found = current.objects.describe_buffer(buffer)
        room = (found.nbytes - _span(found, offset, 0).start) // _VALUE_BYTES
        whole = infer_shape(sizes, (room,)) if -1 in sizes else sizes
        span = _span(found, offset, count := math.prod(whole))
        if not count:
            return current.upload(np.zeros(whole, kind.numpy))
        packed = current.device.acquire(current.layout_for(count, kind))
        result = Tensor(Storage(current, packed), whole, kind)
        current.buffers.read(span, packed)
        return result

    return current.device.call(copy)


def to_buffer(x: Tensor, buffer: Any = None, offset: int = 0) -> Any:
    """The body of `Tensor.to_buffer`."""
    current = attached_backend("to_buffer")
    plain = current.in_one_texture(x, _check_dtype(current.adopt(x).dtype))
    if buffer is None and (offset or not x.size):
        raise ArgumentError("a new buffer takes no offset, and cannot be empty")

    def copy(target: Any) -> None:
        span = _span(current.objects.describe_buffer(target), offset, x.size)
        if span.nbytes:
            current.buffers.write(texture_of(plain), span)

    return current.fill(buffer, copy, create=lambda: current.buffers.create(x.size * _VALUE_BYTES))


def _check_dtype(dtype: DType) -> DType:
    if dtype not in (FLOAT32, INT32):
        raise DTypeError(f"a buffer's values are float32 or int32, not {dtype}")
    return dtype


def _span(buffer: BufferInfo, offset: int, count: int) -> Span:
    start = as_int(offset, "offset", minimum=0)
    if start % _VALUE_BYTES:
        raise ArgumentError(f"offset counts bytes, and must be a multiple of 4; got {start}")
    if start + count * _VALUE_BYTES > buffer.nbytes:
        raise ArgumentError(
            f"{count:,} values of 4 bytes, from byte {start:,}, do not fit a buffer of "
            f"{buffer.nbytes:,} bytes"
        )
    return Span(buffer.name, start, count * _VALUE_BYTES)


OPS["to_buffer"] = to_buffer
