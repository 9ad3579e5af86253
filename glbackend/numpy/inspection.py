"""Questions about dtypes and shapes. None of them reads a tensor's values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..common import shapes
from ..common.dtypes import COMPLEX64, FLOAT32, INT32, NUMERIC, DType, as_dtype, promote
from ..common.errors import DTypeError
from ..common.shapes import MAX_RANK, Axes, Shape, as_axes, as_shape
from ..engine import Tensor, TensorLike, as_tensor
from ..engine.numpy_members import DEVICE
from .base import holds_tensor, public, supported_dtype

__all__ = [
    "broadcast_shapes", "can_cast", "finfo", "iinfo", "iscomplexobj", "isdtype", "isrealobj",
    "isscalar", "issubdtype", "ndim", "promote_types", "result_type", "shape", "size",
]  # fmt: skip


def _dtype_of(value: Any) -> DType:
    """The dtype of a tensor, an array or a scalar, or the one that a dtype narrows to."""
    if isinstance(value, (str, type, np.dtype)):
        return supported_dtype(value)
    if holds_tensor(value):
        return as_tensor(value).dtype
    return as_dtype(np.asarray(value).dtype)


@public
def result_type(*arrays_and_dtypes: Any) -> DType:
    """The widest dtype in the order bool, int32, float32, complex64."""
    if not arrays_and_dtypes:
        raise DTypeError("expected at least one tensor or dtype")
    return promote(*map(_dtype_of, arrays_and_dtypes))


@public
def promote_types(type1: Any, type2: Any) -> DType:
    return result_type(type1, type2)


@public
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return bool(np.can_cast(_dtype_of(from_).numpy, _dtype_of(to).numpy, casting))


@public
def isdtype(dtype: Any, kind: Any) -> bool:
    kinds = kind if isinstance(kind, tuple) else (kind,)
    kinds = tuple(item.numpy if isinstance(item, DType) else item for item in kinds)
    return bool(np.isdtype(np.dtype(dtype), kinds))


@public
def issubdtype(arg1: Any, arg2: Any) -> bool:
    return bool(np.issubdtype(arg1, arg2))


@public
def finfo(dtype: Any) -> np.finfo[Any]:
    """The limits of the dtype that is really used: float64 gives those of float32."""
    if not (found := _dtype_of(dtype)).is_inexact:
        raise DTypeError(f"{found} is not a floating-point dtype")
    return np.finfo(found.numpy)


@public
def iinfo(dtype: Any) -> np.iinfo[Any]:
    """The limits of the dtype that is really used: int64 gives those of int32."""
    if (found := _dtype_of(dtype)) is not INT32:
        raise DTypeError(f"{found} is not an integer dtype")
    return np.iinfo(np.int32)


@public
def iscomplexobj(x: TensorLike) -> bool:
    return _dtype_of(x) is COMPLEX64


@public
def isrealobj(x: TensorLike) -> bool:
    return not iscomplexobj(x)


@public
def isscalar(element: Any) -> bool:
    """As in JAX, a tensor of rank 0 counts too, since it is what reductions return."""
    return not element.ndim if isinstance(element, Tensor) else bool(np.isscalar(element))


@public
def shape(a: TensorLike) -> Shape:
    return as_tensor(a).shape if holds_tensor(a) else np.shape(a)


@public
def ndim(a: TensorLike) -> int:
    return len(shape(a))


@public
def size(a: TensorLike, axis: Axes = None) -> int:
    extents = shape(a)
    return math.prod(extents[index] for index in as_axes(axis, len(extents)))


@public
def broadcast_shapes(*args: Any) -> Shape:
    return shapes.broadcast_shapes(*map(as_shape, args))


class NamespaceInfo:
    """What the array API standard's `__array_namespace_info__()` returns."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> str:
        return DEVICE

    def devices(self) -> list[str]:
        return [DEVICE]

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        floating = {"real floating": FLOAT32, "complex floating": COMPLEX64}
        return {**floating, "integral": INT32, "indexing": INT32}

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, DType]:
        return {item.name: item for item in NUMERIC if kind is None or isdtype(item, kind)}
