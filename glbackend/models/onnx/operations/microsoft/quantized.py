"""Quantised forms of plain ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..... import ops
from .....common.errors import ArgumentError
from .....common.shapes import as_axis
from .....engine import Tensor
from ....runtime import Value
from ...nodes import OnnxNode
from .. import windows
from ..activations import over_trailing_classes
from ..pooling import average_pool
from ..quantization import dequantize, quantized
from ..registry import EVERY, Operation, define, operation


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
