"""Activations. The rarer ones come from their function bodies in the standard."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .... import ops
from ....common.shapes import as_axis
from ...runtime import Value
from ..nodes import OnnxNode
from .registry import Operation, define, operation


def hard_sigmoid(x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Any:
    return ops.clip_by_value(ops.mul(x, alpha) + beta, 0, 1)


def elu(x: Value, *, alpha: float = 1.0) -> Any:
    return ops.elu(x) if alpha == 1 else ops.relu(x) + ops.expm1(ops.minimum(x, 0.0)) * alpha


def prelu(x: Value, slope: Value, *, node: OnnxNode) -> Any:
    if node.opset < 7 and slope.ndim == 1:  # it was not broadcast yet, but taken for each channel
        slope = slope.reshape(-1, *[1] * (x.ndim - 2))
    return ops.where(ops.less(x, 0), ops.mul(x, slope), x)


define(
    {
        "Relu": lambda x: ops.relu(x),
        "LeakyRelu": lambda x, *, alpha=0.01: ops.leaky_relu(x, alpha),
        "PRelu": prelu,
        "Elu": elu,
        "Selu": lambda x, *, alpha=1.6732632, gamma=1.050701: elu(x, alpha=alpha) * gamma,
        "HardSigmoid": hard_sigmoid,
        "HardSwish": lambda x: hard_sigmoid(x, alpha=1 / 6) * x,
        "Softsign": lambda x: ops.div(x, ops.abs(x) + 1.0),
        "ThresholdedRelu": lambda x, *, alpha=1.0: ops.where(ops.greater(x, alpha), x, 0.0),
    }
)


@operation("Gelu", choices={"approximate": ("none", "tanh")})
def gelu(x: Value, *, approximate: str = "none") -> Any:
    return ops.gelu(x, approximate == "tanh")


def over_trailing_classes(function: Callable[[Any, int], Any], x: Value, axis: int) -> Any:
    """Softmax's rule before opset 13: all the axes from `axis` on count as one."""
    place = as_axis(axis, x.ndim)
    if place == x.ndim - 1:
        return function(x, place)
    rows = x.reshape(math.prod(x.shape[:place]), math.prod(x.shape[place:]))
    return function(rows, 1).reshape(x.shape)


def _over_classes(function: Callable[[Any, int], Any]) -> Operation:
    def apply(x: Value, *, axis: int | None = None, node: OnnxNode) -> Any:
        if node.opset >= 13:
            return function(x, as_axis(-1 if axis is None else axis, x.ndim))
        return over_trailing_classes(function, x, 1 if axis is None else axis)

    return apply


def _hardmax(x: Value, axis: int) -> Any:
    places = ops.range(x.shape[axis], dtype="int32").reshape(-1, *[1] * (x.ndim - axis - 1))
    return ops.cast(places == ops.expand_dims(ops.argmax(x, axis), axis), "float32")


define(
    {
        "Softmax": _over_classes(ops.softmax),
        "LogSoftmax": _over_classes(ops.log_softmax),
        "Hardmax": _over_classes(_hardmax),
    }
)
