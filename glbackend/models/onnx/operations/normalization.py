"""Normalisation. Statistics are always taken in float32, whatever `stash_type` asks for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from .... import ops
from ....common.errors import ArgumentError, ModelError
from ....common.shapes import as_axes, as_axis, as_int, check_shape
from ....engine import Tensor
from ....engine.autodiff import stop_gradient
from ...runtime import WEIGHT, Environment, Value
from ..elements import FLOAT
from ..nodes import OnnxNode
from .reduction import root
from .registry import operation
from .windows import channels_first, channels_last


@operation("BatchNormalization", choices={"spatial": (0, 1)}, fixed=(3, 4))
def batch_norm(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
    node: OnnxNode,
    environment: Environment,
) -> list[Any]:
    """Before opset 14, a node is in training mode if it has more outputs than one."""
    data = x.reshape(x.size, 1) if x.ndim == 1 else x
    if not spatial:  # each position has statistics of its own
        data = x.reshape(x.shape[0], math.prod(x.shape[1:]))
    data = channels_last(data)
    scale, bias, mean, variance = (v.reshape(v.size) for v in (scale, bias, mean, variance))
    check_shape(scale.shape, "scale", data.shape[-1:])
    if environment.training or training_mode or (node.opset < 14 and any(node.outputs[1:])):
        y, *moments = ops.batch_norm_training(data, bias, scale, epsilon)
        pairs = zip((mean, variance), moments, strict=True)
        running = [ops.mul(old, momentum) + new * (1 - momentum) for old, new in pairs]
        if environment.training:
            _move_statistics(node, environment, moments, momentum)
        return [channels_first(y).reshape(x.shape), *running, *moments]
    # With constant statistics, jit folds all but the last product and sum.
    factor = ops.rsqrt(ops.add(variance, epsilon)) * scale
    return [channels_first(data * factor + ops.sub(bias, factor * mean)).reshape(x.shape)]


def _move_statistics(
    node: OnnxNode, environment: Environment, moments: Sequence[Tensor], momentum: float
) -> None:
    """Note the new running mean and variance, for `apply_training` to return."""
    weights, statistics = environment.weights, environment.statistics
    for edge, moment in zip(node.inputs[3:], moments, strict=True):
        if edge is None or edge.port != WEIGHT or edge.node not in weights:
            raise ModelError("it cannot be trained, since its running statistics are not weights")
        old = statistics.get(edge.node, weights[edge.node])  # a layer may be used twice
        new = old * momentum + moment.reshape(old.shape) * (1 - momentum)
        statistics[edge.node] = stop_gradient(new)


@operation("InstanceNormalization")
def instance_norm(x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Any:
    data = channels_last(x)
    return channels_first(ops.group_norm(data, data.shape[-1], scale, bias, epsilon))


@operation("GroupNormalization", ignores=("stash_type",))
def group_norm(
    x: Value, scale: Value, bias: Value, *, num_groups: int, epsilon: float = 1e-5
) -> Any:
    """Opset 18 has a scale and a bias for each group, and later ones for each channel."""
    data, groups = channels_last(x), as_int(num_groups, "num_groups", minimum=1)

    def per_channel(vector: Value) -> Any:
        if vector.size != groups:
            return vector
        return ops.tile(vector.reshape(groups, 1), [1, data.shape[-1] // groups]).reshape(-1)

    y = ops.group_norm(data, groups, per_channel(scale), per_channel(bias), epsilon)
    return channels_first(y)


def _over_trailing_axes(function: Any, x: Value, parameters: Sequence[Any], axis: int) -> Any:
    """Normalise over all the axes from `axis` on, with a function that takes only the last."""
    place = as_axis(axis, x.ndim)
    if place == x.ndim - 1:
        return function(x, *parameters)
    y = function(x.reshape(*x.shape[:place], math.prod(x.shape[place:]))).reshape(x.shape)
    for value, combine in zip(parameters, (ops.mul, ops.add), strict=False):
        y = y if value is None else combine(y, value)
    return y


def _with_statistics(node: OnnxNode) -> list[Any]:
    return [node.input_types[0], FLOAT, FLOAT]


@operation("LayerNormalization", types=_with_statistics, ignores=("stash_type",))
def layer_norm(
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    node: OnnxNode,
) -> list[Any]:
    y = _over_trailing_axes(partial(ops.layer_norm, epsilon=epsilon), x, (scale, bias), axis)
    if len(node.outputs) == 1:
        return [y]
    mean, variance = ops.moments(x, range(as_axis(axis, x.ndim), x.ndim), keep_dims=True)
    return [y, mean, ops.rsqrt(variance + epsilon)]


@operation(
    "RMSNormalization SimplifiedLayerNormalization",
    types=lambda node: [node.input_types[0], FLOAT],
    ignores=("stash_type",),
)
def rms_norm(
    x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5, node: OnnxNode
) -> list[Any]:
    """ONNX Runtime's optimiser writes the second name, and in ONNX's own domain."""
    y = _over_trailing_axes(partial(ops.rms_norm, epsilon=epsilon), x, (scale,), axis)
    if not node.wants(1):
        return [y]
    mean_square = ops.mean(ops.square(x), range(as_axis(axis, x.ndim), x.ndim), keep_dims=True)
    return [y, ops.rsqrt(mean_square + epsilon)]


@operation("MeanVarianceNormalization")
def standardize(x: Value, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9) -> Any:
    """The standard's body takes the variance as E[x^2] - E[x]^2, which cancels in float32."""
    mean, variance = ops.moments(x, axes or None, keep_dims=True)
    return ops.sub(x, mean) / (root(variance, 2) + epsilon)


@operation("LpNormalization", choices={"p": (1, 2)})
def unit_norm(x: Value, *, axis: int = -1, p: int = 2) -> Any:
    axes = as_axes(axis, x.ndim)
    norm = ops.sum(ops.abs(x) if p == 1 else ops.square(x), axes, keep_dims=True)
    safe = ops.where(norm == 0, 1.0, norm)
    return ops.div(x, safe if p == 1 else ops.sqrt(safe))


@operation("LRN")
def local_response(
    x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Any:
    data = channels_last(x)
    if size < 1:
        raise ArgumentError(f"size must be at least 1, got {size}")
    if size % 2:
        y = ops.local_response_normalization(data, size // 2, bias, alpha / size, beta)
        return channels_first(y)
    # An even window is lopsided, which the kernel's is not: pool along the channels instead.
    squares = ops.square(data).reshape(math.prod(data.shape[:-1]), 1, data.shape[-1], 1)
    padded = ops.pad(squares, [(0, 0), (0, 0), (size // 2 - 1, size // 2), (0, 0)])
    means = ops.avg_pool(padded, (1, size)).reshape(data.shape)
    return channels_first(data * (means * alpha + bias) ** -beta)
