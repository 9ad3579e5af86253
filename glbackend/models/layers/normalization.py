"""Batch and layer normalisation."""

from __future__ import annotations

import math

from ... import ops
from ...engine import Tensor
from ...engine.autodiff import stop_gradient
from ...errors import ArgumentError, ModelError
from ...shapes import Shape, as_axes
from .config import Config, Weight
from .layer import Call, Layer, keeping_mask, layer

Axes = tuple[int, ...]


def _along(call: Call, weight: Weight, axes: Axes) -> Tensor:
    """The weight, shaped to broadcast against the input along `axes`."""
    shape = call.input.shape
    wanted: Shape = tuple(size if axis in axes else 1 for axis, size in enumerate(shape))
    if call[weight].size != math.prod(wanted):
        raise ArgumentError(
            f"{weight.name} has shape {call[weight].shape}, which does not fit axes {list(axes)} "
            f"of an input of shape {shape}"
        )
    return call[weight].reshape(wanted[min(axes, default=0) :])


class _Normalizer:
    """What the two layers share: their axes, epsilon, and the optional gamma and beta."""

    def __init__(self, config: Config) -> None:
        self._axes = config.integers("axis", default=-1, minimum=None)
        self._epsilon = config.number("epsilon", 1e-3)
        self._gamma = config.weight("gamma", None) if config.flag("scale", True) else None
        self._beta = config.weight("beta", None) if config.flag("center", True) else None

    def axes(self, call: Call) -> Axes:
        return as_axes(self._axes, call.input.ndim)

    def normalize(self, call: Call, mean: Tensor, variance: Tensor) -> Tensor:
        axes, scale = self.axes(call), ops.rsqrt(variance + self._epsilon)
        if self._gamma is not None:
            scale = scale * _along(call, self._gamma, axes)
        y = (call.x - mean) * scale
        return y if self._beta is None else y + _along(call, self._beta, axes)


@layer("BatchNormalization")
def batch_normalization(config: Config) -> Layer:
    normalizer, momentum = _Normalizer(config), config.fraction("momentum", 0.99)
    moving = [config.weight(f"moving_{n}", None, trainable=False) for n in ("mean", "variance")]

    def compute(call: Call) -> Tensor:
        axes = normalizer.axes(call)
        stored = [_along(call, weight, axes) for weight in moving]
        if not (call.training and config.place.trainable):
            return normalizer.normalize(call, *stored)
        others = [axis for axis in range(call.input.ndim) if axis not in axes]
        measured = ops.moments(call.x, others, True)
        statistics = call.run.statistics
        for weight, value in zip(moving, measured, strict=True):
            old = statistics.get(weight.name, call[weight])  # a shared layer moves at each call
            step = (1 - momentum) * (stop_gradient(value).reshape(old.shape) - old)
            statistics[weight.name] = old + step
        return normalizer.normalize(call, *measured)

    return keeping_mask(compute)


@layer("LayerNormalization")
def layer_normalization(config: Config) -> Layer:
    if config.flag("rms_scaling"):
        raise ModelError("rms_scaling is not supported")
    normalizer = _Normalizer(config)
    return keeping_mask(
        lambda call: normalizer.normalize(call, *ops.moments(call.x, normalizer.axes(call), True))
    )
