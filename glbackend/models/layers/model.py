"""`LayersModel`."""

from __future__ import annotations

import secrets
import weakref
from collections import Counter, defaultdict
from collections.abc import Mapping

from ...common.dtypes import INT32
from ...common.errors import ArgumentError, CaptureError, suggestion
from ...common.packing import StoredArray
from ...compiler import jit
from ...engine import Tensor, TensorLike, tensor
from ...engine.state import state
from ..base import Model, Predictor, Tensors
from ..document import Document, parsing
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
from .execution import Masked, Ref, evaluate
from .layer import Run, States
from .matching import match_weights
from .network import Network
from .schema import normalize, refuse, writer_of


class LayersModel(Model):
    """A Sequential or functional model of Keras layers. Make one with `load_model`."""

    format = "layers-model"

    def __init__(self, document: Document, arrays: Mapping[str, StoredArray]) -> None:
        with parsing():
            topology = normalize(document["modelTopology"])
            root = topology.get("model_config", topology)
            self._inventory = Inventory(writer_of(topology))
            place = Place((root["config"]["name"],))
            self._network = Network(Config(root, place, self._inventory))
        unsupported = defaultdict(list)
        for config in self._inventory.configs:
            for setting in config.not_understood():
                unsupported[setting].append(config.name)
        refuse(unsupported)
        matched = match_weights(self._inventory, arrays)
        super().__init__({**document, "modelTopology": topology}, matched)
        self._trainable = {weight.name for weight in self._inventory.weights if weight.trainable}
        self._states: States = {}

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

    @property
    def layers(self) -> list[str]:
        """The names that `predict` takes as outputs. A nested layer's is "model/layer"."""
        return list(self._refs)

    def reset_states(self) -> None:
        """Make stateful recurrent layers start from zeros at the next `predict`."""
        self._states = {}

    def _evaluate(
        self,
        weights: Weights,
        inputs: Tensors,
        outputs: tuple[str, ...],
        seed: TensorLike | None = None,
    ) -> Tensors:
        return self._run(Run(weights, seed=seed), inputs, outputs)

    def _train(
        self, weights: Weights, inputs: Tensors, seed: TensorLike | None
    ) -> tuple[Tensors, Tensors]:
        run = Run(weights, seed=seed, training=True)
        return self._run(run, inputs, tuple(self.outputs)), run.statistics

    def _predictor(self, weights: Weights, outputs: tuple[str, ...]) -> Predictor:
        model = weakref.proxy(self)  # with no cycle, a dropped model frees its textures at once
        stateful = self._inventory.stateful
        draws = any(placement.training for placement in self._network.placements)

        @jit(precision=self._precision)
        def advance(inputs: Tensors, states: States, seed: Tensor | None) -> tuple[Tensors, States]:
            run = Run(weights, seed=seed, states=dict(states))
            return model._run(run, inputs, outputs), run.states

        def predict(inputs: Tensors) -> Tensors:
            if stateful and state.recorder is not None:
                raise CaptureError(
                    f"jit cannot replay the stateful layer {some(stateful)}, whose state changes "
                    "at each call. Call predict outside jit: it is compiled already"
                )
            # A call that the file fixes in training mode, such as a dropout, draws anew each time.
            seed = tensor(secrets.randbits(31), INT32) if draws and not state.recorder else None
            advanced: tuple[Tensors, States] = advance(inputs, model._states, seed)
            results, model._states = advanced
            return results

        return predict

    def _operations(self) -> list[str]:
        return self._inventory.kinds

    def _is_trainable(self, name: str) -> bool:
        return name in self._trainable

    def _run(self, run: Run, inputs: Tensors, outputs: tuple[str, ...]) -> Tensors:
        given = [Masked(inputs[spec.name]) for spec in self.inputs]
        wanted = [self._find(name) for name in outputs]
        values = evaluate(self._network.placements, run, given, wanted)
        return dict(zip(outputs, values, strict=True))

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
