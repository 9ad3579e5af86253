"""Normalisation of batches, layers, groups and lengths."""

from __future__ import annotations

import math
from typing import Any

from ... import ops
from ...common.dtypes import FLOAT32
from ...common.errors import ArgumentError
from ...common.shapes import Shape, as_axes, as_axis
from ...engine import Tensor, tensor
from ...engine.autodiff import stop_gradient
from .calls import taking
from .config import KERAS_EPSILON, Config, Weight
from .layer import (
    Compute,
    Layer,
    LayerCall,
    keeping_mask,
    layer,
    same_mask,
    spread_mask,
    to_channels_first,
    to_channels_last,
)

Axes = tuple[int, ...]

LEAST_SQUARE = 1e-12  # of a length, in TensorFlow's l2_normalize


def unit_length(x: Tensor, axis: Any, least_square: float) -> Tensor:
    """Divide by the Euclidean length, whose square counts as `least_square` at the least."""
    return ops.mul(x, ops.rsqrt(ops.maximum(ops.sum(ops.square(x), axis, True), least_square)))


def along(x: Tensor, values: Tensor, axes: Axes, name: str) -> Tensor:
    """`values`, shaped to broadcast against `x` along `axes`."""
    wanted: Shape = tuple(size if axis in axes else 1 for axis, size in enumerate(x.shape))
    if values.size != math.prod(wanted):
        raise ArgumentError(
            f"{name} has shape {values.shape}, which does not fit axes {list(axes)} "
            f"of an input of shape {x.shape}"
        )
    return values.reshape(wanted[min(axes, default=0) :])


class _Normalizer:
    """What these layers share: their axes, epsilon, and the optional gamma and beta."""

    def __init__(self, config: Config) -> None:
        self._axes = config.integers("axis", default=-1, minimum=None)
        self.epsilon = config.number("epsilon", 1e-3)
        self.gamma = config.weight("gamma", None) if config.flag("scale", True) else None
        self.beta = config.weight("beta", None) if config.flag("center", True) else None

    def axes(self, call: LayerCall) -> Axes:
        return as_axes(self._axes, call.input.ndim)

    def along(self, call: LayerCall, weight: Weight) -> Tensor:
        return along(call.input, call[weight], self.axes(call), weight.name)

    def normalize(self, call: LayerCall, mean: Tensor, variance: Tensor) -> Tensor:
        scale = ops.rsqrt(variance + self.epsilon)
        if self.gamma is not None:
            scale = scale * self.along(call, self.gamma)
        y = (call.x - mean) * scale
        return y if self.beta is None else y + self.along(call, self.beta)

    def scale_and_offset(self, call: LayerCall) -> list[Tensor | None]:
        return [None if weight is None else call[weight] for weight in (self.gamma, self.beta)]


def _live_moments(x: Tensor, mask: Tensor, axes: list[int]) -> tuple[Tensor, Tensor]:
    live = ops.broadcast_to(tensor(spread_mask(mask, x), FLOAT32), x.shape)
    share = live / (ops.sum(live, axes, True) + KERAS_EPSILON)
    mean = ops.sum(x * share, axes, True)
    return mean, ops.sum(ops.squared_difference(x, mean) * share, axes, True)


@layer("BatchNormalization")
def batch_normalization(config: Config) -> Layer:
    config.require(renorm=False)
    config.ignore("renorm_momentum", "renorm_clipping", "fused", "synchronized")
    normalizer, momentum = _Normalizer(config), config.fraction("momentum", 0.99)
    moving = [config.weight(f"moving_{n}", None, trainable=False) for n in ("mean", "variance")]

    def compute(call: LayerCall) -> Tensor:
        axes = normalizer.axes(call)
        stored = [normalizer.along(call, weight) for weight in moving]
        if not (call.training and config.place.trainable):
            return normalizer.normalize(call, *stored)
        others = [axis for axis in range(call.input.ndim) if axis not in axes]
        if config.by_keras and (mask := call.masks[0]) is not None:
            measured = _live_moments(call.x, mask, others)
        else:
            measured = ops.moments(call.x, others, True)
        statistics = call.run.statistics
        for weight, value in zip(moving, measured, strict=True):
            old = statistics.get(weight.name, call[weight])  # a shared layer moves at each call
            step = (1 - momentum) * (stop_gradient(value).reshape(old.shape) - old)
            statistics[weight.name] = old + step
        return normalizer.normalize(call, *measured)

    return Layer(compute, same_mask, bind=taking("training", "mask"))


@layer("LayerNormalization")
def layer_normalization(config: Config) -> Layer:
    config.require(rms_scaling=False)
    normalizer = _Normalizer(config)

    def compute(call: LayerCall) -> Tensor:
        if (axes := normalizer.axes(call)) == (call.input.ndim - 1,):
            scale, offset = normalizer.scale_and_offset(call)
            return ops.layer_norm(call.x, scale, offset, normalizer.epsilon)
        return normalizer.normalize(call, *ops.moments(call.x, axes, True))

    return keeping_mask(compute)


@layer("GroupNormalization")
def group_normalization(config: Config) -> Layer:
    normalizer, groups = _Normalizer(config), config.integer("groups", 32, minimum=-1)
    given_axis = config.integer("axis", -1, minimum=None)

    def compute(call: LayerCall) -> Tensor:
        if call.masks[0] is not None and config.keras < (3, 0):
            raise ArgumentError("its input has a mask, which is not supported")
        axis = as_axis(given_axis, call.input.ndim)
        x = to_channels_last(call.x, axis)
        scale, offset = normalizer.scale_and_offset(call)
        count = x.shape[-1] if groups == -1 else groups
        y = ops.group_norm(x, count, scale=scale, offset=offset, epsilon=normalizer.epsilon)
        return to_channels_first(y, axis)

    return keeping_mask(compute)


@layer("RMSNormalization")
def rms_normalization(config: Config) -> Compute:
    axis = config.integers("axis", default=-1, minimum=None)
    scale, epsilon = config.weight("scale", None), config.number("epsilon", 1e-6)

    def compute(call: LayerCall) -> Tensor:
        x = call.x
        axes = as_axes(axis, x.ndim)
        factor = ops.rsqrt(ops.mean(ops.square(x), axes, True) + epsilon)
        return x * factor * along(x, call[scale], axes, scale.name)

    return compute


@layer("UnitNormalization")
def unit_normalization(config: Config) -> Layer:
    axis = config.integers("axis", default=-1, minimum=None)
    # Keras 3 applies the same bound to the length itself.
    least = LEAST_SQUARE**2 if config.keras >= (3, 0) else LEAST_SQUARE
    return keeping_mask(lambda call: unit_length(call.x, axis, least))
