"""The Tensor class."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..device.transfer import HostTexture
from ..dtypes import Array, DType
from ..errors import ArgumentError, DTypeError
from ..shapes import Axes, Shape
from .readback import readback_error
from .state import state
from .storage import Storage

# The ops behind Tensor's operators and methods, by name. They live in a higher layer, and put
# themselves here when they are defined.
OPS: dict[str, Callable[..., Any]] = {}

_ids = itertools.count()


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
        if given := [key for key, value in numpy_options.items() if value is not None]:
            raise ArgumentError(f"{name}: the options {given} are not supported")
        result: Tensor = OPS[name](self, axis, keep_dims)
        return result

    method.__doc__ = f"The same as `glbackend.{name}(self, axis, keep_dims)`."
    return method


def _reflected(name: str) -> Callable[[Tensor, Any], Tensor]:
    return lambda self, other: OPS[name](other, self)


def _equality(name: str) -> Any:
    def compare(self: Tensor, other: Any) -> Any:
        comparable = (Tensor, np.ndarray, np.generic, int, float, complex, list, tuple)
        is_text = self.dtype == "string" and isinstance(other, (str, bytes))
        if is_text or isinstance(other, comparable):
            return OPS[name](self, other)
        return NotImplemented

    return compare


class Tensor:
    """An immutable array on the GPU. Make one with `tensor`; it is freed when it is dropped."""

    __slots__ = ("__weakref__", "dtype", "id", "shape", "storage")
    __array_priority__ = 100  # makes `ndarray + tensor` come here

    def __init__(self, storage: Storage, shape: Shape, dtype: DType) -> None:
        self.storage = storage
        self.shape = shape
        self.dtype = dtype
        self.id = next(_ids)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def view(self, shape: Shape, dtype: DType | None = None) -> Tensor:
        """For kernels: the same storage under another shape, unseen by the tape and unchecked."""
        return Tensor(self.storage, shape, dtype or self.dtype)

    def numpy(self) -> Array:
        """Wait for the value, and copy it to a new array."""
        return self._read("numpy()")

    def _read(self, how: str) -> Array:
        storage = self.storage
        if storage.buffer is None and storage.strings is None and state.recorder is not None:
            raise readback_error(how)
        return storage.backend.download(storage, self.shape, self.dtype)

    def item(self) -> Any:
        """Return the only element as a Python value."""
        if self.size != 1:
            raise ArgumentError(f"a tensor of shape {self.shape} is not a single value")
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def reshape(self, *shape: Any) -> Tensor:
        """Takes the shape as one sequence, or as separate arguments."""
        result: Tensor = OPS["reshape"](self, shape[0] if len(shape) == 1 else shape)
        return result

    def transpose(self, *perm: Any) -> Tensor:
        """Takes the axes' order as one sequence, or as separate arguments; by default reversed."""
        result: Tensor = OPS["transpose"](self, perm[0] if len(perm) == 1 else perm or None)
        return result

    def to_texture(self, texture: HostTexture | None = None) -> HostTexture:
        """Copy [height, width] or [height, width, 1 to 4] to a texture of the attached context.

        Returns `texture`, whose size and channels must match, or else a new float
        `moderngl.Texture` that is the caller's to release. Nothing passes through the CPU.
        """
        result: HostTexture = OPS["to_texture"](self, texture)
        return result

    astype = _method("cast")
    sum, mean, max, min = map(_reduction, ("sum", "mean", "max", "min"))

    __add__, __radd__ = _method("add"), _reflected("add")
    __sub__, __rsub__ = _method("sub"), _reflected("sub")
    __mul__, __rmul__ = _method("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _method("div"), _reflected("div")
    __floordiv__, __rfloordiv__ = _method("floor_div"), _reflected("floor_div")
    __mod__, __rmod__ = _method("mod"), _reflected("mod")
    __pow__, __rpow__ = _method("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _method("matmul"), _reflected("matmul")
    __and__ = __rand__ = _method("bitwise_and")
    __or__ = __ror__ = _method("logical_or")
    __xor__ = __rxor__ = _method("logical_xor")
    __neg__, __abs__, __invert__ = _method("neg"), _method("abs"), _method("logical_not")
    __lt__, __le__ = _method("less"), _method("less_equal")
    __gt__, __ge__ = _method("greater"), _method("greater_equal")
    __eq__, __ne__ = _equality("equal"), _equality("not_equal")
    __getitem__ = _method("index")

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
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if not self.dtype.is_integer or self.shape:
            raise DTypeError(f"a {self.dtype} tensor of shape {self.shape} is not an index")
        return int(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ArgumentError("a tensor cannot become an array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return OPS["tensor"], (self.numpy(), self.dtype.name)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __repr__(self) -> str:
        values = "<being captured>"
        if self.storage.buffer is not None or self.storage.strings is not None:
            values = np.array2string(self.numpy(), separator=", ", prefix="Tensor(")
        return f"Tensor({values}, shape={self.shape}, dtype={self.dtype})"


TensorLike: TypeAlias = Tensor | ArrayLike
