"""Fused ops, taken apart into plain ones: jit fuses them again, with whatever follows."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from ....errors import ArgumentError
from ..values import Value
from .arithmetic import bias_add
from .convolution import convolution
from .matrices import matmul
from .normalization import batch_norm
from .registry import FUSED, Operation, define, kernel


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


def _fused(product: Operation) -> Operation:
    def fused(
        a: Value,
        b: Value,
        *arguments: Value,
        fused_ops: Sequence[str] = (),
        leakyrelu_alpha: float = 0.2,
        epsilon: float = 0.0001,
        **attrs: Any,
    ) -> Any:
        parts = [FUSED[name.lower()] for name in fused_ops]
        if (needed := sum(count for _, count in parts)) != len(arguments):
            raise ArgumentError(f"{fused_ops} take {needed} more inputs, got {len(arguments)}")
        options = {"alpha": leakyrelu_alpha, "epsilon": epsilon}
        result, data_format = product(a, b, **attrs), attrs.get("data_format", "NHWC")
        for function, count in parts:
            result = function(result, *arguments[:count], data_format=data_format, **options)
            arguments = arguments[count:]
        return result

    # It takes the product's attrs as well as its own.
    own, inherited = (list(inspect.signature(f).parameters.values()) for f in (fused, product))
    fused.__signature__ = inspect.Signature(own[:-1] + inherited[2:])  # type: ignore[attr-defined]
    return fused


define(
    {
        "_FusedConv2D": _fused(convolution("Conv2D")),
        "FusedDepthwiseConv2dNative": _fused(convolution("DepthwiseConv2dNative")),
        "_FusedMatMul": _fused(matmul),
    }
)
