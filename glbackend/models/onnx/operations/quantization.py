"""Linear quantisation. Quantised values are int32 tensors within their own type's range."""

from __future__ import annotations

from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import FLOAT32, INT32
from ....common.errors import ArgumentError
from ....common.shapes import Shape, as_axis, broadcasts_to, ceil_div
from ....engine import Tensor, tensor
from ...runtime import Value
from ..elements import FLOAT, UINT8, Element, bounds_of, element_of, is_integer
from ..nodes import OnnxNode
from .casts import is_castable, rounded
from .registry import EVERY, named_type, operation


def spread(parameter: Value, shape: Shape, axis: int, block_size: int = 0) -> Any:
    """Shape a scale or a zero point, which is per tensor, per axis or per block, to broadcast."""
    if parameter.size == 1:
        return parameter.reshape(())
    place = as_axis(axis, len(shape))
    if not block_size and parameter.shape == (shape[place],):
        return parameter.reshape(parameter.size, *[1] * (len(shape) - place - 1))
    blocks = (*shape[:place], ceil_div(shape[place], max(block_size, 1)), *shape[place + 1 :])
    if block_size < 1 or parameter.shape != blocks:
        raise ArgumentError(
            f"a scale or zero point of shape {parameter.shape} does not fit {shape}"
        )
    # Moves, which a capture reads through, so that no scale is stored for each weight.
    before, after, length = shape[:place], shape[place + 1 :], min(block_size, shape[place])
    repeated = ops.broadcast_to(
        ops.expand_dims(parameter, place + 1), (*before, blocks[place], length, *after)
    )
    return ops.slice(
        repeated.reshape(*before, blocks[place] * length, *after), [0] * len(shape), shape
    )


def quantized(x: Any, scale: Any, zero: Any, element: Element) -> Tensor:
    """Round half to even, and saturate."""
    steps = ops.round(x if scale is None else ops.div(x, scale))
    return tensor(
        ops.clip_by_value(steps if zero is None else steps + zero, *bounds_of(element)), INT32
    )


def centered(x: Value, zero: Any) -> Tensor:
    return tensor(x) if zero is None or _is_symmetric(x, zero) else ops.sub(x, zero)


def _is_symmetric(x: Value, zero: Value) -> bool:
    """Whether the file's zero points are all 0, as is usual for weights. That saves a fetch."""
    known = getattr(zero.storage.content, "on_host", None) if isinstance(zero, Tensor) else zero
    return known is not None and broadcasts_to(zero.shape, x.shape) and not np.any(known)


def _quantized_type(node: OnnxNode) -> list[Element]:
    if len(node.inputs) > 2 and node.input_types[2] is not None:
        return [node.input_types[2]]
    return named_type("output_dtype", UINT8)(node)


@operation(
    "QuantizeLinear com.microsoft.QuantizeLinear",
    types=_quantized_type,
    accepts=lambda node: is_castable(_quantized_type(node)[0]),
    ignores=("output_dtype", "precision"),
)
def quantize(
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    saturate: int = 1,
    node: OnnxNode,
) -> Any:
    offset = None if zero is None else spread(zero, x.shape, axis, block_size)
    step = spread(scale, x.shape, axis, block_size)
    if is_integer(node.output_type):
        return quantized(x, step, offset, node.output_type)
    exact = ops.div(x, step) + (0.0 if offset is None else offset)
    return rounded(exact, node.output_type, saturate=bool(saturate))


def _dequantized_type(node: OnnxNode) -> list[Any]:
    return [element_of(code) if (code := node.attrs.get("output_dtype")) else node.input_types[1]]


@operation(
    "DequantizeLinear com.microsoft.DequantizeLinear",
    types=_dequantized_type,
    ignores=("output_dtype",),
    fixed=EVERY,
)
def dequantize(
    x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1, block_size: int = 0
) -> Any:
    offset = None if zero is None else spread(zero, x.shape, axis, block_size)
    return tensor(centered(x, offset), FLOAT32) * spread(scale, x.shape, axis, block_size)


@operation("DynamicQuantizeLinear", types=lambda node: [UINT8, FLOAT, UINT8], fixed=EVERY)
def quantize_dynamically(x: Value) -> list[Any]:
    """The range is the data's own, stretched to take in zero."""
    if not x.size:
        return [ops.zeros(x.shape, INT32), tensor(1.0), tensor(0)]
    low, high = ops.minimum(ops.min(x), 0.0), ops.maximum(ops.max(x), 0.0)
    scale = ops.where(high == low, 1.0, (high - low) / 255.0)
    zero = quantized(-low, scale, None, UINT8)
    return [quantized(x, scale, zero, UINT8), scale, zero]
