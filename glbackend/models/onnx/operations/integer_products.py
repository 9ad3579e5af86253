"""Products and convolutions of quantised values.

Sums of products are whole numbers, which float32 holds exactly up to 2^24. Past that, an op whose
result is scaled loses only a rounding error. The two ops with int32 results are always exact.
"""

from __future__ import annotations

import math
from typing import Any

from .... import ops
from ....common.dtypes import FLOAT32, INT32
from ....common.errors import LimitError
from ....engine import Tensor, tensor
from ...runtime import Value
from ..elements import FLOAT
from ..nodes import OnnxNode
from .convolution import convolve
from .matrices import gemm, matmul
from .quantization import centered, quantize_dynamically, quantized, spread
from .registry import EVERY, operation
from .windows import AUTO_PAD

_CONVOLUTION: dict[str, Any] = {
    "ignores": ("strides", "dilations", "pads", "group", "kernel_shape", "auto_pad"),
    "choices": AUTO_PAD,
    "fixed": EVERY,
}


def _per_row(parameter: Any) -> Any:
    """For the left side of a product, a vector of scales or zero points has one for each row."""
    if parameter is None or parameter.ndim != 1:
        return parameter
    return parameter.reshape(() if parameter.size == 1 else (parameter.size, 1))


def _per_column(parameter: Any) -> Any:
    return parameter.reshape(()) if parameter is not None and parameter.size == 1 else parameter


def _floats(x: Value, zero: Any) -> Tensor:
    return tensor(centered(x, zero), FLOAT32)


def float_product(a: Any, b: Any, a_zero: Any = None, b_zero: Any = None) -> Any:
    return matmul(_floats(a, _per_row(a_zero)), _floats(b, _per_column(b_zero)))


@operation("MatMulInteger")
def integer_product(
    a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Any:
    return matmul(centered(a, _per_row(a_zero)), centered(b, _per_column(b_zero)))


@operation("com.microsoft.MatMulIntegerToFloat", types=lambda node: [FLOAT], fixed=range(6))
def scaled_product(
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Any:
    y = float_product(a, b, a_zero, b_zero) * ops.mul(_per_row(a_scale), _per_column(b_scale))
    return y if bias is None else y + bias


@operation("com.microsoft.DynamicQuantizeMatMul", fixed=range(4))
def dynamic_product(
    a: Value, b: Value, b_scale: Value, b_zero: Value | None = None, bias: Value | None = None
) -> Any:
    steps, scale, zero = quantize_dynamically(a)
    return scaled_product(steps, b, scale, b_scale, zero, b_zero, bias)


@operation("QLinearMatMul", fixed=EVERY)
def quantized_product(
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    scale: Value,
    zero: Value,
    *,
    node: OnnxNode,
) -> Any:
    factor = ops.mul(_per_row(a_scale), _per_column(b_scale)) / _per_row(scale)
    steps = float_product(a, b, a_zero, b_zero) * factor
    return quantized(steps, None, _per_row(zero), node.output_type)


def _gemm_type(node: OnnxNode) -> list[Any]:
    return [node.input_types[8] if len(node.inputs) > 8 else FLOAT]


@operation("com.microsoft.QGemm", types=_gemm_type, fixed=EVERY)
def quantized_gemm(
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    bias: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    node: OnnxNode,
) -> Any:
    weights = _floats(b, spread(b_zero, b.shape, 0 if transB else 1))
    sums = gemm(_floats(a, a_zero), weights, bias, transA=transA, transB=transB)
    factor = ops.mul(a_scale, b_scale) * alpha
    if scale is None or zero is None:
        return sums * factor
    return quantized(sums * (factor / scale), None, zero, node.output_type)


def float_convolution(
    x: Any, w: Any, x_zero: Any = None, w_zero: Any = None, bias: Any = None, *, node: OnnxNode
) -> Any:
    filters = _floats(w, None if w_zero is None else spread(w_zero, w.shape, 0))
    attrs = {key: node.attrs[key] for key in ("group", "kernel_shape") if key in node.attrs}
    return convolve(_floats(x, _per_column(x_zero)), filters, bias, node=node, **attrs)


@operation("ConvInteger", **_CONVOLUTION)
def integer_convolution(
    x: Value, w: Value, x_zero: Value | None = None, w_zero: Value | None = None, *, node: OnnxNode
) -> Any:
    """Convolves `x` a few bits at a time: few enough that each float sum stays exact."""
    # Of float32's 24 exact bits, a weight takes 8, and the sum one for each doubling of its terms.
    bits = 24 - 8 - max(math.prod(w.shape[1:]) - 1, 0).bit_length()
    if bits < 1:
        raise LimitError(f"filters of shape {w.shape} are too large for exact integer sums")
    rest = centered(x, _per_column(x_zero))
    total = tensor(0)
    for shift in range(0, 8, bits):
        digits = rest if shift + bits >= 8 else rest % 2**bits
        sums = ops.round(float_convolution(digits, w, None, w_zero, node=node))
        total, rest = total + tensor(sums, INT32) * 2**shift, rest // 2**bits
    return total


@operation("QLinearConv", **_CONVOLUTION)
def quantized_convolution(
    x: Value,
    x_scale: Value,
    x_zero: Value,
    w: Value,
    w_scale: Value,
    w_zero: Value,
    scale: Value,
    zero: Value,
    bias: Value | None = None,
    *,
    node: OnnxNode,
) -> Any:
    sums = float_convolution(x, w, x_zero, w_zero, bias, node=node)
    factor = ops.mul(x_scale, spread(w_scale, sums.shape, 1)) / scale
    return quantized(sums * factor, None, zero, node.output_type)
