"""Layers that combine several inputs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from ... import ops
from ...common.dtypes import BOOL
from ...common.errors import ArgumentError
from ...common.shapes import as_axis
from ...engine import Tensor
from .config import KERAS_EPSILON, Config
from .layer import Compute, Layer, LayerCall, Mask, batch_size, layer, spread_mask, to_channels_last
from .normalization import LEAST_SQUARE, unit_length

_COMBINE: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add": ops.add,
    "Average": ops.add,
    "Maximum": ops.maximum,
    "Minimum": ops.minimum,
    "Multiply": ops.mul,
    "Subtract": ops.sub,
}
# From this release on, a step of a merge is live if it is in any input, and not only if in all.
_ANY_INPUT_COUNTS = (3, 4)


def _live_in_all(call: LayerCall) -> Mask:
    masks = [mask for mask in call.masks if mask is not None]
    return functools.reduce(ops.logical_and, masks) if masks else None


def _live_in_any(call: LayerCall) -> Mask:
    masks = [mask for mask in call.masks if mask is not None]
    return functools.reduce(ops.logical_or, masks) if len(masks) == len(call.masks) else None


def _mask_rule(config: Config) -> Callable[[LayerCall], Mask] | None:
    if config.flag("ends_mask"):  # it stands for an op, such as `a + b`
        return None
    return _live_in_any if config.keras >= _ANY_INPUT_COUNTS else _live_in_all


def _skipping_masked(kind: str, inputs: list[Tensor], masks: list[Mask]) -> Tensor:
    """A product, maximum or minimum of only those inputs that are live at each step."""
    neutral = {"Multiply": 1.0, "Maximum": -math.inf, "Minimum": math.inf}[kind]
    live = [
        None if mask is None else spread_mask(mask, x)
        for x, mask in zip(inputs, masks, strict=True)
    ]
    parts = [
        x if on is None else ops.where(on, x, neutral) for x, on in zip(inputs, live, strict=True)
    ]
    result = functools.reduce(_COMBINE[kind], parts)
    known = [on for on in live if on is not None]
    if len(known) < len(live):
        return result
    # Where no input is live, Keras gives a product of zero, and otherwise the first input.
    otherwise = 0.0 if kind == "Multiply" else inputs[0]
    return ops.where(functools.reduce(ops.logical_or, known), result, otherwise)


@layer(*_COMBINE)
def elementwise(config: Config) -> Layer:
    rule = _mask_rule(config)
    skips = rule is _live_in_any and config.kind in ("Multiply", "Maximum", "Minimum")

    def compute(call: LayerCall) -> Tensor:
        # An input of lower rank gains axes after the batch's, not before it.
        rank = max(x.ndim for x in call.inputs)
        aligned = [
            x.reshape((batch_size(x), *[1] * (rank - x.ndim), *x.shape[1:])) for x in call.inputs
        ]
        if skips and any(mask is not None for mask in call.masks):
            return _skipping_masked(config.kind, aligned, call.masks)
        result = functools.reduce(_COMBINE[config.kind], aligned)
        return result * (1 / len(aligned)) if config.kind == "Average" else result

    return Layer(compute, rule)


@layer("CustomScaleLayer")
def scaled_sum(config: Config) -> Compute:
    """From InceptionResNetV2 in keras.applications."""
    scale = config.number("scale")

    def compute(call: LayerCall) -> Tensor:
        x, residual = _pair(call)
        return x + residual * scale

    return compute


@layer("Concatenate")
def concatenate(config: Config) -> Layer:
    axis, rule = config.integer("axis", -1, minimum=None), _mask_rule(config)

    def mask(call: LayerCall) -> Mask:
        ranks = [mask.ndim for mask in call.masks if mask is not None]
        if not ranks or rule is None:
            return None
        if (along := as_axis(axis, call.inputs[0].ndim)) >= ranks[0]:
            return rule(call)
        parts = [
            ops.ones(x.shape[: ranks[0]], BOOL) if mask is None else mask
            for x, mask in zip(call.inputs, call.masks, strict=True)
        ]
        return ops.concat(parts, along)

    return Layer(lambda call: ops.concat(call.inputs, axis), mask)


def _pair(call: LayerCall) -> list[Tensor]:
    if len(call.inputs) != 2:
        raise ArgumentError(f"it takes two inputs, got {len(call.inputs)}")
    return call.inputs


@layer("Dot")
def dot(config: Config) -> Compute:
    axes, normalize = config.integers("axes", 2, minimum=None), config.flag("normalize")

    def rows(x: Tensor, axis: int) -> tuple[Tensor, tuple[int, ...]]:
        """`x` as [batch, its other axes together, `axis`], and those other axes' sizes."""
        if as_axis(axis, x.ndim) == 0:
            raise ArgumentError("it cannot sum over the batch axis")
        x = to_channels_last(x, axis % x.ndim)
        if normalize:
            x = unit_length(x, -1, LEAST_SQUARE if config.by_keras else KERAS_EPSILON)
        return x.reshape(x.shape[0], math.prod(x.shape[1:-1]), x.shape[-1]), x.shape[1:-1]

    def compute(call: LayerCall) -> Tensor:
        (a, a_sizes), (b, b_sizes) = map(rows, _pair(call), axes)
        product = ops.matmul(a, b, transpose_b=True)
        return product.reshape((len(product), *(a_sizes + b_sizes or (1,))))

    return compute
