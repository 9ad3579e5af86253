"""Fused ops, taken apart into plain ones: jit fuses them again, with whatever follows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....common.errors import ArgumentError
from ...runtime import Value, kernel
from .arithmetic import bias_add
from .convolution import Sizes, convolution
from .matrices import matmul
from .normalization import batch_norm
from .registry import FUSED, Operation, define, operation


def _plain(name: str) -> Operation:
    return lambda x, *arguments, **_: kernel(name, x, *arguments)


FUSED.update(
    {name.lower(): (_plain(name), 0) for name in ["Elu", "Relu", "Relu6", "Sigmoid", "Tanh"]}
)
FUSED.update(
    noop=(lambda x, **_: x, 0),
    add=(_plain("Add"), 1),
    prelu=(_plain("Prelu"), 1),
    leakyrelu=(lambda x, alpha, **_: kernel("LeakyRelu", x, alpha=alpha), 0),
    biasadd=(lambda x, bias, data_format, **_: bias_add(x, bias, data_format=data_format), 1),
    fusedbatchnorm=(lambda *inputs, alpha, **attrs: batch_norm(*inputs, **attrs)[0], 4),
)


def _finish(result: Any, arguments: Sequence[Value], names: Sequence[str], **options: Any) -> Any:
    """Apply the fused ops in turn. Each takes its own share of the further inputs."""
    parts = [FUSED[name.lower()] for name in names]
    if (needed := sum(count for _, count in parts)) != len(arguments):
        raise ArgumentError(f"{names} take {needed} more inputs, got {len(arguments)}")
    for function, count in parts:
        result = function(result, *arguments[:count], **options)
        arguments = arguments[count:]
    return result


def _fused_convolution(name: str) -> Operation:
    def fused(
        x: Value,
        filter: Value,
        *arguments: Value,
        strides: Sizes,
        padding: str,
        explicit_paddings: Sizes = (),
        data_format: str = "NHWC",
        dilations: Sizes = (),
        fused_ops: Sequence[str] = (),
        leakyrelu_alpha: float = 0.2,
        epsilon: float = 0.0001,
    ) -> Any:
        result = convolution(name)(
            x,
            filter,
            strides=strides,
            padding=padding,
            explicit_paddings=explicit_paddings,
            data_format=data_format,
            dilations=dilations,
        )
        options = {"alpha": leakyrelu_alpha, "epsilon": epsilon, "data_format": data_format}
        return _finish(result, arguments, fused_ops, **options)

    return fused


@operation("_FusedMatMul")
def fused_matmul(
    a: Value,
    b: Value,
    *arguments: Value,
    transpose_a: bool = False,
    transpose_b: bool = False,
    fused_ops: Sequence[str] = (),
    leakyrelu_alpha: float = 0.2,
    epsilon: float = 0.0001,
) -> Any:
    result = matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    options = {"alpha": leakyrelu_alpha, "epsilon": epsilon, "data_format": "NHWC"}
    return _finish(result, arguments, fused_ops, **options)


define(
    {
        "_FusedConv2D": _fused_convolution("Conv2D"),
        "FusedDepthwiseConv2dNative": _fused_convolution("DepthwiseConv2dNative"),
    }
)
