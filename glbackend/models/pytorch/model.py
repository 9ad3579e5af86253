"""The model that `from_torch` returns: an ONNX model whose file has notes on the module."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from onnx import ModelProto

from ...common.dtypes import DType
from ...common.errors import ModelError
from ...common.packing import StoredArray
from ...common.shapes import Shape
from ...engine import Tensor, TensorLike
from ...engine.autodiff import stop_gradient
from ..base import Tensors
from ..document import Document, malformed
from ..onnx import OnnxModel
from ..onnx.operations.gradients import refuse_gradient
from ..runtime import Edge
from ..weights import Weights, WeightsDict
from .sizes import check_sizes

NOTES_KEY = "glbackend.pytorch"  # in the graph's metadata; `message.py` describes the notes
_NOTES = "the notes on its PyTorch module"


def notes_of(document: Document) -> Any:
    """None for a file that `from_torch` did not write."""
    entries = ModelProto.FromString(document["skeleton"]).graph.metadata_props
    with malformed(_NOTES):
        return next((json.loads(e.value) for e in entries if e.key == NOTES_KEY), None)


class TorchModel(OnnxModel):
    def __init__(self, document: Document, arrays: Mapping[str, StoredArray]) -> None:
        notes = notes_of(document)
        with malformed(_NOTES):
            # A tool that has rewritten the file, such as a quantiser, may have removed weights.
            self._state = {name: key for name, key in notes["state"].items() if key in arrays}
            self._trainable = set(notes["trainable"])
            self._hooked = [name for name in notes.get("hooked", ()) if name in arrays]
            self._renamed = dict(notes["renamed"])
            self._conditions = list(notes["conditions"])
            self._training = notes["training"]
        super().__init__(document, arrays)
        self.outputs = [self._renamed.get(name, name) for name in self.outputs]
        self._compile_usual()

    def _use(self, weights: Weights) -> None:
        super()._use(StateDict(weights, self._state))

    def _keep_showing(self, shown: WeightsDict, changed: Iterable[str]) -> None:
        super()._keep_showing(shown, self._state)  # a tied weight has changed under each name

    def _is_trainable(self, name: str) -> bool:
        return name in self._trainable

    def _output_edge(self, name: str) -> Edge:
        values = {shown: value for value, shown in self._renamed.items()}
        return super()._output_edge(values.get(name, name))

    def _check_inputs(self, inputs: Any) -> Tensors:
        given = super()._check_inputs(inputs)
        check_sizes(self._conditions, {name: value.shape for name, value in given.items()})
        return given

    def _evaluate(
        self,
        weights: Weights,
        inputs: Tensors,
        outputs: tuple[str, ...],
        seed: TensorLike | None = None,
    ) -> Tensors:
        return super()._evaluate(self._marked(weights), inputs, outputs, seed)

    def _marked(self, weights: Weights) -> Weights:
        """A trace does not see the hooks on parameters."""
        if not self._hooked:
            return weights
        hooked = {name: weights[name] for name in self._hooked}
        return weights.replaced(
            {name: refuse_gradient(w, w, cause=f"{name} has a hook") for name, w in hooked.items()}
        )

    def _train(
        self, weights: Weights, inputs: Tensors, seed: TensorLike | None
    ) -> tuple[Tensors, Tensors]:
        if (notes := self._training) is None:
            return self._evaluate(weights, inputs, tuple(self.outputs), seed), {}
        if isinstance(notes, str):
            raise ModelError(f"the module's training mode could not be converted: {notes}")
        check_sizes(notes["conditions"], {name: value.shape for name, value in inputs.items()})
        twin = self._training_model
        values = twin._evaluate(self._marked(weights), inputs, tuple(twin.outputs), seed)
        outputs = {name: values[value] for name, value in notes["outputs"].items()}
        return outputs, {name: stop_gradient(values[v]) for name, v in notes["updates"].items()}

    @cached_property
    def _training_model(self) -> OnnxModel:
        """The file's training graph, which reads the main graph's inputs and initializers."""
        message = ModelProto.FromString(self._document["skeleton"])
        if not message.training_info:
            raise ModelError("the file has lost the graph of the module's training mode")
        del message.graph.node[:], message.graph.output[:]
        message.graph.MergeFrom(message.training_info.pop().algorithm)
        return OnnxModel({"skeleton": message.SerializeToString()}, self._weights._stored)


class StateDict(Weights):
    """Weights as `state_dict` lists them: a tied one under each name, and no other constants."""

    def __init__(self, weights: Weights, keys: Mapping[str, str]) -> None:
        vars(self).update(vars(weights))
        self._keys = keys  # where each name's weight is stored

    def __getitem__(self, name: str) -> Tensor:
        return super().__getitem__(self._keys.get(name, name))

    def __contains__(self, name: object) -> bool:
        return name in self._keys or super().__contains__(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def shape(self, name: str) -> Shape:
        return super().shape(self._keys.get(name, name))

    def dtype(self, name: str) -> DType:
        return super().dtype(self._keys.get(name, name))

    def replaced(self, values: Mapping[str, Any]) -> Weights:
        """Of a tied weight's names, the first that is given a new value counts."""
        if isinstance(values, Mapping):
            merged = {key: v for key, v in values.items() if self._keys.get(key, key) == key}
            for name, key in self._keys.items():
                is_other_name = name != key and name in values
                if is_other_name and (key not in merged or merged[key] is self[key]):
                    merged[key] = values[name]
            values = merged
        return StateDict(super().replaced(values), self._keys)
