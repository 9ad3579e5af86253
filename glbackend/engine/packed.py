"""Weights that a file stores in fewer than 32 bits, and that a capture keeps so."""

from __future__ import annotations

import weakref

import numpy as np

from ..common.dtypes import FLOAT32, INT32, Array, as_dtype
from ..common.packing import PackedArray, from_bytes, to_words
from ..common.shapes import ceil_div
from ..common.views import Chain, read_through
from .backends import Backend
from .storage import Recipe, Storage
from .tensors import Tensor


class PackedWeight:
    """Owns the bits on the GPU, which all captures share."""

    def __init__(self, backend: Backend, array: PackedArray) -> None:
        self.backend, self.array, self.origin = backend, array, object()
        self._whole = _upload_later(backend, array, ())
        self._arranged: weakref.WeakValueDictionary[Chain, Storage] = weakref.WeakValueDictionary()
        self._fields: dict[tuple[int, bytes], PackedWeight] = {}
        self._tensor: weakref.ref[Tensor] | None = None

    def tensor(self) -> Tensor:
        """Held only weakly, so that an eager op's 32-bit copy goes when its user is done."""
        if (tensor := self._tensor() if self._tensor else None) is None:
            tensor = Tensor(PackedStorage(self), self.array.shape, as_dtype(self.array.dtype))
            self._tensor = weakref.ref(tensor)
        return tensor

    def stored(self, views: Chain = ()) -> Tensor:
        """The int32 words, or the half floats, of the elements that `views` read. Padding is 0.

        Each order is uploaded when a pass first needs it, and is shared while a capture holds it.
        """
        array = self.array
        storage = self._arranged.get(views) if views else self._whole
        if storage is None:
            storage = self._arranged[views] = _upload_later(self.backend, array, views)
        size = views[0].size if views else array.size
        if array.packing:
            return Tensor(storage, (ceil_div(size * array.bits, 32),), INT32)
        return Tensor(storage, (size,), FLOAT32)

    def as_fields(self, bits: int, order: Array | None = None) -> PackedWeight:
        """For a weight of bytes: the unsigned integers of `bits` that they hold.

        With `order`, they are cut into rows of its length, and each row is read in that order.
        """
        key = bits, b"" if order is None else order.tobytes()
        if key not in self._fields:
            fields = from_bytes(self.array.codes.ravel(), bits)
            fields = fields if order is None else fields.reshape(-1, len(order))[:, order]
            self._fields[key] = PackedWeight(self.backend, PackedArray(fields, bits))
        return self._fields[key]


class PackedStorage(Storage):
    """To an eager op it is an ordinary storage, of 32 bits an element, made when it is first read.

    The compiler reads `stored` instead, and so never makes that.
    """

    __slots__ = ("array", "as_fields", "stored")

    def __init__(self, weight: PackedWeight) -> None:
        backend, array = weight.backend, weight.array
        recipe = Recipe(lambda: backend.upload(np.asarray(array)).storage, on_host=array)
        super().__init__(backend, recipe)
        self.origin, self.is_shared = weight.origin, True
        self.array, self.stored, self.as_fields = array, weight.stored, weight.as_fields


def _upload_later(backend: Backend, array: PackedArray, views: Chain) -> Storage:
    def upload() -> Storage:
        codes = np.ascontiguousarray(array.codes).reshape(-1)
        for view in reversed(views):
            codes = read_through(view, codes)
        if array.packing:
            return backend.upload(to_words(codes, array.bits)).storage
        layout = backend.device_profile.layout_for(len(codes), False, is_half=True)
        storage = Storage(backend, texture := backend.device.acquire(layout))
        backend.device.call(texture.write, codes)
        return storage

    return Storage(backend, Recipe(upload))
