"""The OnnxModel class."""

from __future__ import annotations

import os
import weakref
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto

from ...common.errors import ArgumentError, ModelError, suggestion
from ...common.files import as_path
from ...common.packing import StoredArray
from ...compiler.function import is_transformed
from ...engine import TensorLike
from ...engine.watching import is_watched
from ..base import InputSpec, Predictor, Tensors
from ..document import Document, parsing
from ..runtime import WEIGHT, DataflowModel, Edge, Environment, Routine
from ..weights import Weights
from .compiler import all_needed, compile_graph
from .decoding import decoder_for
from .elements import (
    bounds_of,
    check_float32_holds,
    element_of,
    is_float,
    is_narrow,
    on_gpu,
    on_host,
)
from .files import write_model
from .operations import OPERATIONS
from .parser import Parser, is_sequence, tensor_type

_FIRST_IR_WITH_DEFAULTS = 4  # before it, every initializer had to be listed as an input


class OnnxModel(DataflowModel):
    format = "onnx"

    def __init__(self, document: Document, arrays: Mapping[str, StoredArray]) -> None:
        super().__init__(document, arrays)
        skeleton = ModelProto.FromString(document["skeleton"])
        with parsing():
            parser = Parser(skeleton, arrays)
            self._graph, self._names, self._types = parser.graph, parser.names, parser.types
            self._literals = parser.literals
            self.inputs = list(map(self._spec, parser.inputs))
            self.outputs = list(dict.fromkeys(value.name for value in skeleton.graph.output))
            if not self.outputs:
                raise ModelError("the graph has no outputs")
            if skeleton.ir_version >= _FIRST_IR_WITH_DEFAULTS:
                defaulted = [v for v in skeleton.graph.input if self._names[v.name].port == WEIGHT]
                self._optional_inputs = list(map(self._spec, defaulted))
        self._compile_usual()

    @property
    def metadata(self) -> dict[str, str]:
        notes = ModelProto.FromString(self._document["skeleton"]).metadata_props
        return {note.key: note.value for note in notes}

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write `folder/model.onnx` with the current weights, and return that file's path."""
        return write_model(as_path(folder), self._document["skeleton"], self._weights.arrays())

    def _spec(self, value: ValueInfoProto) -> InputSpec:
        if is_sequence(value.type):
            raise ModelError(
                f"the input {value.name!r} is not a tensor; InferenceSession takes sequences"
            )
        return input_spec(value)

    def _compile(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Routine:
        graph = replace(self._graph, outputs=list(map(self._output_edge, outputs)))
        return compile_graph(graph, [self._names[name] for name in inputs[len(self.inputs) :]])

    def _predictor(self, weights: Weights, outputs: tuple[str, ...]) -> Predictor:
        ordinary, model = super()._predictor(weights, outputs), weakref.proxy(self)
        graph = replace(self._graph, outputs=list(map(self._output_edge, outputs)))
        if (decoder := decoder_for(graph, self._environment(weights), self.precision)) is None:
            return ordinary

        def predict(inputs: Tensors) -> Tensors:
            is_traced = is_transformed() or any(map(is_watched, inputs.values()))
            is_step = len(inputs) == len(graph.inputs) and not is_traced
            results = decoder.run(list(inputs.values())) if is_step else None
            return ordinary(inputs) if results is None else model._results(outputs, results)

        return predict

    def _output_edge(self, name: str) -> Edge:
        """A value by its own name, or else the first output of the node of that name."""
        if edge := self._names.get(name):
            return edge
        for node in self._graph.nodes:
            if node.name == name and node.outputs[0]:
                return node.outputs[0]
        close = suggestion(name, self._names)
        raise ArgumentError(f"the graph has no value or node {name!r}{close}")

    def _environment(self, weights: Weights, seed: TensorLike | None = None) -> Environment:
        return Environment(weights, seed=seed, literals=self._literals)

    def _input_value(self, name: str, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        if value.dtype.kind == "V":  # such as bfloat16
            value = value.astype(on_host(value.dtype))
        element = self._types[self._names[name]]
        if element == np.float64:
            check_float32_holds(value, f"the input {name!r}")
        if (is_narrow(element) or element.kind == "u") and value.dtype.kind in "iu" and value.size:
            low, high = bounds_of(element)
            if value.min() < low or value.max() > high:
                raise ArgumentError(
                    f"the input {name!r} is {element}, from {low} to {high}; "
                    f"got values from {value.min()} to {value.max()}"
                )
        return value

    def _operations(self) -> list[str]:
        return [node.op for node in all_needed(self._graph)]

    def _is_trainable(self, name: str) -> bool:
        """Scalars are left out: they are a graph's fixed numbers, such as a scale or an epsilon."""
        shape = self._weights.shape(name)
        return bool(shape) and all(shape) and Edge(name, WEIGHT) in self._reached_by_gradients

    @cached_property
    def _reached_by_gradients(self) -> set[Edge]:
        makers = {edge: node for node in all_needed(self._graph) for edge in node.outputs}
        reached: set[Edge] = set()
        pending: list[Edge | None] = list(self._graph.outputs)
        while pending:
            edge = pending.pop()
            if edge is None or edge in reached or not is_float(self._types[edge]):
                continue
            reached.add(edge)
            if (node := makers.get(edge)) and node.op in OPERATIONS:
                fixed = OPERATIONS[node.op].fixed
                pending += [item for place, item in enumerate(node.inputs) if place not in fixed]
                pending += [item for graph in node.subgraphs.values() for item in graph.outputs]
        return reached


def input_spec(value: ValueInfoProto) -> InputSpec:
    """A size that is named, unknown or not positive is free."""
    declared = tensor_type(value.type)
    sizes = tuple(size.dim_value if size.dim_value > 0 else None for size in declared.shape.dim)
    shape = sizes if declared.HasField("shape") else None
    return InputSpec(value.name, shape, on_gpu(element_of(declared.elem_type)))
