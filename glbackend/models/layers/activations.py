"""Activation functions, and the layers that are only an activation."""

from __future__ import annotations

import math
from collections.abc import Callable

from ... import ops
from ...common.shapes import as_axes
from ...engine import Tensor
from .calls import taking
from .config import Config
from .layer import Layer, LayerCall, Mask, as_list, build_wrapped, keeping_mask, layer, same_mask

Activation = Callable[[LayerCall, Tensor], Tensor]

MASKED_LOGIT = -1e9  # what Keras puts in the place of a masked input to a softmax
# From this release on, a softmax over nothing but masked inputs gives zeros, not equal shares.
ALL_MASKED_GIVES_ZEROS = (3, 10)


def relu6_sigmoid(x: Tensor) -> Tensor:
    """What Keras 3 means by hard_sigmoid."""
    return ops.relu6(x + 3.0) / 6.0


def _gated(x: Tensor) -> Tensor:
    values, gates = ops.split(x, 2, -1)
    return values * ops.sigmoid(gates)


def _sparse_plus(x: Tensor) -> Tensor:
    return ops.where(x < 1, ops.square(ops.relu(x + 1)) / 4, x)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda x: x,
    "celu": ops.elu,
    "elu": ops.elu,
    "exponential": ops.exp,
    "gelu": ops.gelu,
    "gelu_new": lambda x: ops.gelu(x, approximate=True),
    "glu": _gated,
    "hard_shrink": lambda x: ops.where(ops.abs(x) > 0.5, x, 0.0),
    "hard_sigmoid": lambda x: ops.clip_by_value(0.2 * x + 0.5, 0, 1),
    "hard_swish": lambda x: x * relu6_sigmoid(x),
    "hard_tanh": lambda x: ops.clip_by_value(x, -1, 1),
    "leaky_relu": lambda x: ops.leaky_relu(x, 0.2),
    "log_sigmoid": ops.log_sigmoid,
    "log_softmax": ops.log_softmax,
    "mish": lambda x: x * ops.tanh(ops.softplus(x)),
    "relu": ops.relu,
    "relu6": ops.relu6,
    "selu": ops.selu,
    "sigmoid": ops.sigmoid,
    "soft_shrink": lambda x: x - ops.clip_by_value(x, -0.5, 0.5),
    "softmax": ops.softmax,
    "softplus": ops.softplus,
    "softsign": lambda x: x / (1.0 + ops.abs(x)),
    "sparse_plus": _sparse_plus,
    "sparse_sigmoid": lambda x: ops.clip_by_value(0.5 * x + 0.5, 0, 1),
    "squareplus": lambda x: (x + ops.sqrt(x * x + 4)) / 2,
    "swish": ops.silu,
    "tanh": ops.tanh,
    "tanh_shrink": lambda x: x - ops.tanh(x),
}


def activation_of(config: Config, key: str = "activation", default: str = "linear") -> Activation:
    """An absent setting means `default`, and a null one means none. It may also be a layer."""
    value = config.get(key, "linear" if key in config.values else default)
    if isinstance(value, dict):
        inner = build_wrapped(config.inner(value, key))

        def through_layer(call: LayerCall, x: Tensor) -> Tensor:
            own_call = LayerCall(call.run, inputs=[x], masks=[None], training=False, args=[x])
            return as_list(inner.compute(own_call))[0]

        return through_layer
    is_newer = value == "hard_sigmoid" and config.keras >= (3, 0)
    function = relu6_sigmoid if is_newer else ACTIVATIONS[value]
    return lambda _, x: function(x)


def masked_softmax(
    x: Tensor, allowed: Mask, *, zeros: bool, axis: tuple[int, ...] = (-1,)
) -> Tensor:
    """Where nothing is allowed, the shares are equal, or else `zeros`: Keras's releases differ."""
    if allowed is not None:
        x = ops.where(allowed, x, MASKED_LOGIT)
    if len(axes := as_axes(axis, x.ndim)) == 1:
        y = ops.softmax(x, axes[0])
    else:
        y = ops.exp(x - ops.logsumexp(x, axes, True))
    return ops.where(allowed, y, 0.0) if zeros and allowed is not None else y


@layer("Activation")
def activation(config: Config) -> Layer:
    function = activation_of(config)
    return keeping_mask(lambda call: function(call, call.x))


@layer("ReLU")
def relu(config: Config) -> Layer:
    top = config.number("max_value", math.inf)
    slope, threshold = config.number("negative_slope", 0), config.number("threshold", 0)

    def compute(call: LayerCall) -> Tensor:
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
    config.ignore("shared_axes")  # the shape of the weight says the same
    alpha = config.weight("alpha", None)
    return keeping_mask(lambda call: ops.prelu(call.x, call[alpha]))


@layer("ELU")
def elu(config: Config) -> Layer:
    alpha = config.number("alpha", 1)

    def compute(call: LayerCall) -> Tensor:
        y = ops.elu(call.x)
        return y if alpha == 1 else ops.where(y > 0, y, alpha * y)

    return keeping_mask(compute)


@layer("ThresholdedReLU")
def thresholded_relu(config: Config) -> Layer:
    theta = config.number("theta", 1)
    return keeping_mask(lambda call: ops.where(call.x <= theta, 0.0, call.x))


@layer("Softmax")
def softmax(config: Config) -> Layer:
    axis = config.integers("axis", default=-1, minimum=None)
    zeros = config.keras >= ALL_MASKED_GIVES_ZEROS

    def compute(call: LayerCall) -> Tensor:
        allowed = call.masks[0] if config.by_keras else None
        return masked_softmax(call.x, allowed, zeros=zeros, axis=axis)

    return Layer(compute, same_mask if config.by_keras else None, bind=taking("mask"))
