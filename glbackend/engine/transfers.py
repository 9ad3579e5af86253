"""Copies values between the host and a backend's textures. Call these through `Backend`."""

from __future__ import annotations

import hashlib
import math
import weakref
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..common.dtypes import BOOL, STRING, Array, DType, to_array
from ..common.shapes import Shape
from ..device.memory import reporting_exhaustion
from ..device.process import check_process
from ..device.textures import Inline, Texture
from ..glsl.layout import INLINE_FLOAT, INLINE_INTEGER, TEXEL_BYTES
from .state import state
from .storage import Recipe, Storage
from .tensors import Tensor

if TYPE_CHECKING:
    from .backends import Backend

_UPLOADED: weakref.WeakValueDictionary[Hashable, Storage] = weakref.WeakValueDictionary()


def upload(backend: Backend, value: Any, dtype: DType | None) -> Tensor:
    with reporting_exhaustion("uploading a tensor"):
        if isinstance(value, np.ndarray):  # refuse before a huge view is copied
            backend.check_size(value.size)
        array, dtype = to_array(value, dtype)
        if dtype is STRING:
            return Tensor(Storage(backend, strings=array.ravel()), array.shape, dtype)
        words = array.reshape(-1).astype(np.int32) if dtype is BOOL else array.reshape(-1)
        words = words.view(np.int32)
        if array.size <= 1:
            return inline(backend, words.tobytes(), array.shape, dtype)
        store = _stored_once if state.recorder else _stored
        return Tensor(store(backend, words, dtype), array.shape, dtype)


def _stored(backend: Backend, words: Array, dtype: DType) -> Storage:
    texture = backend.device.acquire(backend.layout_for(len(words), dtype))
    storage = Storage(backend, texture)
    backend.device.call(texture.write, words)
    return storage


def _stored_once(backend: Backend, words: Array, dtype: DType) -> Storage:
    """A function uploads its arrays again for every capture, so those are known by their contents.

    Captures then share one copy, and one of whatever they prepare from it.
    """
    origin = (backend, dtype, hashlib.sha256(np.ascontiguousarray(words).data).digest())
    if (storage := _UPLOADED.get(origin)) is None:
        storage = _UPLOADED[origin] = _stored(backend, words, dtype)
        storage.origin, storage.is_shared = origin, True
    return storage


def upload_later(backend: Backend, array: Array, dtype: DType) -> Tensor:
    if dtype is STRING or array.size <= 1:
        return backend.upload(array, dtype)
    backend.check_size(array.size)
    recipe = Recipe(lambda: backend.upload(array, dtype).storage)
    return Tensor(Storage(backend, recipe=recipe), array.shape, dtype)


def inline(backend: Backend, data: bytes, shape: Shape, dtype: DType) -> Tensor:
    """Make a scalar or an empty tensor. It has no texture, and reaches shaders as a uniform."""
    check_process()
    layout = INLINE_INTEGER if dtype.is_integer else INLINE_FLOAT
    buffer = Inline(layout, data.ljust(TEXEL_BYTES, b"\0"))
    return Tensor(Storage(backend, buffer), shape, dtype)


def download(backend: Backend, storage: Storage, shape: Shape, dtype: DType) -> Array:
    with reporting_exhaustion("reading a tensor"):
        if storage.strings is not None:
            return storage.strings.reshape(shape).copy()
        buffer = storage.require_buffer()
        count = math.prod(shape) * dtype.words
        if isinstance(buffer, Texture):
            words = backend.device.call(buffer.read, count)
        else:
            words = np.frombuffer(buffer.data, np.int32, count).copy()
        values: Array = words != 0 if dtype is BOOL else words.view(dtype.numpy)
        return values.reshape(shape)
