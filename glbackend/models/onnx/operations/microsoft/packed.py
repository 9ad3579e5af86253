"""Products and lookups whose weights are packed several to a byte."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..... import ops
from .....common.dtypes import FLOAT32, INT32
from .....common.errors import ArgumentError
from .....common.shapes import as_axis, as_int, ceil_div
from .....engine import Tensor, tensor
from .....engine.packed import PackedStorage
from .....engine.watching import is_stand_in
from ....runtime import Value, inspected, kernel
from ...elements import UINT8
from ...nodes import OnnxNode
from ..indexing import from_front
from ..matrices import matmul
from ..quantization import dequantize
from ..registry import EVERY, operation
from .fused import plus

_BITS = {"bits": (2, 4, 8)}


def _in_file(packed: Value) -> PackedStorage | None:
    """The storage of bytes that are a weight of the file, and so are packed already."""
    storage = packed.storage if isinstance(packed, Tensor) else None
    if isinstance(storage, PackedStorage) and storage.array.packing == (8, False):
        return storage
    return None


def _words(packed: Value) -> Tensor:
    """The bytes, four to an int32."""
    if storage := _in_file(packed):
        return storage.stored()
    quads = ops.pad(packed.reshape(packed.size), [(0, -packed.size % 4)]).reshape(-1, 4)
    return ops.sum(quads << np.arange(0, 32, 8), 1)


def _fields(packed: Value, bits: int) -> Tensor:
    """Spread each byte along the last axis, its lowest bits first."""
    if storage := _in_file(packed):
        fields = storage.as_fields(bits).tensor()
    else:
        shifts = np.arange(0, 8, bits, dtype=np.int32)
        fields = kernel("RightShift", ops.expand_dims(packed, -1), shifts) & (2**bits - 1)
    return fields.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits)


def _matrix(
    packed: Value, scales: Tensor, zeros: Value | None, depth: int, bits: int, block: int
) -> ops.PackedMatrix:
    """The file has a row for each of the matrix's columns. Its integer zeros are packed too."""
    offsets = None
    if zeros is not None:
        offsets = tensor(zeros).reshape(len(scales), -1)
        if offsets.dtype is INT32:
            offsets = _fields(offsets, bits)[:, : scales.shape[1]]
        offsets = offsets.T
    return ops.PackedMatrix(_words(packed), scales.T, offsets, depth, bits, block)


@operation(
    "com.microsoft.MatMulNBits",
    choices={**_BITS, "weight_prepacked": (0,)},
    ignores=("accuracy_level", "weight_prepacked"),
    fixed=(2, 3),
)
def packed_matmul(
    a: Value,
    packed: Value,
    scales: Value,
    zeros: Value | None = None,
    groups: Value | None = None,
    bias: Value | None = None,
    *,
    K: int = 0,
    N: int = 0,
    bits: int = 4,
    block_size: int = 0,
) -> Any:
    """The weights are [N, K], in blocks along K."""
    blocks = ceil_div(K, as_int(block_size, "block_size", minimum=1))
    if 8 * packed.size != N * blocks * block_size * bits:
        raise ArgumentError(
            f"B has {packed.size} bytes, which are not {N} by {blocks} blocks of {block_size} "
            f"weights of {bits} bits"
        )
    matrix = _matrix(packed, tensor(scales).reshape(N, blocks), zeros, K, bits, block_size)
    if groups is None:
        return plus(ops.matmul(a, matrix), bias)
    # Each of the K weights names its own block. Sorted by that, they are an ordinary matrix.
    if (storage := _in_file(packed)) and not is_stand_in(groups) and groups.size == K:
        named = inspected(groups).ravel()
        order = np.argsort(named, kind="stable")
        if np.array_equal(named[order], np.arange(K) // block_size):
            filled = np.concatenate([order, np.arange(K, blocks * block_size)])
            matrix = replace(matrix, words=storage.as_fields(bits, filled).stored())
            return plus(ops.matmul(ops.gather(a, order, -1), matrix), bias)
    steps, own = _fields(packed.reshape(N, -1), bits)[:, :K].T, groups[:K]
    middle = 2 ** (bits - 1) if matrix.zeros is None else ops.gather(matrix.zeros, own)
    return plus(matmul(a, tensor(steps - middle, FLOAT32) * ops.gather(matrix.scales, own)), bias)


@operation(
    "com.microsoft.GatherBlockQuantized",
    types=lambda node: node.input_types[2:3],
    choices={**_BITS, "gather_axis": (0,)},
    ignores=("gather_axis",),
    fixed=EVERY,
)
def gather_packed(
    table: Value,
    indices: Value,
    scales: Value,
    zeros: Value | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    quantize_axis: int = 1,
    node: OnnxNode,
) -> Any:
    """Looks rows up first, so that only those are expanded."""
    if not as_axis(quantize_axis, table.ndim) or scales.ndim != table.ndim:
        raise ArgumentError("the scales must be in blocks along another axis than the first")
    rows = from_front(indices.reshape(indices.size), len(table), node)
    is_bytes, depth = node.input_types[0] == UINT8, table.shape[-1] * 8 // bits
    if is_bytes and table.ndim == 2 and scales.shape == (len(table), depth / max(block_size, 1)):
        # As a MatMulNBits holds it, so that tied weights are on the GPU once.
        matrix = _matrix(table, tensor(scales), zeros, depth, bits, block_size)
        return ops.gather(matrix.T, tensor(rows)).reshape(*indices.shape, depth)
    steps, factors = ops.gather(table, rows), ops.gather(scales, rows)
    offsets = None if zeros is None else ops.gather(zeros, rows)
    if is_bytes:  # other types are not packed
        steps, middle = _fields(steps, bits), tensor(2 ** (bits - 1))
        offsets = middle if offsets is None else _fields(offsets, bits)[..., : factors.shape[-1]]
    y = dequantize(steps, factors, offsets, axis=quantize_axis, block_size=block_size)
    return y.reshape(*indices.shape, *y.shape[1:])
