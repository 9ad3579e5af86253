"""The methods and attributes that a tensor shares with NumPy's and JAX's arrays.

Most call the function of the same name in `glbackend.numpy`. That is a later layer, and takes a
moment to import, so it is looked up when one of them is first used.
"""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any, Self, cast

import numpy as np

from ..common.errors import ArgumentError
from .storage import TensorData

DEVICE = "opengl"  # the array API standard's name for where a tensor lives
_DLPACK_CPU = (1, 0)
_API_VERSIONS = (None, "2021.12", "2022.12", "2023.12", "2024.12")


@functools.cache
def numpy_namespace(module: str = "") -> Any:
    return importlib.import_module(f"..numpy.{module}".rstrip("."), __package__)


def _method(name: str) -> Callable[..., Any]:
    def method(self: NumPyMembers, *arguments: Any, **options: Any) -> Any:
        return getattr(numpy_namespace(), name)(self, *arguments, **options)

    return method


class NumPyMembers(TensorData):
    """A base class of `Tensor`, and of nothing else."""

    __slots__ = ()

    all, any, prod, ptp, std, var = map(_method, ("all", "any", "prod", "ptp", "std", "var"))
    argmax, argmin, cumsum, cumprod = map(_method, ("argmax", "argmin", "cumsum", "cumprod"))
    sort, argsort, argpartition = map(_method, ("sort", "argsort", "argpartition"))
    searchsorted, take, choose = map(_method, ("searchsorted", "take", "choose"))
    ravel, flatten, squeeze, swapaxes = map(_method, ("ravel", "ravel", "squeeze", "swapaxes"))
    repeat, diagonal, trace, dot = map(_method, ("repeat", "diagonal", "trace", "dot"))
    clip, round, copy, conj, conjugate = map(_method, ("clip", "round", "copy", "conj", "conj"))

    def nonzero(self, **options: Any) -> tuple[Self, ...]:
        return tuple(numpy_namespace().nonzero(self, **options))

    def compress(self, condition: Any, axis: int | None = None, **options: Any) -> Self:
        return cast(Self, numpy_namespace().compress(condition, self, axis, **options))

    @property
    def real(self) -> Self:
        return cast(Self, numpy_namespace().real(self))

    @property
    def imag(self) -> Self:
        return cast(Self, numpy_namespace().imag(self))

    @property
    def mT(self) -> Self:
        return cast(Self, numpy_namespace().matrix_transpose(self))

    @property
    def at(self) -> Any:
        """`x.at[key].set(values)` is a changed copy. So are `add`, `multiply`, `min` and others."""
        return numpy_namespace("updates").Subscriptable(self)

    @property
    def itemsize(self) -> int:
        """The bytes of an element of `numpy()`. On the GPU a bool takes four."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.itemsize

    @property
    def device(self) -> str:
        return DEVICE

    def to_device(self, device: str, /, *, stream: None = None) -> Self:
        if device != DEVICE or stream is not None:
            raise ArgumentError(f"the only device is {DEVICE!r}; numpy() copies to the CPU")
        return self

    def block_until_ready(self) -> Self:
        """Wait for the GPU to finish all its work, and return this tensor."""
        self.storage.backend.synchronize()
        self.storage.settle()
        return self

    def __contains__(self, value: Any) -> bool:
        matches: Any = self == value  # plain False, for a value that no tensor can hold
        return matches is not False and bool(matches.any())

    def tobytes(self) -> bytes:
        return np.asarray(self).tobytes()

    def __round__(self, ndigits: int | None = None) -> Self:
        rounded = self.round(ndigits or 0)
        return cast(Self, rounded.astype("int32") if ndigits is None else rounded)

    def __divmod__(self, other: Any) -> tuple[Self, ...]:
        return tuple(numpy_namespace().divmod(self, other))

    def __rdivmod__(self, other: Any) -> tuple[Self, ...]:
        return tuple(numpy_namespace().divmod(other, self))

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        if api_version not in _API_VERSIONS:
            raise ArgumentError(f"version {api_version!r} of the array API is not supported")
        return numpy_namespace()

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU  # where the copy that `__dlpack__` hands out is

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if copy is False:
            raise BufferError("a tensor cannot be exported without a copy")
        return np.asarray(self).__dlpack__(**options)
