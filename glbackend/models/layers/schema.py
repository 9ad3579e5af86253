"""Rewrites the configurations of Keras 2, Keras 3 and TF.js in the one form that TF.js loads.

The result is what the rest of the package reads, and what `save` writes. Rewriting it again
changes nothing.
"""

from __future__ import annotations

import re
import reprlib
from collections import defaultdict
from typing import Any

from ...common.errors import ModelError
from ...common.shapes import as_int
from ..document import malformed
from .activations import ACTIVATIONS
from .calls import plain
from .cells import CELLS
from .config import TFJS, Entry, Release, snake_case, some
from .connections import connect
from .functions import USERS_LAYERS
from .layer import CHAINS, LAYERS, MODELS
from .operations import tf_kind
from .recorded_shapes import restore_output_padding

MAX_DEPTH = 32  # models, wrappers and cells inside each other

# Other names that writers use for a class or an activation.
_CLASSES = {
    **{f"Convolution{rank}D": f"Conv{rank}D" for rank in (1, 2, 3)},
    "Custom>CustomScaleLayer": "CustomScaleLayer",
    "GroupQueryAttention": "GroupedQueryAttention",
}
_ACTIVATIONS = {
    "relu6_sigmoid": "hard_sigmoid",  # 0.2 saved Keras 3's hard_sigmoid under this name
    "silu": "swish",
    "hard_silu": "hard_swish",
    "softmax_v2": "softmax",
    "log_softmax_v2": "log_softmax",
}
_TFJS_INITIALIZERS = (
    *("Zeros", "Ones", "Constant", "Identity", "Orthogonal", "VarianceScaling"),
    *("RandomUniform", "RandomNormal", "TruncatedNormal"),
    *("GlorotUniform", "GlorotNormal", "HeUniform", "HeNormal"),
)


def writer_of(topology: dict[str, Any]) -> Release:
    """Which Keras wrote the file. TF.js writes "tfjs-layers 4.22.0" in the same place."""
    found = re.match(r"(\d{1,3})\.(\d{1,3})", str(topology.get("keras_version")))
    return (int(found[1]), int(found[2])) if found else TFJS


def refuse(unsupported: dict[str, list[str]]) -> None:
    """Raise one error for all that cannot be run, each with the layers that use it."""
    if items := sorted(f"{what} (in {some(where)})" for what, where in unsupported.items()):
        lacks_layer = any(item.startswith("the layer ") for item in items)
        advice = ". A layer can be added with register_layer" if lacks_layer else ""
        raise ModelError(f"it uses what glbackend cannot run: {'; '.join(items)}{advice}")


def normalize(topology: dict[str, Any]) -> dict[str, Any]:
    """Return `topology` in the common form, or raise one error that lists all it cannot run."""
    rewriter = _Rewriter(writer_of(topology))
    model = rewriter.layer(topology.get("model_config", topology), 0)
    refuse(rewriter.unsupported)
    if model["class_name"] not in MODELS:
        raise ModelError(f"it holds a lone {model['class_name']} layer, not a model")
    return {**topology, **({"model_config": model} if "model_config" in topology else model)}


class _Rewriter:
    def __init__(self, keras: Release) -> None:
        self.keras = keras
        self.unsupported: dict[str, list[str]] = defaultdict(list)

    def layer(self, entry: Entry, depth: int, cell: bool = False) -> Entry:
        if depth > MAX_DEPTH:
            raise ModelError(f"models and wrappers may nest {MAX_DEPTH} deep")
        if not isinstance(kind := entry["class_name"], str):
            raise ModelError(f"a layer's class_name must be text, got {reprlib.repr(kind)}")
        kind = _CLASSES.get(kind, kind)
        if (bare := kind.rpartition(">")[2]) in USERS_LAYERS and kind not in LAYERS:
            kind = bare  # Keras puts "Package>" before a class that was registered with it
        known = (*CELLS, "StackedRNNCells") if cell else LAYERS
        given = entry.get("config", {})
        config = {"layers": given} if isinstance(given, list) else dict(given)
        if kind not in USERS_LAYERS:  # TF.js also takes settings in camel case
            config = {snake_case(key): value for key, value in config.items()}
        if "name" in entry:
            config["name"] = entry["name"]
        if not isinstance(name := config.get("name") or kind, str):
            raise ModelError(f"a layer's name must be text, got {reprlib.repr(name)}")
        config["name"] = name
        if kind not in known:
            self.unsupported[f"the {'cell' if cell else 'layer'} {kind}"].append(name)
        elif kind in MODELS:
            self._model(kind, config, depth)
        elif kind in USERS_LAYERS:
            config = {key: plain(value) for key, value in config.items()}
            self._common_settings(config)
        else:
            with malformed(f"layer {name!r} ({kind})"):
                self._settings(kind, config, depth)
                self._common_settings(config)
            self._wrapped(config, depth)
        return {"class_name": kind, "config": config}

    def _model(self, kind: str, config: dict[str, Any], depth: int) -> None:
        config.pop("dtype", None)
        if self.keras >= (3, 0):
            config["layers"] = restore_output_padding(config["layers"])
        if kind not in CHAINS:
            connect(config, self.keras)
            config["layers"] = [
                {
                    "name": it["name"],
                    **self.layer(it, depth + 1),
                    "inbound_nodes": it["inbound_nodes"],
                }
                for it in config["layers"]
            ]
            return
        layers = config["layers"] = [self.layer(it, depth + 1) for it in config["layers"]]
        # A Sequential with no Input stores the shape in its own config. TF.js wants it in the
        # first layer's.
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

    def _settings(self, kind: str, config: dict[str, Any], depth: int) -> None:
        for key, value in list(config.items()):
            if key in ("activation", "recurrent_activation") and value is not None:
                config[key] = self._activation(value, config["name"], depth)
            elif key.endswith("_initializer") and isinstance(value, dict):
                # No initialiser is ever run, but TF.js refuses a file with one that it lacks.
                if value.get("class_name") not in _TFJS_INITIALIZERS or "module" in value:
                    config[key] = {"class_name": "Zeros", "config": {}}
            elif key.endswith("_regularizer") and isinstance(value, dict):
                if value.get("class_name") in ("L1", "L2"):
                    strengths = {"l1": 0, "l2": 0, **value["config"]}
                    config[key] = {"class_name": "L1L2", "config": strengths}
            else:
                config[key] = plain(value)
        if kind == "LeakyReLU" and "negative_slope" in config:
            config["alpha"] = config.pop("negative_slope")
        axis = config.get("axis")
        if kind == "BatchNormalization" and isinstance(axis, list) and len(axis) == 1:
            config["axis"] = as_int(axis[0], "axis")
        if kind.endswith("OpLambda") and tf_kind(config["function"]) not in LAYERS:
            self.unsupported[f"the function tf.{config['function']}"].append(config["name"])

    def _common_settings(self, config: dict[str, Any]) -> None:
        if isinstance(policy := config.get("dtype"), dict):
            # Every float policy runs in float32. A quantised one is named like "int8_from_float32".
            if "_from_" in (name := policy["config"].get("name", "")) or not name:
                what = f"the dtype policy {name or policy['class_name']}"
                self.unsupported[what].append(config["name"])
            config["dtype"] = "float32"
        if "batch_shape" in config:
            config["batch_input_shape"] = config.pop("batch_shape")
        if isinstance(shape := config.get("input_shape"), list):
            config.setdefault("batch_input_shape", [config.get("batch_size"), *shape])
            del config["input_shape"]

    def _activation(self, value: Any, owner: str, depth: int) -> Any:
        if isinstance(value, dict):
            if value["class_name"] != "function":
                return self.layer(value, depth + 1)
            value = value["config"]
        name = snake_case(value) if value[:1].islower() else value
        name = _ACTIVATIONS.get(name, name)
        if name not in ACTIVATIONS:
            self.unsupported[f"the activation {value}"].append(owner)
        return name
