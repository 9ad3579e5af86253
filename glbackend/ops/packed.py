"""Matrices of 2, 4 or 8 bits a weight."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from ..common.dtypes import FLOAT32, Array, to_array
from ..common.errors import ArgumentError, LimitError
from ..common.packing import to_words
from ..common.pickling import reduced_by_fields
from ..common.shapes import as_axis, as_int, ceil_div, check_rank
from ..engine import Tensor, TensorLike, as_tensor, tensor
from ..engine.watching import is_traced
from ..kernels.packed import as_bits
from .base import op, run

__all__ = ["PackedMatrix", "quantize_weights"]

_MOST_WEIGHTS = 2**30  # as far as a shader's indices reach


def _static(**options: Any) -> Any:
    return field(metadata={"static": True}, **options)


@dataclass(frozen=True, eq=False, repr=False)
class PackedMatrix:
    """What `quantize_weights` returns: a matrix for the right side of `@`, and for `gather`.

    It has a `shape`, a transpose `T`, and `unpack()`, which gives its values as a float32 tensor.
    It is a tree, so it can be an argument of `jit` and be stored by `save_weights`.
    """

    # kernels/packed.py describes the fields.
    words: Tensor
    scales: Tensor
    zeros: Tensor | None
    depth: int = _static()
    bits: int = _static()
    block: int = _static()
    is_transposed: bool = _static(default=False)

    __reduce__ = reduced_by_fields
    ndim: ClassVar[int] = 2
    __array_ufunc__: ClassVar[None] = None  # makes `ndarray @ packed` come here

    @property
    def shape(self) -> tuple[int, int]:
        columns = self.scales.shape[1]
        return (columns, self.depth) if self.is_transposed else (self.depth, columns)

    @property
    def T(self) -> PackedMatrix:
        return replace(self, is_transposed=not self.is_transposed)

    def unpack(self) -> Tensor:
        return self.gathered(as_tensor(np.arange(self.shape[0])), 0)

    def __rmatmul__(self, a: TensorLike) -> Tensor:
        return self.multiplied(as_tensor(a))

    def __repr__(self) -> str:
        return f"PackedMatrix(shape={self.shape}, bits={self.bits}, block={self.block})"

    def multiplied(self, a: Tensor, transpose: bool = False) -> Tensor:
        return self._run("PackedMatMul", a, transpose_b=transpose != self.is_transposed)

    def gathered(self, indices: Tensor, axis: int) -> Tensor:
        axis = as_axis(axis, 2)
        picked = self._run("PackedGather", indices, axis=axis ^ self.is_transposed)
        return picked.transpose(indices.ndim, *range(indices.ndim)) if axis else picked

    def _run(self, kernel: str, first: Tensor, **attrs: Any) -> Tensor:
        inputs = [first, self.words, self.scales, self.zeros]
        return run(kernel, inputs, depth=self.depth, bits=self.bits, block=self.block, **attrs)


@op
def quantize_weights(w: TensorLike, bits: int = 4, block: int = 32) -> PackedMatrix:
    """Round a matrix to 2, 4 or 8 bits a weight, for the right side of `@` and for `gather`.

    Each `block` weights down a column share one float32 scale. A weight is off by at most
    `1 / (2**bits - 1)` of the largest magnitude in its block. Gradients pass through to the other
    operand. The rounding is done once, on the CPU, so the floats never reach the GPU.
    """
    bits, block = as_bits(bits), as_int(block, "block", minimum=1)
    if is_traced(w):
        raise ArgumentError(
            "w is being differentiated or captured, but its rounding is done on the CPU and has "
            "no gradient. Quantise it beforehand, and pass the result in"
        )
    is_bfloat16 = isinstance(w, np.ndarray) and w.dtype.name == "bfloat16"
    values, _ = to_array(np.asarray(w, np.float32) if is_bfloat16 else w, FLOAT32)
    check_rank(values.shape, "w", 2)
    depth, columns = values.shape
    blocks = ceil_div(depth, block)
    if blocks * block * columns > _MOST_WEIGHTS:
        raise LimitError(f"a packed matrix may have {_MOST_WEIGHTS:,} weights, got {values.shape}")
    codes = np.empty((columns, blocks, block), np.uint8)
    scales = np.empty((blocks, columns), np.float32)
    for place in range(blocks):
        rows = values[place * block : (place + 1) * block]
        scales[place], rounded = _quantized(np.pad(rows, [(0, block - len(rows)), (0, 0)]), bits)
        codes[:, place] = rounded.T
    return PackedMatrix(tensor(to_words(codes, bits)), tensor(scales), None, depth, bits, block)


def _quantized(rows: Array, bits: int) -> tuple[Array, Array]:
    """The scales and codes of one block of each column.

    There is one more code below the middle than above it. The scale's sign gives that side to the
    weight of the largest magnitude. No weight is clipped by more than half a step.
    """
    middle, high, low = 2 ** (bits - 1), rows.max(0), -rows.min(0)
    if not (np.isfinite(high).all() and np.isfinite(low).all()):
        raise ArgumentError("w has NaN or infinite values")
    steps = np.maximum(np.maximum(high, low) / middle, np.minimum(high, low) / (middle - 0.5))
    scales = np.where(high > low, -steps, steps)
    codes = np.rint(rows / np.where(steps == 0, 1, scales)) + middle
    return scales, np.clip(codes, 0, 2 * middle - 1)
