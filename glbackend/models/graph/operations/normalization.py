"""Normalisation."""

from __future__ import annotations

from typing import Any

from .... import ops
from ...runtime import Value, kernel
from .arithmetic import per_channel
from .registry import define, operation

define(
    {
        "Softmax": lambda x: kernel("Softmax", x, dim=-1),
        "LogSoftmax": lambda x: ops.log_softmax(x),
    }
)


@operation("LRN")
def lrn(
    x: Value, *, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Any:
    return kernel("LRN", x, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta)


@operation("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def batch_norm(
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = False,
) -> list[Any]:
    if is_training or not mean.size:  # instance normalisation is exported like this
        channels = 1 if data_format.upper().startswith("NC") else x.ndim - 1
        mean, variance = ops.moments(x, [axis for axis in range(x.ndim) if axis != channels])
    # With constant statistics, jit folds all but the last product and sum.
    factor = ops.mul(scale, ops.rsqrt(ops.add(variance, epsilon)))
    shift = ops.sub(offset, ops.mul(mean, factor))
    scaled = ops.mul(x, per_channel(factor, x.ndim, data_format))
    return [scaled + per_channel(shift, x.ndim, data_format), mean, variance]
