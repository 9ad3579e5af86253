"""The Tensor class."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..common.dtypes import INT32, Array, DType, is_exact_dtype
from ..common.errors import ArgumentError, DTypeError, LimitError
from ..common.pickling import reduced
from ..common.shapes import MAX_RANK, Axes, Shape
from ..device.host_objects import HostBuffer, HostTexture
from .numpy_members import NumPyMembers, numpy_namespace
from .numpy_routing import route_function, route_ufunc
from .storage import Donated, StandIn
from .watching import check_leaving, is_traced

# The ops behind Tensor's operators and methods, by name. They live in a higher layer, and put
# themselves here when they are defined.
OPS: dict[str, Callable[..., Any]] = {}


def _method(name: str) -> Callable[..., Tensor]:
    def method(self: Tensor, *arguments: Any, **options: Any) -> Tensor:
        result: Tensor = OPS[name](self, *arguments, **options)
        return result

    method.__doc__ = f"The same as `glbackend.{name}(self, ...)`."
    return method


def _reduction(name: str) -> Callable[..., Tensor]:
    def method(
        self: Tensor, axis: Axes = None, keep_dims: bool = False, **numpy_options: Any
    ) -> Tensor:
        # np.sum(tensor) and its like call these methods, with NumPy's own keywords.
        keep_dims = numpy_options.pop("keepdims", keep_dims)
        given = {key: value for key, value in numpy_options.items() if value is not None}
        # Python's own types ask for no particular width, as float64 does.
        dtype = given.get("dtype", float)
        if "out" in given or not (dtype is float or dtype is int or is_exact_dtype(dtype)):
            raise ArgumentError(f"{name}: out, and a dtype that tensors lack, are not supported")
        if given or (name == "sum" and self.dtype is INT32):  # which must not wrap around
            result: Tensor = getattr(numpy_namespace(), name)(
                self, axis, keepdims=keep_dims, **given
            )
        else:
            result = OPS[name](self, axis, keep_dims)
        return result

    method.__doc__ = f"The same as `glbackend.{name}(self, axis, keep_dims)`."
    if name == "sum":
        method.__doc__ += " But an int32 sum that would wrap around is an error."
    return method


def _reflected(name: str) -> Callable[[Tensor, Any], Tensor]:
    return lambda self, other: OPS[name](other, self)


def _power(base: Any, exponent: Any) -> Tensor:
    """The top level's `pow` follows TF.js, which has no complex powers."""
    is_complex = any(
        isinstance(item, complex) or getattr(item, "dtype", None) in ("complex64", "complex128")
        for item in (base, exponent)
    )
    result: Tensor = (numpy_namespace().power if is_complex else OPS["pow"])(base, exponent)
    return result


def _equality(name: str) -> Any:
    def compare(self: Tensor, other: Any) -> Any:
        comparable = (Tensor, np.ndarray, np.generic, int, float, complex, list, tuple)
        is_text = self.dtype == "string" and isinstance(other, (str, bytes))
        if is_text or isinstance(other, comparable):
            return OPS[name](self, other)
        return NotImplemented

    return compare


class Tensor(NumPyMembers):
    """An immutable array on the GPU. Make one with `tensor`; it is freed when it is dropped."""

    __slots__ = ()
    __array_ufunc__, __array_function__ = route_ufunc, route_function

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def view(self, *shape: Any) -> Tensor:
        """`reshape`, by PyTorch's name for it."""
        return self.reshape(*shape)

    def read_as(self, shape: Shape, dtype: DType | None = None) -> Tensor:
        # For kernels alone, since no tape or trace hears of it: the first elements of the same
        # storage. `dtype` reads complex64 as pairs of float32, bool as int32, or the reverse.
        dtype = dtype or self.dtype
        if math.prod(shape) * dtype.words > math.prod(self.shape) * self.dtype.words:
            raise ArgumentError(f"cannot reshape {self.shape} to {shape}")
        return Tensor(self.storage, shape, dtype)

    def numpy(self) -> Array:
        """Wait for the value, and copy it to a new array."""
        return self._read("numpy()")

    def item(self) -> Any:
        """Return the only element as a Python value."""
        return self._read_one("item()")

    def tolist(self) -> Any:
        return self._read("tolist()").tolist()

    def _read(self, how: str) -> Array:
        storage = self.storage
        if isinstance(storage.content, StandIn):
            raise storage.content.error(how)
        values: Array = storage.backend.download(storage, self.shape, self.dtype)
        return values

    def _read_one(self, how: str) -> Any:
        if self.size != 1:
            raise ArgumentError(f"a tensor of shape {self.shape} is not a single value")
        return self._read(how).item()

    def _convert(self, how: str) -> Any:
        """`item`, for conversions that Python may make without the user's asking."""
        value = self._read_one(how)
        check_leaving(self, how)
        return value

    def reshape(self, *shape: Any, order: str = "C") -> Tensor:
        """Takes the shape as one sequence, or as separate arguments."""
        extents = shape[0] if len(shape) == 1 else shape
        if order == "C":
            result: Tensor = OPS["reshape"](self, extents)
        else:
            result = numpy_namespace().reshape(self, extents, order)
        return result

    def transpose(self, *perm: Any) -> Tensor:
        """Takes the axes' order as one sequence, or as separate arguments; by default reversed."""
        result: Tensor = OPS["transpose"](self, perm[0] if len(perm) == 1 else perm or None)
        return result

    def to_texture(self, texture: HostTexture | int | None = None) -> Any:
        """Copy [height, width] or [height, width, 1 to 4] to a texture of the attached context.

        `texture` is a `moderngl.Texture` or a texture's name, of the same size and channels; RGB
        also goes into RGBA, as opaque. Returns it, or without one a new float `moderngl.Texture`
        that is the caller's to release. Nothing passes through the CPU.
        """
        check_leaving(self, "to_texture")
        return OPS["to_texture"](self, texture)

    def to_buffer(self, buffer: HostBuffer | int | None = None, offset: int = 0) -> Any:
        """Copy float32 or int32 values to a buffer of the attached context, `offset` bytes in.

        `buffer` is a `moderngl.Buffer` or a buffer's name. Returns it, or without one a new
        `moderngl.Buffer` that is the caller's to release. Nothing passes through the CPU.
        """
        check_leaving(self, "to_buffer")
        return OPS["to_buffer"](self, buffer, offset)

    def astype(self, dtype: Any, *, copy: bool = True) -> Tensor:
        """The same as `glbackend.cast(self, dtype)`."""
        result: Tensor = OPS["cast"](self, dtype)
        return result

    sum, mean, max, min = map(_reduction, ("sum", "mean", "max", "min"))

    __add__, __radd__ = _method("add"), _reflected("add")
    __sub__, __rsub__ = _method("sub"), _reflected("sub")
    __mul__, __rmul__ = _method("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _method("div"), _reflected("div")
    __floordiv__, __rfloordiv__ = _method("floor_div"), _reflected("floor_div")
    __mod__, __rmod__ = _method("mod"), _reflected("mod")
    __pow__, __rpow__ = _power, lambda self, other: _power(other, self)
    __matmul__, __rmatmul__ = _method("matmul"), _reflected("matmul")
    __and__ = __rand__ = _method("bitwise_and")
    __or__ = __ror__ = _method("bitwise_or")
    __xor__ = __rxor__ = _method("bitwise_xor")
    __lshift__, __rlshift__ = _method("left_shift"), _reflected("left_shift")
    __rshift__, __rrshift__ = _method("right_shift"), _reflected("right_shift")
    __neg__, __abs__, __invert__ = _method("neg"), _method("abs"), _method("bitwise_not")
    __lt__, __le__ = _method("less"), _method("less_equal")
    __gt__, __ge__ = _method("greater"), _method("greater_equal")
    __eq__, __ne__ = _equality("equal"), _equality("not_equal")
    __getitem__ = _method("index")

    def __setitem__(self, key: Any, values: Any) -> None:
        raise DTypeError("tensors never change; write x = x.at[key].set(values)")

    def __hash__(self) -> int:
        return self.id

    def __pos__(self) -> Tensor:
        return self

    def __len__(self) -> int:
        if not self.shape:
            raise DTypeError("a scalar tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._convert("bool()"))

    def __int__(self) -> int:
        return int(self._convert("int()"))

    def __float__(self) -> float:
        return float(self._convert("float()"))

    def __complex__(self) -> complex:
        return complex(self._convert("complex()"))

    def __index__(self) -> int:
        if not self.dtype.is_integer or self.shape:
            raise DTypeError(f"a {self.dtype} tensor of shape {self.shape} is not an index")
        return int(self._read_one("an index"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ArgumentError("a tensor cannot become an array without a copy")
        values = self._read("NumPy")
        check_leaving(self, "NumPy")
        return np.asarray(values, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        values = self._read("pickle")
        check_leaving(self, "pickle")
        return reduced(OPS["tensor"], values, self.dtype.name)

    def __copy__(self) -> Tensor:
        # A tensor never changes, so under grad and jit it can serve as its own copy.
        copied: Tensor = self if is_traced(self) else OPS["tensor"](self.numpy(), self.dtype)
        return copied

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.__copy__()

    def __format__(self, spec: str) -> str:
        return format(self._read_one("printing"), spec) if spec else repr(self)

    def __repr__(self) -> str:
        values = "<being captured>"
        if isinstance(self.storage.content, Donated):
            values = "<donated>"
        elif self.storage.has_value:
            values = np.array2string(self.numpy(), separator=", ", prefix="Tensor(")
        return f"Tensor({values}, shape={self.shape}, dtype={self.dtype})"


TensorLike: TypeAlias = Tensor | ArrayLike


def tensors_in(value: Any, depth_left: int = MAX_RANK) -> Iterator[Tensor]:
    """Find the tensors in nested lists, tuples and dicts. Long lists of numbers pass quickly."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple, dict)):
        if not depth_left:
            raise LimitError(f"lists may nest {MAX_RANK} deep; is there a cycle?")
        items = value.values() if isinstance(value, dict) else value
        if not {int, float}.issuperset(map(type, items)):
            for item in items:
                yield from tensors_in(item, depth_left - 1)
