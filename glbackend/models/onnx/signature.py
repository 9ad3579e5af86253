"""What a file declares of itself, its inputs and its outputs, in ONNX Runtime's terms."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property

from onnx import ModelProto, TensorProto, TypeProto, ValueInfoProto, helper
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError, infer_shapes

from .elements import Element, element_of
from .parser import tensor_type

_NO_VERSION = 2**63 - 1


@dataclass
class NodeArg:
    """An input or an output. An unknown rank has the shape of a scalar, as in ONNX Runtime."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


class Signature:
    """Each method gives new objects, since callers edit the shapes that they get."""

    def __init__(
        self,
        model: ModelProto,
        required: Collection[str],
        optional: Collection[str],
        elements: Mapping[str, Element],
    ) -> None:
        """`elements` has the types that were worked out, for outputs that declare none."""
        self._model, graph = model, model.graph
        self._inputs = [value for value in graph.input if value.name in required]
        self._overridable = [value for value in graph.input if value.name in optional]
        for value in graph.output:
            if not tensor_type(value.type).elem_type:
                code = helper.np_dtype_to_tensor_dtype(elements[value.name])
                tensor_type(value.type).elem_type = code
        self.output_names = [value.name for value in graph.output]
        self.types = {value.name: value.type for value in (*graph.output, *graph.input)}

    def element(self, name: str) -> Element:
        return element_of(tensor_type(self.types[name]).elem_type)

    def inputs(self) -> list[NodeArg]:
        return list(map(_described, self._inputs))

    def overridable(self) -> list[NodeArg]:
        return list(map(_described, self._overridable))

    def outputs(self) -> list[NodeArg]:
        return list(map(_described, self._inferred_outputs))

    @cached_property
    def _inferred_outputs(self) -> list[ValueInfoProto]:
        """As declared, and with the sizes that the standard's shape inference adds to that."""
        graph = self._model.graph
        with suppress(InferenceError, ValidationError):
            graph = infer_shapes(self._model).graph
        values = [*self._model.graph.input, *self._model.graph.output]
        named = {size.dim_param for v in values for size in tensor_type(v.type).shape.dim}
        for size in (size for v in graph.output for size in tensor_type(v.type).shape.dim):
            if size.dim_param and size.dim_param not in named:  # a name that inference made up
                size.ClearField("dim_param")
        return [copy(value) for value in graph.output]

    def metadata(self) -> ModelMetadata:
        model = self._model
        return ModelMetadata(
            model.producer_name,
            model.graph.name,
            model.graph.doc_string,
            model.domain,
            model.doc_string,
            model.model_version if model.HasField("model_version") else _NO_VERSION,
            {note.key: note.value for note in model.metadata_props},
        )


def _described(value: ValueInfoProto) -> NodeArg:
    name = _type_name(value.type)
    sizes = [] if "seq(" in name else list(tensor_type(value.type).shape.dim)
    shape = [
        size.dim_value
        if size.HasField("dim_value") and size.dim_value >= 0
        else size.dim_param or None
        for size in sizes
    ]
    return NodeArg(value.name, name, shape)


def _type_name(declared: TypeProto) -> str:
    if declared.HasField("optional_type"):
        return f"optional({_type_name(declared.optional_type.elem_type)})"
    if declared.HasField("sequence_type"):
        return f"seq({_type_name(declared.sequence_type.elem_type)})"
    return f"tensor({TensorProto.DataType.Name(declared.tensor_type.elem_type).lower()})"
