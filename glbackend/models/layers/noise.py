"""Dropout and noise, which act only in training."""

from __future__ import annotations

import math
from collections.abc import Callable

from ... import ops
from ...engine import Tensor
from .config import Config
from .layer import Layer, LayerCall, keeping_mask, layer

_SELU_FLOOR = -1.7580993408473766  # where selu levels off


def rate_of(config: Config, key: str = "rate") -> float:
    """A rate of 1 turns the layer off, as it does in TF.js."""
    if rate := config.fraction(key) % 1:
        config.inventory.drawing.append(config.name)
    return rate


def _in_training(amount: float, disturb: Callable[[LayerCall], Tensor]) -> Layer:
    return keeping_mask(lambda call: disturb(call) if call.training and amount else call.input)


def _dropper(config: Config, rate: float) -> Callable[[LayerCall, Tensor], Tensor]:
    shape: tuple[int | None, ...] | None = None  # along an axis of 1, elements drop together
    if config.kind.startswith("Spatial"):
        space = (1,) * config.rank
        shape = (None, None, *space) if config.channels_first else (None, *space, None)
    elif config.has("noise_shape"):
        shape = config.sizes("noise_shape")
    return lambda call, x: ops.dropout(x, rate, shape, call.run.next_seed())


@layer("Dropout", "SpatialDropout{}")
def dropout(config: Config) -> Layer:
    drop = _dropper(config, rate := rate_of(config))
    return _in_training(rate, lambda call: drop(call, call.x))


@layer("StochasticDepth")
def stochastic_depth(config: Config) -> Layer:
    """From ConvNeXt in keras.applications: it drops whole items of the batch."""
    rate = rate_of(config, "drop_path_rate")

    def drop(call: LayerCall) -> Tensor:
        shape = call.input.shape[:1] + (1,) * (call.input.ndim - 1)
        return ops.dropout(call.x, rate, shape, call.run.next_seed())

    return _in_training(rate, drop)


@layer("AlphaDropout")
def alpha_dropout(config: Config) -> Layer:
    drop = _dropper(config, rate := rate_of(config))
    scale = 1 / math.sqrt((1 - rate) * (1 + rate * _SELU_FLOOR**2))

    def disturb(call: LayerCall) -> Tensor:
        y = ops.where(drop(call, ops.ones(call.input.shape)) > 0, call.x, _SELU_FLOOR)
        return (y - rate * _SELU_FLOOR) * scale  # back to a mean of 0 and a variance of 1

    return _in_training(rate, disturb)


def _normal(call: LayerCall, mean: float, deviation: float) -> Tensor:
    return ops.random_normal(call.input.shape, mean, deviation, seed=call.run.next_seed())


@layer("GaussianNoise")
def gaussian_noise(config: Config) -> Layer:
    deviation = config.number("stddev")
    config.inventory.drawing.append(config.name)
    return _in_training(deviation, lambda call: call.x + _normal(call, 0, deviation))


@layer("GaussianDropout")
def gaussian_dropout(config: Config) -> Layer:
    rate = rate_of(config)
    return _in_training(rate, lambda call: call.x * _normal(call, 1, math.sqrt(rate / (1 - rate))))
