"""Quantised forms of plain ops, and weights that are packed several to a byte."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..... import ops
from .....common.dtypes import FLOAT32, INT32
from .....common.errors import ArgumentError
from .....common.shapes import as_axis, as_int, ceil_div
from .....engine import Tensor, tensor
from ....runtime import Value, dtype_of, kernel
from ...elements import UINT8
from ...nodes import OnnxNode
from .. import windows
from ..activations import over_trailing_classes
from ..indexing import from_front
from ..matrices import matmul
from ..pooling import average_pool
from ..quantization import dequantize, quantized
from ..registry import EVERY, Operation, define, operation
from .fused import plus

_BITS = {"bits": (2, 4, 8)}


def _unary(function: Callable[..., Any]) -> Operation:
    """`function` takes the real values and the node."""

    def apply(
        x: Value,
        x_scale: Value,
        x_zero: Value | None = None,
        scale: Value | None = None,
        zero: Value | None = None,
        *,
        node: OnnxNode,
    ) -> Any:
        y = function(dequantize(x, x_scale, x_zero), node)
        return quantized(y, scale, zero, node.output_type)

    return apply


def _binary(function: Callable[..., Any]) -> Operation:
    def apply(
        a: Value,
        a_scale: Value,
        a_zero: Value | None = None,
        b: Value | None = None,
        b_scale: Value | None = None,
        b_zero: Value | None = None,
        scale: Value | None = None,
        zero: Value | None = None,
        *,
        node: OnnxNode,
    ) -> Any:
        if b is None or b_scale is None:
            raise ArgumentError("its second operand is missing")
        y = function(dequantize(a, a_scale, a_zero), dequantize(b, b_scale, b_zero))
        return quantized(y, scale, zero, node.output_type)

    return apply


def _softmax(x: Tensor, node: OnnxNode) -> Any:
    place = as_axis(node.attrs.get("axis", -1), x.ndim)
    if node.attrs.get("opset", 13) >= 13:
        return ops.softmax(x, place)
    return over_trailing_classes(ops.softmax, x, place)


def _pool(x: Tensor, node: OnnxNode) -> Any:
    is_last = node.attrs.get("channels_last")
    images = windows.channels_first(x) if is_last else x
    options = {key: node.attrs.get(key, 0) for key in ("ceil_mode", "count_include_pad")}
    taps = node.attrs.get("kernel_shape", images.shape[2:])
    y = average_pool(images, kernel_shape=taps, node=node, **options)
    return windows.channels_last(y) if is_last else y


def _define(name: str, function: Operation, *attrs: str, **options: Any) -> None:
    define({f"com.microsoft.QLinear{name}": function}, ignores=attrs, fixed=EVERY, **options)


_define("Add", _binary(ops.add))
_define("Mul", _binary(ops.mul))
_define("Sigmoid", _unary(lambda x, node: ops.sigmoid(x)))
_define(
    "LeakyRelu", _unary(lambda x, node: ops.leaky_relu(x, node.attrs.get("alpha", 0.01))), "alpha"
)
_define("Softmax", _unary(_softmax), "axis", "opset")
_define("GlobalAveragePool", _unary(_pool), "channels_last")
_POOL_ATTRS = "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"
_define("AveragePool", _unary(_pool), *_POOL_ATTRS.split(), choices=windows.AUTO_PAD)


@operation("com.microsoft.QLinearConcat", types=lambda node: node.input_types[1:2], fixed=EVERY)
def concat(scale: Value, zero: Value, *inputs: Value, axis: int = 0, node: OnnxNode) -> Any:
    if len(inputs) % 3:
        raise ArgumentError("each input needs a scale and a zero point")
    parts = [dequantize(*inputs[start : start + 3]) for start in range(0, len(inputs), 3)]
    return quantized(ops.concat(parts, axis), scale, zero, node.output_type)


@operation("com.microsoft.QLinearWhere", types=lambda node: node.input_types[1:2], fixed=EVERY)
def select(condition: Value, *inputs: Value, node: OnnxNode) -> Any:
    if len(inputs) != 8:
        raise ArgumentError("both choices and the result need a scale and a zero point")
    chosen = ops.where(condition, dequantize(*inputs[:3]), dequantize(*inputs[3:6]))
    return quantized(chosen, inputs[6], inputs[7], node.output_type)


def _unpacked(packed: Value, bits: int) -> Tensor:
    """Spread each byte along the last axis, its lowest bits first."""
    shifts = np.arange(0, 8, bits, dtype=np.int32)
    fields: Tensor = kernel("RightShift", ops.expand_dims(packed, -1), shifts) & (2**bits - 1)
    return fields.reshape(*packed.shape[:-1], packed.shape[-1] * len(shifts))


@operation(
    "com.microsoft.MatMulNBits",
    choices={**_BITS, "weight_prepacked": (0,)},
    ignores=("accuracy_level", "weight_prepacked"),
    fixed=(2, 3),
)
def packed_matmul(
    a: Value,
    packed: Value,
    scales: Value,
    zeros: Value | None = None,
    groups: Value | None = None,
    bias: Value | None = None,
    *,
    K: int = 0,
    N: int = 0,
    bits: int = 4,
    block_size: int = 0,
) -> Any:
    """The weights are [N, K], in blocks along K. A capture expands them to floats once."""
    blocks = ceil_div(K, as_int(block_size, "block_size", minimum=1))
    steps = _unpacked(tensor(packed).reshape(packed.size), bits).reshape(N, blocks, block_size)
    offsets = tensor(2 ** (bits - 1)) if zeros is None else tensor(zeros).reshape(N, -1)
    if zeros is not None and dtype_of(zeros) is INT32:
        offsets = _unpacked(offsets, bits)[:, :blocks]
    factors, offsets = tensor(scales).reshape(N, blocks), ops.broadcast_to(offsets, (N, blocks))
    if groups is not None:  # each column names its own block
        steps = steps.reshape(N, -1, 1)[:, : groups.size]
        factors, offsets = ops.gather(factors, groups, 1), ops.gather(offsets, groups, 1)
    weights = tensor(steps - offsets[..., None], FLOAT32) * factors[..., None]
    return plus(matmul(a, weights.reshape(N, -1)[:, :K].T), bias)


@operation(
    "com.microsoft.GatherBlockQuantized",
    types=lambda node: node.input_types[2:3],
    choices={**_BITS, "gather_axis": (0,)},
    ignores=("gather_axis",),
    fixed=EVERY,
)
def gather_packed(
    table: Value,
    indices: Value,
    scales: Value,
    zeros: Value | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    quantize_axis: int = 1,
    node: OnnxNode,
) -> Any:
    """Looks rows up first, so that only those are expanded."""
    if not as_axis(quantize_axis, table.ndim) or scales.ndim != table.ndim:
        raise ArgumentError("the scales must be in blocks along another axis than the first")
    rows = from_front(indices.reshape(indices.size), len(table), node)
    steps, factors = ops.gather(table, rows), ops.gather(scales, rows)
    offsets = None if zeros is None else ops.gather(zeros, rows)
    if node.input_types[0] == UINT8:  # other types are not packed
        steps, middle = _unpacked(steps, bits), tensor(2 ** (bits - 1))
        offsets = middle if offsets is None else _unpacked(offsets, bits)[..., : factors.shape[-1]]
    y = dequantize(steps, factors, offsets, axis=quantize_axis, block_size=block_size)
    return y.reshape(*indices.shape, *y.shape[1:])
