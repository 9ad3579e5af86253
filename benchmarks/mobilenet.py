"""MobileNetV2 with random weights, as a TF.js layers model and as a PyTorch function."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

INPUT_SHAPE = (1, 224, 224, 3)
# expansion, channels, repeats, first stride
_STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


class MobileNet:
    """Batch normalisation is folded into the biases, as in published graph models."""

    def __init__(self) -> None:
        self.layers: list[dict[str, Any]] = []
        self.weights: dict[str, np.ndarray] = {}
        self.activation_sizes: list[int] = []
        self._rng = np.random.default_rng(0)
        self._side, self._channels = INPUT_SHAPE[2:]

        x = self._add("InputLayer", [], batch_input_shape=[None, *INPUT_SHAPE[1:]], dtype="float32")
        x = self._conv(x, 32, 3, 2)
        for expansion, channels, repeats, first_stride in _STAGES:
            for repeat in range(repeats):
                y = self._conv(x, self._channels * expansion) if expansion > 1 else x
                y = self._conv(y, None, 3, 1 if repeat else first_stride)
                y = self._conv(y, channels, activation="linear")
                x = self._add("Add", [x, y]) if repeat else y
        x = self._conv(x, 1280)
        x, self._side = self._add("AveragePooling2D", [x], pool_size=[7, 7]), 1
        self._conv(x, 1000, activation="linear")

    def _add(self, kind: str, inputs: list[str], **config: Any) -> str:
        name = f"layer{len(self.layers)}"
        nodes = [[[source, 0, 0, {}] for source in inputs]] if inputs else []
        config["name"] = name
        self.layers.append(
            {"class_name": kind, "name": name, "config": config, "inbound_nodes": nodes}
        )
        return name

    def _conv(
        self, x: str, filters: int | None, size: int = 1, stride: int = 1, activation: str = "relu6"
    ) -> str:
        """Depthwise if `filters` is None."""
        config = {"kernel_size": [size] * 2, "strides": [stride] * 2, "padding": "same"}
        config |= {"activation": activation, **({"filters": filters} if filters else {})}
        name = self._add("Conv2D" if filters else "DepthwiseConv2D", [x], **config)
        shape = (size, size, self._channels, filters or 1)
        fan_in = size * size * (self._channels if filters else 1)
        self._channels, self._side = filters or self._channels, self._side // stride
        kernel = self._rng.normal(0, math.sqrt(1.5 / fan_in), shape)
        self.weights[f"{name}/{'kernel' if filters else 'depthwise_kernel'}"] = kernel.astype("f4")
        self.weights[f"{name}/bias"] = self._rng.normal(0, 0.1, self._channels).astype("f4")
        self.activation_sizes.append(self._side**2 * self._channels)
        return name

    def save(self, folder: Path) -> Path:
        config = {
            "name": "mobilenet_v2",
            "layers": self.layers,
            "input_layers": [[self.layers[0]["name"], 0, 0]],
            "output_layers": [[self.layers[-1]["name"], 0, 0]],
        }
        specs = [{"name": n, "shape": w.shape, "dtype": "float32"} for n, w in self.weights.items()]
        document = {
            "format": "layers-model",
            "modelTopology": {"class_name": "Model", "config": config},
            "weightsManifest": [{"paths": ["weights.bin"], "weights": specs}],
        }
        (folder / "weights.bin").write_bytes(b"".join(w.tobytes() for w in self.weights.values()))
        (folder / "model.json").write_text(json.dumps(document), encoding="utf-8")
        return folder / "model.json"

    def in_torch(self, torch: Any, device: str) -> Callable[[np.ndarray], np.ndarray]:
        functional, weights = torch.nn.functional, {}
        for name, array in self.weights.items():
            order = (2, 3, 0, 1) if "depthwise" in name else (3, 2, 0, 1)
            laid_out = array.transpose(order) if array.ndim == 4 else array
            weights[name.replace("depthwise_", "")] = torch.tensor(laid_out.copy(), device=device)

        def apply(kind: str, config: dict[str, Any], x: Any, other: Any = None) -> Any:
            if kind == "Add":
                return x + other
            if kind == "AveragePooling2D":
                return functional.avg_pool2d(x, 7)
            kernel, bias = (weights[f"{config['name']}/{part}"] for part in ("kernel", "bias"))
            stride, groups = config["strides"][0], x.shape[1] // kernel.shape[1]
            x = functional.pad(x, (0, 1, 0, 1)) if stride == 2 else x
            pad = 0 if stride == 2 else kernel.shape[2] // 2
            y = functional.conv2d(x, kernel, bias, stride, pad, 1, groups)
            return functional.relu6(y) if config["activation"] == "relu6" else y

        def predict(images: np.ndarray) -> np.ndarray:
            found = {"layer0": torch.tensor(images, device=device).permute(0, 3, 1, 2)}
            for layer in self.layers[1:]:
                inputs = [found[source[0]] for source in layer["inbound_nodes"][0]]
                last = found[layer["name"]] = apply(layer["class_name"], layer["config"], *inputs)
            return last.cpu().numpy()

        return predict
