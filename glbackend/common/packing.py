"""Numbers of fewer than 32 bits: how they lie in int32 words, and weights that files store so."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .dtypes import Array
from .pickling import reduced_by_fields
from .shapes import Shape, round_up

LARGEST_EXPANDED = 1024  # elements; a weight up to this size is not worth keeping packed
_LARGEST_EXPANDED_HALVES, _LONGEST_EXPANDED_VECTOR = 64, 4096


class Packing(NamedTuple):
    """Integers of 2, 4, 8 or 16 bits, back to back in int32 words, from the lowest bit up."""

    bits: int
    is_signed: bool = False


def to_words(codes: Array, bits: int) -> Array:
    """Pack the low `bits` of each element, and fill the last word with zeros."""
    fields = np.ascontiguousarray(codes).reshape(-1).astype(f"<u{max(bits // 8, 1)}", copy=False)
    if spare := round_up(len(fields), 32 // bits) - len(fields):
        fields = np.pad(fields, (0, spare))
    if bits < 8:
        shifted = (fields.reshape(-1, 8 // bits) & 2**bits - 1) << _shifts(bits)
        fields = np.bitwise_or.reduce(shifted, axis=1)
    return fields.view("<i4")


def from_bytes(data: Array, bits: int) -> Array:
    """Spread each uint8 along the last axis, as unsigned integers of `bits` each."""
    fields: Array = (data[..., None] >> _shifts(bits)) & 2**bits - 1
    return fields.reshape(*data.shape[:-1], data.shape[-1] * 8 // bits)


def _shifts(bits: int) -> Array:
    return np.arange(0, 8, bits, dtype=np.uint8)


@dataclass(frozen=True, eq=False)
class PackedArray:
    """A weight in its file's own narrow form. `np.asarray` gives the values that it stands for.

    | `codes`             | Other fields            | A code stands for              |
    | ------------------- | ----------------------- | ------------------------------ |
    | integers of `bits`  |                         | itself                         |
    | integers of `bits`  | `affine = (scale, min)` | `code * scale + min`           |
    | float16             |                         | itself                         |
    | uint16              | `is_bfloat16`           | the upper half of a float32    |
    """

    codes: Array
    bits: int
    affine: tuple[float, float] | None = None
    is_bfloat16: bool = False

    __reduce__ = reduced_by_fields

    @property
    def shape(self) -> Shape:
        return self.codes.shape

    @property
    def size(self) -> int:
        return self.codes.size

    @property
    def is_worth_keeping(self) -> bool:
        """Whether captures should read the codes, and not an expanded copy.

        A layer's shader depends on the format of its weights. So matrices of half floats all stay
        as they are, and biases are all expanded, which lets small and large layers share shaders.
        """
        if self.size in self.shape or not self.shape:
            return self.size > _LONGEST_EXPANDED_VECTOR
        return self.size > (LARGEST_EXPANDED if self.packing else _LARGEST_EXPANDED_HALVES)

    @property
    def packing(self) -> Packing | None:
        """None for half floats, which textures hold as they are."""
        kind = self.codes.dtype.kind
        return None if kind == "f" else Packing(self.bits, kind == "i")

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of the values."""
        is_float = self.affine or self.is_bfloat16 or not self.packing
        return np.dtype(np.float32) if is_float else self.codes.dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        values = self.codes
        if self.affine:
            values = values * self.affine[0] + self.affine[1]
        elif self.is_bfloat16:
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return np.array(np.asarray(values, self.dtype), dtype, copy=copy)


StoredArray = Array | PackedArray
