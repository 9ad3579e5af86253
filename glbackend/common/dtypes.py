"""The five dtypes, and the conversion of users' values to them."""

from __future__ import annotations

import reprlib
import sys
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import ArgumentError, DTypeError, GLBackendError
from .pickling import reduced
from .symbols import derive, is_symbol

Array = NDArray[Any]

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1


class DType(str):
    """A dtype's name. It also equals the NumPy dtype of that name; there is one object each."""

    __hash__ = str.__hash__

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_integer = name in ("int32", "bool")  # held in integer textures
        self.is_inexact = name in ("float32", "complex64")  # can be differentiated
        self.words = 2 if name == "complex64" else 1  # 32-bit words in an element
        self.numpy = np.dtype(object if name == "string" else name)
        self.kind, self.itemsize = self.numpy.kind, self.numpy.itemsize

    def __eq__(self, other: object) -> bool:
        if isinstance(other, (type, np.dtype)):
            return bool(self.numpy == other)
        return str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(as_dtype, self.name)


BOOL = DType("bool")
INT32 = DType("int32")
FLOAT32 = DType("float32")
COMPLEX64 = DType("complex64")
STRING = DType("string")

# The sets that kernels declare.
FLOAT = (FLOAT32,)
NUMBER = (FLOAT32, INT32)
REAL = (FLOAT32, INT32, BOOL)
NUMERIC = (FLOAT32, INT32, BOOL, COMPLEX64)
ANY = (*NUMERIC, STRING)

_BY_NAME = {dtype.name: dtype for dtype in ANY}
_BY_KIND = {"b": BOOL, "i": INT32, "u": INT32, "f": FLOAT32, "c": COMPLEX64}
_BY_KIND |= dict.fromkeys("SUT", STRING)
_NARROWED = ("int64", "float64", "complex128")
_WIDTH = {BOOL: 0, INT32: 1, FLOAT32: 2, COMPLEX64: 3}


def as_dtype(dtype: Any) -> DType:
    """Return the dtype that a name, a NumPy dtype or a Python type narrows to."""
    if isinstance(dtype, str) and dtype in _BY_NAME:
        return _BY_NAME[dtype]
    try:
        return _BY_KIND[np.dtype(dtype).kind]
    except (TypeError, ValueError, SyntaxError, KeyError):
        raise DTypeError(f"unknown dtype {dtype!r}; choose from {', '.join(ANY)}") from None


def is_exact_dtype(dtype: Any) -> bool:
    """Whether `dtype` names one of the five, and not one that `as_dtype` would replace."""
    found = as_dtype(dtype)
    return found is STRING or np.dtype(dtype).name == found.name


def requested_dtype(dtype: Any) -> DType:
    """`as_dtype`, for a conversion. The 64-bit types narrow, and any other that we lack is refused.

    uint8 and float16, for instance, would wrap and round in a way that none of ours does.
    """
    if type(dtype) is DType or is_exact_dtype(dtype) or np.dtype(dtype).name in _NARROWED:
        return as_dtype(dtype)
    raise DTypeError(
        f"there is no {np.dtype(dtype).name}; the dtypes are bool, int32, float32 and complex64. "
        "Use one of those, or convert x.numpy()"
    )


@lru_cache(maxsize=256)
def promote(*dtypes: DType) -> DType:
    """Return the widest dtype, in the order bool, int32, float32, complex64."""
    if all(dtype is dtypes[0] for dtype in dtypes):
        return dtypes[0]
    if STRING in dtypes:
        raise DTypeError(f"strings do not mix with numbers: got {', '.join(dtypes)}")
    return max(dtypes, key=_WIDTH.__getitem__)


def to_array(value: Any, dtype: DType | None = None) -> tuple[Array, DType]:
    """Return `value` as a C-ordered, native-endian array of a supported dtype."""
    try:
        array = np.asarray(_readable(value))
        if array.dtype.kind == "O":
            array = _from_objects(array)
    except GLBackendError:
        raise
    except ValueError as error:
        raise ArgumentError(
            f"cannot make a tensor of {reprlib.repr(value)}: its lists are ragged or nested too "
            f"deeply ({error})"
        ) from None
    found = STRING if array.dtype.kind == "O" else _BY_KIND.get(array.dtype.kind)
    if found is None:
        raise DTypeError(f"cannot make a tensor of NumPy dtype {array.dtype}")
    dtype = dtype or found
    if dtype is STRING and (found is STRING or not array.size):
        # NumPy's fixed-width strings drop trailing NULs, so go back to the originals.
        return _encode_strings(np.asarray(value, dtype=object)), STRING
    if STRING in (dtype, found) or (found is COMPLEX64 and dtype.name in ("float32", "int32")):
        raise DTypeError(f"cannot convert {found} values to {dtype}")
    if dtype is INT32 and not np.can_cast(array.dtype, np.int32):
        _check_fits_int32(array)
    with np.errstate(over="ignore"):  # a float64 beyond float32's range becomes infinite
        return np.asarray(array, dtype=dtype.numpy, order="C"), dtype


def bits_of(value: Any, dtype: DType) -> int:
    """Return a scalar's 32 bits as a texture of this dtype holds them."""
    if is_symbol(value):
        return derive(bits_of, value, dtype)
    array, _ = to_array(value, dtype)
    if array.size != 1:
        raise ArgumentError(f"expected a single value, got {value!r}")
    return int((array.view(np.int32) if dtype is FLOAT32 else array).item())


def _readable(value: Any) -> Any:
    """NumPy refuses a PyTorch tensor that requires a gradient, is on a GPU or is bfloat16."""
    torch = sys.modules.get("torch")  # without it, there are no such tensors
    if torch is None or not hasattr(torch, "Tensor") or not isinstance(value, torch.Tensor):
        return value
    is_small_float = value.is_floating_point() and value.itemsize < 4
    return (value.float() if is_small_float else value).numpy(force=True)


def _from_objects(array: Array) -> Array:
    items = array.ravel().tolist()
    if all(isinstance(item, (str, bytes)) for item in items):
        return array
    for item in items:
        if not isinstance(item, (int, float, complex, np.number, np.bool_)):
            raise DTypeError(f"cannot make a tensor of {type(item).__name__}: {reprlib.repr(item)}")
    numbers = np.array(items).reshape(array.shape)
    if numbers.dtype.kind == "O":
        raise ArgumentError(f"{reprlib.repr(max(items, key=abs))} does not fit in int32")
    return numbers


def _encode_strings(array: Array) -> Array:
    encoded = np.empty(array.shape, dtype=object)
    for index, item in np.ndenumerate(array):
        if not isinstance(item, (str, bytes)):
            raise DTypeError(f"strings do not mix with numbers: got {item!r}")
        encoded[index] = item.encode() if isinstance(item, str) else bytes(item)
    return encoded


def _check_fits_int32(array: Array) -> None:
    for extreme in (array.min(initial=0).item(), array.max(initial=0).item()):
        if not INT32_MIN - 1 < extreme < INT32_MAX + 1:
            raise ArgumentError(f"{extreme} does not fit in int32")
