"""Layers that encode or scale a model's inputs."""

from __future__ import annotations

from ... import ops
from ...dtypes import FLOAT32, INT32
from ...engine import Tensor, tensor
from ...shapes import as_float
from .config import Config
from .layer import Call, Compute, Layer, keeping_mask, layer


@layer("Rescaling")
def rescaling(config: Config) -> Layer:
    def numbers(key: str, default: float | None = None) -> float | list[float]:
        if isinstance(value := config.get(key, default), list):  # one for each channel
            return [as_float(item, key) for item in value]
        return as_float(value, key)

    scale, offset = numbers("scale"), numbers("offset", 0)
    return keeping_mask(lambda call: call.x * scale + offset)


@layer("CategoryEncoding")
def category_encoding(config: Config) -> Compute:
    tokens = config.integer("num_tokens")
    mode = config.choice("output_mode", "multi_hot", "one_hot", "count", "int")

    def compute(call: Call) -> Tensor:
        indices = tensor(call.input, INT32)
        if mode == "int":
            return indices
        hot = tensor(ops.one_hot(indices, tokens), FLOAT32)
        if mode == "one_hot" and indices.shape[-1:] != (1,):
            return hot
        return ops.sum(hot, -2) if mode == "count" else ops.max(hot, -2)

    return compute
