"""The model behind an InferenceSession: its inputs and outputs have the file's own types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ValueInfoProto

from ...common.errors import ArgumentError, DTypeError, ModelError, suggestion
from ...common.shapes import Shape
from ...engine import Tensor
from ..base import InputSpec, check_input
from ..document import find_onnx, located
from ..pytorch.model import notes_of
from ..pytorch.sizes import check_sizes
from ..runtime import inspected, needs_64_bits
from ..sources import open_source
from .elements import STRING, Element, is_wide
from .files import read_bytes, read_model, with_small_weights
from .model import OnnxModel, input_spec
from .operations.sequences import Absent, TensorSequence
from .parser import is_sequence
from .signature import Signature


class SessionModel(OnnxModel):
    @classmethod
    def from_path(cls, path: Path) -> SessionModel:
        with located(str(path)), open_source(path) as (source, given):
            if (name := find_onnx(source, given) or given) is None:
                raise ModelError("it holds no ONNX file")
            return cls(*read_model(source, name))

    @classmethod
    def from_bytes(cls, data: bytes, folder: str | None) -> SessionModel:
        with located("the model's bytes"):
            return cls(*read_bytes(data, None if folder is None else Path(folder)))

    @cached_property
    def signature(self) -> Signature:
        return Signature(
            with_small_weights(self._document["skeleton"], self._arrays()),
            {spec.name for spec in self.inputs},
            {spec.name for spec in self._optional_inputs},
            {name: self._types[self._names[name]] for name in self.outputs},
        )

    @cached_property
    def _size_conditions(self) -> Any:
        return (notes_of(self._document) or {}).get("conditions")

    def weight_shapes(self) -> set[Shape]:
        return set(map(self._weights.shape, self._weights))

    def run(self, names: Sequence[str], feeds: Mapping[str, Any]) -> list[Any]:
        if unknown := [name for name in names if name not in self.outputs]:
            close = suggestion(str(unknown[0]), self.outputs)
            raise ArgumentError(f"the model has no output {unknown[0]!r}{close}")
        results = self.predict(feeds, list(dict.fromkeys(names)))
        return [_exported(results[name], self.signature.element(name)) for name in names]

    def _spec(self, value: ValueInfoProto) -> InputSpec:
        spec = input_spec(value)
        return spec._replace(shape=None) if is_sequence(value.type) else spec

    def _check_inputs(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        specs = [*self.inputs, *(spec for spec in self._optional_inputs if spec.name in inputs)]
        if inputs.keys() - {spec.name for spec in specs}:
            raise ArgumentError(f"{self._expected()}; got the inputs {list(inputs)}")
        given = {spec.name: self._imported(spec, inputs.get(spec.name)) for spec in specs}
        if self._size_conditions:
            check_sizes(self._size_conditions, {name: x.shape for name, x in given.items()})
        return given

    def _imported(self, spec: InputSpec, value: Any) -> Any:
        declared = self.signature.types[spec.name]
        if value is None:
            if declared.HasField("optional_type"):
                return Absent.NOTHING
            raise ArgumentError(f"the input {spec} is missing")
        if not is_sequence(declared):
            return self._imported_array(spec, value)
        if not isinstance(value, (list, tuple)):
            raise DTypeError(f"the input {spec.name!r} is a sequence, and takes a list of arrays")
        return TensorSequence(tuple(self._imported_array(spec, item) for item in value))

    def _imported_array(self, spec: InputSpec, value: Any) -> Any:
        element = self.signature.element(spec.name)
        if isinstance(value, list) and element != STRING:
            try:
                value = np.array(value, element)
            except (ValueError, TypeError, OverflowError) as error:
                raise ArgumentError(f"the model takes {spec}: {error}") from None
        elif hasattr(value, "is_tensor"):  # an OrtValue
            value = value.numpy()
        elif isinstance(value, np.generic):
            value = np.asarray(value)
        if is_wide(element) and needs_64_bits(value) and np.can_cast(value.dtype, element):
            check_input(spec, np.zeros(value.shape, np.int32))
            return value.astype(element)  # it stays on the host, as such a constant does
        return check_input(spec, self._input_value(spec.name, value))

    def _results(self, names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(names, values, strict=True))


def _exported(value: Any, element: Element) -> Any:
    """A result as new arrays, which the caller may change."""
    if isinstance(value, TensorSequence):
        return [_exported(item, element) for item in value.items]
    if not isinstance(value, (Tensor, np.ndarray)):
        return None
    array = inspected(value)
    if element == STRING:
        return np.array([text.decode() for text in array.flat], object).reshape(array.shape)
    with np.errstate(over="ignore"):  # float16 overflows to infinity, as it would have on the way
        return np.array(array, element, order="C")
