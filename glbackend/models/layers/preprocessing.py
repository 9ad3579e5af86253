"""Layers that encode or scale a model's inputs."""

from __future__ import annotations

import math

import numpy as np

from ... import ops
from ...common.dtypes import FLOAT32, INT32
from ...common.shapes import as_axes, as_float
from ...engine import Tensor, tensor
from ..runtime.ranges import verify_indices
from .config import KERAS_EPSILON, Config
from .layer import Compute, Layer, LayerCall, label, layer, same_mask
from .normalization import along


@layer("Rescaling")
def rescaling(config: Config) -> Layer:
    def numbers(key: str, default: float | None = None) -> float | list[float]:
        if isinstance(value := config.get(key, default), list):  # one for each channel
            return [as_float(item, key) for item in value]
        return as_float(value, key)

    scale, offset = numbers("scale"), numbers("offset", 0)
    keeps_mask = not (2, 0) <= config.keras < (3, 0)
    return Layer(lambda call: call.x * scale + offset, same_mask if keeps_mask else None)


@layer("Normalization")
def normalization(config: Config) -> Layer:
    """Its mean and variance are settings if the user gave them, and weights if `adapt` did."""
    kept = config.integers("axis", default=[] if "axis" in config.values else -1, minimum=None)
    invert, roles = config.flag("invert"), ("mean", "variance")
    given = [np.array(config.get(role), np.float32) for role in roles if config.has("mean")]
    stored = [config.weight(role, None, trainable=False) for role in roles if not given]

    def compute(call: LayerCall) -> Tensor:
        x = call.x
        axes = as_axes(kept, x.ndim)
        sizes = [x.shape[axis] for axis in axes]
        values = [
            ops.broadcast_to(it, sizes) if it.size != math.prod(sizes) else tensor(it)
            for it in given
        ]
        values += [call[weight] for weight in stored]
        mean, variance = (along(x, it, axes, role) for it, role in zip(values, roles, strict=True))
        deviation = ops.maximum(ops.sqrt(variance), KERAS_EPSILON)
        return x * deviation + mean if invert else (x - mean) / deviation

    return Layer(compute, same_mask if config.keras >= (3, 0) else None)


@layer("Discretization")
def discretization(config: Config) -> Compute:
    config.require(output_mode="int", sparse=False)
    config.ignore("num_bins", "epsilon")  # they say how `adapt` found the boundaries
    boundaries = [as_float(item, "bin_boundaries") for item in config.get("bin_boundaries")]
    return lambda call: ops.sum(tensor(ops.expand_dims(call.x, -1) >= boundaries, INT32), -1)


@layer("CategoryEncoding")
def category_encoding(config: Config) -> Compute:
    config.ignore("sparse")  # how Keras stores the result
    tokens = config.integer("num_tokens")
    mode = config.choice("output_mode", "multi_hot", "one_hot", "count", "int")

    def compute(call: LayerCall) -> Tensor:
        indices = tensor(call.input, INT32)
        if mode == "int":
            return indices
        if config.keras < (3, 0):  # Keras 3 leaves out a token that is out of range
            verify_indices(indices, tokens, label(config))
        hot = tensor(ops.one_hot(indices, tokens), FLOAT32)
        if mode == "one_hot" and indices.shape[-1:] != (1,):
            return hot
        return ops.sum(hot, -2) if mode == "count" else ops.max(hot, -2)

    return compute
