"""A model's weights. Those from a file stay on the host until a program first needs them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from ..common.dtypes import STRING, Array, DType, as_dtype
from ..common.errors import ArgumentError, DTypeError, suggestion
from ..common.packing import PackedArray, StoredArray
from ..common.shapes import Shape, check_shape
from ..engine import Tensor, backend, tensor
from ..engine.packed import PackedWeight


class Weights(Mapping[str, Tensor]):
    """An immutable mapping: `replaced` gives a new one, which shares what is already uploaded."""

    def __init__(self, stored: Mapping[str, StoredArray]) -> None:
        self._stored = stored
        self._uploaded: dict[str, Tensor | PackedWeight] = {}
        self._replacements: dict[str, Tensor] = {}

    def __getitem__(self, name: str) -> Tensor:
        if name in self._replacements:
            return self._replacements[name]
        if name not in self._uploaded:
            stored = self._stored[name]
            if isinstance(stored, PackedArray) and stored.is_worth_keeping:
                self._uploaded[name] = PackedWeight(backend(), stored)
            else:
                lazy = backend().upload_later(np.asarray(stored), self.dtype(name))
                self._uploaded[name] = _kept(lazy)
        return _as_tensor(self._uploaded[name])

    def __contains__(self, name: object) -> bool:
        return name in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)

    def shape(self, name: str) -> Shape:
        return self._stored[name].shape

    def dtype(self, name: str) -> DType:
        stored = self._stored[name].dtype
        return STRING if stored.kind == "O" else as_dtype(stored)

    def on_host(self, name: str) -> Array | None:
        """The file's value, unless it has been replaced, or is packed and large."""
        stored = self._stored[name]
        is_packed = isinstance(stored, PackedArray) and stored.is_worth_keeping
        return None if is_packed or name in self._replacements else np.asarray(stored)

    def arrays(self) -> dict[str, StoredArray]:
        return {**self._stored, **{name: new.numpy() for name, new in self._replacements.items()}}

    def replaced(self, values: Mapping[str, Any]) -> Weights:
        if not isinstance(values, Mapping):
            raise DTypeError(f"weights must be a dict by name, got {type(values).__name__}")
        result = Weights(self._stored)
        result._uploaded = self._uploaded
        result._replacements = dict(self._replacements)
        for name, value in values.items():
            if name not in self:
                raise ArgumentError(f"the model has no weight {name!r}{suggestion(name, self)}")
            new = tensor(value, self.dtype(name))
            check_shape(new.shape, f"the weight {name!r}", self.shape(name))
            if name in self._uploaded and new is _as_tensor(self._uploaded[name]):
                result._replacements.pop(name, None)
            else:
                result._replacements[name] = _kept(new)
        return result

    def release_replaced(self) -> None:
        """Free the GPU's copies of file values that this mapping no longer shows."""
        for name in self._replacements:
            self._uploaded.pop(name, None)


def _as_tensor(weight: Tensor | PackedWeight) -> Tensor:
    return weight.tensor() if isinstance(weight, PackedWeight) else weight


def _kept(weight: Tensor) -> Tensor:
    """The model still needs a weight that its user donates to a jit function."""
    weight.storage.is_shared = True
    return weight


Editor = Callable[["WeightsDict", Mapping[str, Any]], bool]


class WeightsDict(dict[str, Tensor]):
    """The dict that `Model.weights` gives. Setting an item checks it and changes the model at once.

    It becomes an ordinary dict when the model is dropped, or is assigned other weights.
    """

    def __init__(self, weights: Weights, editor: Callable[[], Editor | None]) -> None:
        super().__init__(weights)
        self._editor = editor  # a weak reference

    def update(self, *others: Any, **named: Any) -> None:
        values, edit = dict(*others, **named), self._editor()
        if edit is None or not edit(self, values):
            super().update(values)

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    def __ior__(self, other: Any) -> Self:  # type: ignore[override,misc]
        self.update(other)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
