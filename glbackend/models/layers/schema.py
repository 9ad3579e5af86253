"""Rewrites the configurations of Keras 2, Keras 3 and TF.js in the one form that TF.js loads.

The result is what the rest of the package reads, and what `save` writes. Rewriting it again
changes nothing.
"""

from __future__ import annotations

import re
import reprlib
from collections import defaultdict
from typing import Any

from ...errors import ModelError
from ...shapes import as_int
from ..document import malformed
from .activations import ACTIVATIONS
from .cells import CELLS
from .config import Entry, some
from .connections import connect
from .layer import LAYERS
from .network import MODELS

MAX_DEPTH = 32  # models, wrappers and cells inside each other

_CLASSES = {"Convolution1D": "Conv1D", "Convolution2D": "Conv2D", "Convolution3D": "Conv3D"}
_ACTIVATIONS = {"silu": "swish", "hard_silu": "hard_swish"}
_TFJS_INITIALIZERS = (
    *("Zeros", "Ones", "Constant", "Identity", "Orthogonal", "VarianceScaling"),
    *("RandomUniform", "RandomNormal", "TruncatedNormal"),
    *("GlorotUniform", "GlorotNormal", "HeUniform", "HeNormal"),
)


def normalize(topology: dict[str, Any]) -> dict[str, Any]:
    """Return `topology` in the common form, or raise one error that lists all it cannot run."""
    rewriter = _Rewriter(str(topology.get("keras_version")).startswith("3."))
    model = rewriter.layer(topology.get("model_config", topology), 0)
    if rewriter.unsupported:
        items = [f"{what} (in {some(where)})" for what, where in rewriter.unsupported.items()]
        raise ModelError(f"it uses what glbackend cannot run: {'; '.join(sorted(items))}")
    if model["class_name"] not in MODELS:
        raise ModelError(f"it holds a lone {model['class_name']} layer, not a model")
    return {**topology, **({"model_config": model} if "model_config" in topology else model)}


class _Rewriter:
    def __init__(self, keras3: bool) -> None:
        self.keras3 = keras3
        self.unsupported: dict[str, list[str]] = defaultdict(list)

    def layer(self, entry: Entry, depth: int, cell: bool = False) -> Entry:
        if depth > MAX_DEPTH:
            raise ModelError(f"models and wrappers may nest {MAX_DEPTH} deep")
        kind: str = _CLASSES.get(entry["class_name"]) or entry["class_name"]
        known = (*CELLS, "StackedRNNCells") if cell else LAYERS
        given = entry.get("config", {})
        config = {"layers": given} if isinstance(given, list) else dict(given)
        if "name" in entry:
            config["name"] = entry["name"]
        if not isinstance(name := config.get("name") or kind, str):
            raise ModelError(f"a layer's name must be text, got {reprlib.repr(name)}")
        config["name"] = name
        if kind not in known:
            self.unsupported[f"the {'cell' if cell else 'layer'} {kind}"].append(name)
        elif kind in MODELS:
            self._model(kind, config, depth)
        else:
            with malformed(f"layer {name!r} ({kind})"):
                self._settings(kind, config)
            self._wrapped(config, depth)
        return {"class_name": kind, "config": config}

    def _model(self, kind: str, config: dict[str, Any], depth: int) -> None:
        config.pop("dtype", None)
        if kind != "Sequential":
            connect(config)
            config["layers"] = [
                {"name": it["name"], **self.layer(it, depth + 1), "inbound_nodes": nodes}
                for it in config["layers"]
                for nodes in [it["inbound_nodes"]]
            ]
            return
        layers = config["layers"] = [self.layer(it, depth + 1) for it in config["layers"]]
        # A model that was built by its first call keeps the input's shape for itself.
        if layers and (shape := config.pop("build_input_shape", None)):
            first = layers[0]
            if first["class_name"] not in MODELS and not first["config"].get("batch_input_shape"):
                first["config"]["batch_input_shape"] = shape

    def _wrapped(self, config: dict[str, Any], depth: int) -> None:
        for key in ("layer", "backward_layer", "cell"):
            if config.get(key) is not None:
                config[key] = self.layer(config[key], depth + 1, cell=key == "cell")
        if "cells" in config:
            config["cells"] = [self.layer(it, depth + 1, cell=True) for it in config["cells"]]

    def _settings(self, kind: str, config: dict[str, Any]) -> None:
        for key, value in list(config.items()):
            if key in ("activation", "recurrent_activation") and value is not None:
                config[key] = self._activation(value, config["name"])
            elif key.endswith("_initializer") and isinstance(value, dict):
                # The weights replace its values, but TF.js refuses a class that it lacks.
                if value.get("class_name") not in _TFJS_INITIALIZERS or "module" in value:
                    config[key] = {"class_name": "Zeros", "config": {}}
            elif key.endswith("_regularizer") and isinstance(value, dict):
                if value.get("class_name") in ("L1", "L2"):
                    strengths = {"l1": 0, "l2": 0, **value["config"]}
                    config[key] = {"class_name": "L1L2", "config": strengths}
            else:
                config[key] = _plain(value)
        if isinstance(config.get("dtype"), dict):  # a policy: every one runs in float32 here
            config["dtype"] = "float32"
        if "batch_shape" in config:
            config["batch_input_shape"] = config.pop("batch_shape")
        if kind == "LeakyReLU" and "negative_slope" in config:
            config["alpha"] = config.pop("negative_slope")
        axis = config.get("axis")
        if kind == "BatchNormalization" and isinstance(axis, list) and len(axis) == 1:
            config["axis"] = as_int(axis[0], "axis")
        if config.get("lora_rank"):
            self.unsupported["LoRA"].append(config["name"])

    def _activation(self, value: Any, owner: str) -> Any:
        if isinstance(value, dict):  # a function by its name, or a layer in its place
            value = value["config"] if value["class_name"] == "function" else value["class_name"]
        name = (
            re.sub(r"(?<=[a-z])[A-Z]", r"_\g<0>", value).lower() if value[:1].islower() else value
        )
        name = _ACTIVATIONS.get(name, name)
        if name not in ACTIVATIONS:
            self.unsupported[f"the activation {value}"].append(owner)
        return "relu6_sigmoid" if self.keras3 and name == "hard_sigmoid" else name


def _plain(value: Any) -> Any:
    """Unwrap the tuples that Keras marks as such."""
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        value = value["items"] if "items" in value else value["config"]["value"]
    return [_plain(item) for item in value] if isinstance(value, list) else value
