"""Whole layers with quantised weights."""

from __future__ import annotations

from typing import Any

from ..... import ops
from .....common.errors import ArgumentError
from .....common.shapes import check_rank
from .....engine import Tensor
from ....runtime import Value
from ...elements import FLOAT, INT32
from ...nodes import OnnxNode
from ..control import as_value
from ..quantization import dequantize, quantize_dynamically
from ..recurrent import SHARED, run_lstm
from ..registry import EVERY, operation
from .fused import embed_layer_norm


@operation(
    "com.microsoft.QEmbedLayerNormalization",
    types=lambda node: [FLOAT, INT32],
    fixed=EVERY,
    containers=True,
)
def quantized_embedding(*inputs: Any, epsilon: float = 1e-12, node: OnnxNode) -> list[Any]:
    """The inputs are two kinds of ids, five tables, a mask, and the tables' scales and zeros."""
    if len(inputs) != 18 or inputs[0] is None:
        raise ArgumentError(f"expected 18 inputs, got {len(inputs)}")
    ids, segments, *tables, mask = (x if x is None else as_value(x) for x in inputs[:8])
    real = [
        None if table is None else dequantize(table, as_value(scale), as_value(zero))
        for table, scale, zero in zip(tables, inputs[8:13], inputs[13:], strict=True)
    ]
    arguments: list[Any] = [ids, segments, *real, mask]
    return embed_layer_norm(*arguments, epsilon=epsilon, node=node)


def _coarsened(x: Value) -> Tensor:
    rounded: Tensor = dequantize(*quantize_dynamically(x))
    return rounded


def _real_weights(steps: Value, scale: Value | None, zero: Value | None) -> Any:
    """From [directions, inputs, outputs], with scales for each direction or each output."""
    check_rank(steps.shape, "the weights", 3)
    if scale is None or zero is None:
        raise ArgumentError("the weights need a scale and a zero point")
    factors, offsets = (ops.reshape(value, (len(steps), -1, 1)) for value in (scale, zero))
    return (ops.transpose(steps, [0, 2, 1]) - offsets) * factors


@operation("com.microsoft.DynamicQuantizeLSTM", fixed=range(8, 12), **SHARED)
def quantized_lstm(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    initial_h: Value | None = None,
    initial_c: Value | None = None,
    peepholes: Value | None = None,
    w_scale: Value | None = None,
    w_zero: Value | None = None,
    r_scale: Value | None = None,
    r_zero: Value | None = None,
    *,
    direction: str = "forward",
    input_forget: int = 0,
    node: OnnxNode,
) -> list[Any]:
    weights = [_real_weights(w, w_scale, w_zero), _real_weights(r, r_scale, r_zero)]
    inputs = [_coarsened(x), *weights, bias, lengths]
    return run_lstm(node, inputs, [initial_h, initial_c], peepholes, coarsen=_coarsened)
