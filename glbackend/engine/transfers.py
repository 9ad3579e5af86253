"""Copies values between the host and a device's textures."""

from __future__ import annotations

import hashlib
import math
import struct
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..common.dtypes import BOOL, FLOAT32, INT32, REAL, STRING, Array, DType, as_dtype, to_array
from ..common.errors import DeviceError
from ..common.shapes import Shape
from ..common.symbols import derive, is_symbol, pin, type_of
from ..common.views import read_through
from ..device.context import Context
from ..device.device import Device
from ..device.memory import reporting_exhaustion
from ..device.process import check_process
from ..device.textures import Inline, Texture
from ..glsl.expression import Move
from ..glsl.layout import (
    INLINE_FLOAT,
    INLINE_INTEGER,
    TEXEL_BYTES,
    Layout,
    check_size,
    max_elements,
)
from .reruns import forget_call
from .state import current_tracer, state
from .storage import Recipe, SizedStorage, Storage, Strings
from .tensors import Tensor


@dataclass(frozen=True, eq=False)
class LateUpload:
    """Uploads a host array when it is called, in the order that `moves` leave its elements in."""

    backend: Transfers
    array: Array
    dtype: DType
    moves: tuple[Move, ...] = ()

    def __call__(self) -> Storage:
        values = to_array(self.array, self.dtype)[0].reshape(-1)
        for view, fill_bits in self.moves:
            values = read_through(view, values, np.int32(fill_bits).view(values.dtype))
        return self.backend.upload(values, self.dtype).storage


class Transfers:
    """The part of a backend that holds its tensors."""

    def __init__(self, context: Context) -> None:
        self.device = Device(context)
        self.returned = self.device.pool.returned
        self._device_profile = context.profile
        self._most_elements = max_elements(context.profile.capabilities.max_side)
        self._uploaded: weakref.WeakValueDictionary[Any, Storage] = weakref.WeakValueDictionary()

    def check_size(self, *shape: int) -> None:
        # For refusing a result before any work goes into it. NumPy's ints could overflow.
        size = math.prod([derive(int, extent) for extent in shape])
        if size > self._most_elements and not (state.stack and state.stack[-1].is_unlimited):
            check_size(size, self._most_elements)

    def layout_for(self, elements: int, dtype: DType, planes: int = 1) -> Layout:
        return self._device_profile.layout_for(elements, dtype.is_integer, planes)

    def adopt(self, value: Any) -> Tensor:
        """Return `value` as a tensor of this backend, uploading it if it is not a tensor."""
        if not isinstance(value, Tensor):
            return self.upload(value)
        if value.storage.backend is not self:
            raise DeviceError(
                f"a tensor of shape {value.shape} belongs to another OpenGL context than the one "
                "in use. Create tensors and load models after attach(), or copy one across "
                "with tensor(t.numpy())"
            )
        return value

    def upload(self, value: Any, dtype: DType | None = None) -> Tensor:
        # A short cut for every `x * 0.5`. The bound keeps out floats that `pack` would refuse.
        if type(value) is float and abs(value) < 1e38 and (dtype is None or dtype is FLOAT32):
            return self.inline(struct.pack("=f", value), (), FLOAT32)
        if type(value) is int and abs(value) < 2**31 and (dtype is FLOAT32 or dtype is INT32):
            return self.inline(struct.pack("=f" if dtype is FLOAT32 else "=i", value), (), dtype)
        if is_symbol(value) and dtype in (None, *REAL):
            return self.upload_computed(np.array, [value], (), dtype or as_dtype(type_of(value)))
        with reporting_exhaustion("uploading a tensor"):
            if isinstance(value, np.ndarray):  # refuse before a huge view is copied
                self.check_size(value.size)
            array, dtype = to_array(value, dtype)
            if dtype is STRING:
                return Tensor(Storage(self, Strings(array.ravel())), array.shape, dtype)
            words = array.reshape(-1).astype(np.int32) if dtype is BOOL else array.reshape(-1)
            words = words.view(np.int32)
            if array.size <= 1:
                return self.inline(words.tobytes(), array.shape, dtype)
            store = self._stored_once if current_tracer() else self._stored
            return Tensor(store(words, dtype), array.shape, dtype)

    def upload_computed(
        self, function: Callable[..., Any], numbers: Sequence[Any], shape: Shape, dtype: DType
    ) -> Tensor:
        """Upload `function(*numbers)`. If some are symbols, that is done again for each size."""
        if (symbol := next(filter(is_symbol, numbers), None)) is None:
            return self.upload(function(*numbers), dtype).read_as(shape)
        # Equal constants are one storage, so that work on them is found to be repeated.
        key = function, dtype, *[(id(n),) if is_symbol(n) else n for n in numbers]
        if (storage := self._uploaded.get(key)) is None:
            make = partial(self._constant, function, dtype)
            recipe = Recipe(lambda: make(*map(pin, numbers)))
            storage = self._uploaded[key] = SizedStorage(self, recipe, symbol, make, *numbers)
        return Tensor(storage, shape, dtype)

    def _constant(self, function: Callable[..., Any], dtype: DType, *numbers: Any) -> Storage:
        storage = self.upload(function(*numbers), dtype).storage
        storage.origin, storage.is_shared = (function, dtype, numbers), True
        return storage

    def _stored(self, words: Array, dtype: DType) -> Storage:
        texture = self.device.acquire(self.layout_for(len(words), dtype))
        storage = Storage(self, texture)
        self.device.call(texture.write, words)
        return storage

    def _stored_once(self, words: Array, dtype: DType) -> Storage:
        """A function uploads its arrays again for each capture, so those go by their contents.

        Captures then share one copy, and one of whatever they prepare from it.
        """
        origin = (dtype, hashlib.sha256(np.ascontiguousarray(words).data).digest())
        if (storage := self._uploaded.get(origin)) is None:
            storage = self._uploaded[origin] = self._stored(words, dtype)
            storage.origin, storage.is_shared = origin, True
        return storage

    def upload_later(self, array: Array, dtype: DType) -> Tensor:
        """Like `upload`, but only once a program reads it as it is. `array` must never change.

        So a weight that a capture needs only in another layout is not on the GPU twice.
        """
        if dtype is STRING or array.size <= 1:
            return self.upload(array, dtype)
        self.check_size(array.size)
        is_exact = np.can_cast(array.dtype, dtype.numpy)
        recipe = Recipe(LateUpload(self, array, dtype), on_host=array if is_exact else None)
        return Tensor(Storage(self, recipe), array.shape, dtype)

    def inline(self, data: bytes, shape: Shape, dtype: DType) -> Tensor:
        """Make a scalar or an empty tensor. It has no texture, and reaches shaders as a uniform."""
        check_process()
        layout = INLINE_INTEGER if dtype.is_integer else INLINE_FLOAT
        return Tensor(Storage(self, Inline(layout, data.ljust(TEXEL_BYTES, b"\0"))), shape, dtype)

    def download(self, storage: Storage, shape: Shape, dtype: DType) -> Array:
        forget_call()
        storage.settle()
        shape = tuple(map(pin, shape))
        with reporting_exhaustion("reading a tensor"):
            if isinstance(storage.content, Strings):
                return storage.content.values.reshape(shape).copy()
            if isinstance(storage.content, Recipe) and storage.content.on_host is not None:
                return np.array(storage.content.on_host, dtype.numpy).reshape(shape)
            buffer = storage.require_buffer()
            count = math.prod(shape) * dtype.words
            if isinstance(buffer, Texture):
                words = self.device.call(buffer.read, count)
            else:
                words = np.frombuffer(buffer.data, np.int32, count).copy()
            values: Array = words != 0 if dtype is BOOL else words.view(dtype.numpy)
            return values.reshape(shape)
