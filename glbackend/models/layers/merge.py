"""Layers that combine several inputs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from ... import ops
from ...dtypes import BOOL
from ...engine import Tensor
from ...errors import ArgumentError
from ...shapes import as_axis
from .config import Config
from .layer import Call, Compute, Layer, Mask, layer, to_channels_last

_COMBINE: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add": ops.add,
    "Average": ops.add,
    "Maximum": ops.maximum,
    "Minimum": ops.minimum,
    "Multiply": ops.mul,
    "Subtract": ops.sub,
}
_LEAST_SQUARED_NORM = 1e-7


def _common_mask(call: Call) -> Mask:
    masks = [mask for mask in call.masks if mask is not None]
    return functools.reduce(ops.logical_and, masks) if masks else None


@layer(*_COMBINE)
def elementwise(config: Config) -> Layer:
    def compute(call: Call) -> Tensor:
        # An input of lower rank gains axes after the batch's, not before it.
        rank = max(x.ndim for x in call.inputs)
        aligned = [x.reshape((len(x), *[1] * (rank - x.ndim), *x.shape[1:])) for x in call.inputs]
        result = functools.reduce(_COMBINE[config.kind], aligned)
        return result * (1 / len(aligned)) if config.kind == "Average" else result

    return Layer(compute, _common_mask)


@layer("Concatenate")
def concatenate(config: Config) -> Layer:
    axis = config.integer("axis", -1, minimum=None)

    def mask(call: Call) -> Mask:
        ranks = [mask.ndim for mask in call.masks if mask is not None]
        if not ranks or (along := as_axis(axis, call.inputs[0].ndim)) >= ranks[0]:
            return _common_mask(call)
        parts = [
            ops.ones(x.shape[: ranks[0]], BOOL) if mask is None else mask
            for x, mask in zip(call.inputs, call.masks, strict=True)
        ]
        return ops.concat(parts, along)

    return Layer(lambda call: ops.concat(call.inputs, axis), mask)


@layer("Dot")
def dot(config: Config) -> Compute:
    axes, normalize = config.integers("axes", 2, minimum=None), config.flag("normalize")

    def rows(x: Tensor, axis: int) -> tuple[Tensor, tuple[int, ...]]:
        """`x` as [batch, its other axes together, `axis`], and those other axes' sizes."""
        if as_axis(axis, x.ndim) == 0:
            raise ArgumentError("it cannot sum over the batch axis")
        x = to_channels_last(x, axis % x.ndim)
        if normalize:
            x = x * ops.rsqrt(ops.maximum(ops.sum(x * x, -1, True), _LEAST_SQUARED_NORM))
        return x.reshape(len(x), math.prod(x.shape[1:-1]), x.shape[-1]), x.shape[1:-1]

    def compute(call: Call) -> Tensor:
        if len(call.inputs) != 2:
            raise ArgumentError(f"it takes two inputs, got {len(call.inputs)}")
        (a, a_sizes), (b, b_sizes) = map(rows, call.inputs, axes)
        product = ops.matmul(a, b, transpose_b=True)
        return product.reshape((len(product), *(a_sizes + b_sizes or (1,))))

    return compute
