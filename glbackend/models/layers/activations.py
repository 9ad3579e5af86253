"""Activation functions, and the layers that are only an activation."""

from __future__ import annotations

import math
from collections.abc import Callable

from ... import ops
from ...engine import Tensor
from ...shapes import as_axes
from .config import Config
from .layer import Call, Compute, Layer, keeping_mask, layer

Activation = Callable[[Tensor], Tensor]


def _relu6_sigmoid(x: Tensor) -> Tensor:
    return ops.relu6(x + 3.0) / 6.0


def _gelu_by_tanh(x: Tensor) -> Tensor:
    return 0.5 * x * (1.0 + ops.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


ACTIVATIONS: dict[str, Activation] = {
    "linear": lambda x: x,
    "elu": ops.elu,
    "exponential": ops.exp,
    "gelu": lambda x: 0.5 * x * (1.0 + ops.erf(x * math.sqrt(0.5))),
    "gelu_new": _gelu_by_tanh,
    "hard_sigmoid": lambda x: ops.clip_by_value(0.2 * x + 0.5, 0, 1),
    "hard_swish": lambda x: x * _relu6_sigmoid(x),
    "leaky_relu": lambda x: ops.leaky_relu(x, 0.2),
    "log_softmax": ops.log_softmax,
    "mish": lambda x: x * ops.tanh(ops.softplus(x)),
    "relu": ops.relu,
    "relu6": ops.relu6,
    "relu6_sigmoid": _relu6_sigmoid,  # what Keras 3 means by hard_sigmoid
    "selu": ops.selu,
    "sigmoid": ops.sigmoid,
    "softmax": ops.softmax,
    "softplus": ops.softplus,
    "softsign": lambda x: x / (1.0 + ops.abs(x)),
    "swish": lambda x: x * ops.sigmoid(x),
    "tanh": ops.tanh,
}


def activation_of(config: Config, key: str = "activation", default: str = "linear") -> Activation:
    """An absent setting means `default`, and a null one means none."""
    return ACTIVATIONS[config.values.get(key, default) or "linear"]


@layer("Activation")
def activation(config: Config) -> Layer:
    function = activation_of(config)
    return keeping_mask(lambda call: function(call.x))


@layer("ReLU")
def relu(config: Config) -> Layer:
    top = config.number("max_value", math.inf)
    slope, threshold = config.number("negative_slope", 0), config.number("threshold", 0)

    def compute(call: Call) -> Tensor:
        x = call.x
        if slope or threshold:
            return ops.where(x > threshold, ops.minimum(x, top), slope * (x - threshold))
        if top == math.inf:
            return ops.relu(x)
        return ops.relu6(x) if top == 6 else ops.minimum(ops.relu(x), top)

    return keeping_mask(compute)


@layer("LeakyReLU")
def leaky_relu(config: Config) -> Layer:
    alpha = config.number("alpha", 0.3)
    return keeping_mask(lambda call: ops.leaky_relu(call.x, alpha))


@layer("PReLU")
def prelu(config: Config) -> Layer:
    alpha = config.weight("alpha", None)
    return keeping_mask(lambda call: ops.prelu(call.x, call[alpha]))


@layer("ELU")
def elu(config: Config) -> Layer:
    alpha = config.number("alpha", 1)

    def compute(call: Call) -> Tensor:
        y = ops.elu(call.x)
        return y if alpha == 1 else ops.where(y > 0, y, alpha * y)

    return keeping_mask(compute)


@layer("ThresholdedReLU")
def thresholded_relu(config: Config) -> Layer:
    theta = config.number("theta", 1)
    return keeping_mask(lambda call: ops.where(call.x <= theta, 0.0, call.x))


@layer("Softmax")
def softmax(config: Config) -> Compute:
    axis = config.integers("axis", default=-1, minimum=None)

    def compute(call: Call) -> Tensor:
        x = call.x
        if len(axes := as_axes(axis, x.ndim)) == 1:
            return ops.softmax(x, axes[0])
        return ops.exp(x - ops.logsumexp(x, axes, True))

    return compute
