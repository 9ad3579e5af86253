"""ONNX's element types, and how values of each are held.

An element type is a NumPy dtype, from ml_dtypes where NumPy has none. On the GPU every float is
float32 and every integer int32, so the type itself is worked out at load, for each edge.
"""

from __future__ import annotations

import functools
from typing import Any

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ...common.dtypes import STRING as STRING_TENSOR
from ...common.dtypes import Array, DType, as_dtype
from ...common.errors import LimitError, ModelError
from ...common.packing import LARGEST_EXPANDED, PackedArray, StoredArray
from ..document import malformed

Element = np.dtype[Any]

BOOL, FLOAT, INT32, INT64, UINT8, STRING = map(
    np.dtype, ("bool", "float32", "int32", "int64", "uint8", "object")
)


@functools.cache
def element_of(code: int) -> Element:
    """The element type that a file gives by its number."""
    if code == TensorProto.UNDEFINED or code not in TensorProto.DataType.values():
        raise ModelError(f"the element type {code} is not known")
    return np.dtype(helper.tensor_dtype_to_np_dtype(code))


def name_of(element: Element) -> str:
    return "string" if element == STRING else element.name


@functools.cache
def is_integer(element: Element) -> bool:
    return "int" in element.name


@functools.cache
def is_float(element: Element) -> bool:
    return "float" in element.name


@functools.cache
def bounds_of(element: Element) -> tuple[int, int]:
    """The lowest and the highest value of an integer type."""
    info = ml_dtypes.iinfo(element)  # type: ignore[no-untyped-call]
    return int(info.min), int(info.max)


def is_narrow(element: Element) -> bool:
    """Whether this is an integer type of fewer than 32 bits."""
    return is_integer(element) and element.itemsize < 4


def is_wide(element: Element) -> bool:
    """Whether this is an integer type with values that int32 lacks."""
    return element.name in ("int64", "uint32", "uint64")


@functools.cache
def on_host(element: Element) -> Element:
    """The NumPy type that holds such values on the host, with no loss."""
    if is_float(element) and element.itemsize < 4:
        return FLOAT
    if is_integer(element) and element.kind not in "iu":
        return UINT8 if element.name.startswith("u") else np.dtype(np.int8)
    return element


def on_gpu(element: Element) -> DType:
    return STRING_TENSOR if element == STRING else as_dtype(on_host(element))


def check_float32_holds(array: Array, name: str) -> None:
    """float64 is computed in float32, where a finite number must not turn into an infinite one."""
    if array.dtype == np.float64:
        with np.errstate(over="ignore"):
            lost = array[np.isinf(array.astype(np.float32)) & np.isfinite(array)]
        if lost.size:
            raise LimitError(
                f"{name} holds {lost[0]}, which is too large for float32; scale it down"
            )


def decode_tensor(proto: TensorProto) -> Array:
    """A tensor's values, in the type that holds them on the host."""
    array = _in_own_type(proto)
    return array.astype(on_host(array.dtype), copy=False)


def decode_weight(proto: TensorProto, external: memoryview | None = None) -> StoredArray:
    """Like `decode_tensor`, but a large tensor of a narrow type stays narrow.

    `external` is its data, if that lies outside the message. The result may be a view of it.
    """
    array = _in_own_type(proto, external)
    element = array.dtype
    if array.size > LARGEST_EXPANDED and element.itemsize < 4:
        if is_integer(element):
            low, high = bounds_of(element)
            bits = (high - low).bit_length()
            return PackedArray(array.astype(on_host(element), copy=False), bits)
        if element.name == "bfloat16":
            return PackedArray(array.view(np.uint16), 16, is_bfloat16=True)
        if is_float(element) and element.name != "float8_e8m0fnu":  # float16 holds all the others
            return PackedArray(array.astype(np.float16, copy=False), 16)
    return array.astype(on_host(element), copy=False)


def _in_own_type(proto: TensorProto, external: memoryview | None = None) -> Array:
    element = element_of(proto.data_type)
    if any(size < 0 for size in proto.dims):
        raise ModelError(f"the tensor {proto.name!r} has the shape {list(proto.dims)}")
    with malformed(f"the tensor {proto.name!r}"):
        if element == STRING:
            return np.array(list(proto.string_data), object).reshape(proto.dims)
        if external is not None:
            if element.isbuiltin == 1:  # NumPy's own types need no unpacking, and so no copy
                return np.require(np.frombuffer(external, element).reshape(proto.dims), None, "A")
            proto.raw_data = bytes(external)
        return numpy_helper.to_array(proto)
