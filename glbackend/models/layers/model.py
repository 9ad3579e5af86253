"""`LayersModel`."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from ...common.errors import ArgumentError, CaptureError, suggestion
from ...common.packing import StoredArray
from ...engine import TensorLike
from ...engine.state import current_tracer
from ..base import Tensors
from ..document import UNUSED_WEIGHTS, Document, parsing
from ..runtime import DataflowModel, Routine
from ..runtime.stages import StagedRoutine
from ..weights import Weights
from . import (  # noqa: F401 - importing them fills the table of layers
    activations,
    attention,
    augmentation,
    convolution,
    core,
    merge,
    noise,
    normalization,
    preprocessing,
    recurrent,
    resizing,
)
from .config import Config, Inventory, Place, some
from .execution import Ref, compile_placements
from .layer import Run, States
from .matching import match_weights
from .network import LayerNetwork
from .schema import normalize, refuse, writer_of


class LayersModel(DataflowModel):
    """A Sequential or functional model of Keras layers. Make one with `load_model`."""

    format = "layers-model"
    _resources = ({},)  # the states that `apply` starts from: none, which means zeros

    def __init__(self, document: Document, arrays: Mapping[str, StoredArray]) -> None:
        with parsing():
            set_aside = set(document.get(UNUSED_WEIGHTS) or ())
            topology = normalize(document["modelTopology"])
            root = topology.get("model_config", topology)
            self._inventory = Inventory(writer_of(topology))
            place = Place((root["config"]["name"],))
            self._network = LayerNetwork(Config(root, place, self._inventory))
        unsupported = defaultdict(list)
        for config in self._inventory.configs:
            for setting in config.not_understood():
                unsupported[setting].append(config.name)
        refuse(unsupported)
        matched, self._unused = match_weights(self._inventory, arrays, set_aside)
        notes = {UNUSED_WEIGHTS: list(self._unused)} if self._unused or set_aside else {}
        super().__init__({**document, "modelTopology": topology, **notes}, matched)
        self._trainable = {weight.name for weight in self._inventory.weights if weight.trainable}
        self._states: States = {}
        self._states_lock = threading.Lock()

        # Outputs of one layer are "name", "name:1" and so on.
        self.inputs, self.outputs = self._network.inputs, []
        seen: Counter[str] = Counter()
        for name in self._network.output_names:
            self.outputs.append(_numbered(name, seen[name]))
            seen[name] += 1
        self._refs = {
            _numbered(name, place): ref
            for name, refs in self._network.names.items()
            for place, ref in enumerate(refs)
        } | dict(zip(self.outputs, self._network.outputs, strict=True))
        self._compile_usual()

    @property
    def layers(self) -> list[str]:
        """The names that `predict` takes as outputs. A nested layer's is "model/layer"."""
        return list(self._refs)

    def reset_states(self) -> None:
        """Make stateful recurrent layers start from zeros at the next `predict`."""
        with self._states_lock:
            self._states = {}

    def __reduce__(self) -> tuple[Any, ...]:
        *how, settings = super().__reduce__()
        return *how, settings | {"_states": self._states}

    def _compile(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Routine:
        return compile_placements(self._network.placements, list(map(self._find, outputs)))

    def _environment(self, weights: Weights, seed: TensorLike | None = None) -> Run:
        return Run(weights, seed=seed)

    def _advance(self, routine: StagedRoutine, inputs: Tensors) -> list[Any]:
        if not (stateful := self._inventory.stateful):
            return super()._advance(routine, inputs)
        if current_tracer() is not None:
            raise CaptureError(
                f"jit cannot replay the stateful layer {some(stateful)}, whose state changes "
                "at each call. Call predict outside jit: it is compiled already"
            )
        with self._states_lock:
            *results, self._states = routine.run([self._states, *inputs.values()])
        return results

    def _arrays(self) -> dict[str, StoredArray]:
        return super()._arrays() | self._unused

    def _operations(self) -> list[str]:
        return self._inventory.kinds

    def _is_trainable(self, name: str) -> bool:
        return name in self._trainable

    def _find(self, name: str) -> Ref:
        if name in self._refs:
            return self._refs[name]
        nested = [full for full in self._refs if full.endswith(f"/{name}")]
        if len(nested) == 1:
            return self._refs[nested[0]]
        hint = f"; try {' or '.join(map(repr, nested))}" if nested else suggestion(name, self._refs)
        raise ArgumentError(f"the model has no layer {name!r}{hint}")


def _numbered(name: str, place: int) -> str:
    return f"{name}:{place}" if place else name
