"""Fused activations, products and normalisations, taken apart again: jit fuses them anew."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..... import ops
from .....common.errors import ArgumentError
from .....common.shapes import as_float, check_rank
from .....engine import Tensor, tensor
from ....runtime import Value
from ...elements import INT32
from ...nodes import OnnxNode
from .. import windows
from ..activations import hard_sigmoid
from ..convolution import WINDOW, convolve
from ..indexing import from_front
from ..matrices import gemm, matmul
from ..registry import define, operation

# What may follow a product, and how many settings each takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "": (tensor, 0),
    "Relu": (ops.relu, 0),
    "Sigmoid": (ops.sigmoid, 0),
    "Tanh": (ops.tanh, 0),
    "LeakyRelu": (ops.leaky_relu, 1),
    "Clip": (ops.clip_by_value, 2),
    "HardSigmoid": (lambda x, alpha, beta: hard_sigmoid(x, alpha=alpha, beta=beta), 2),
}


def plus(x: Value, *terms: Value | None) -> Tensor:
    """Add those of `terms` that are given."""
    return functools.reduce(ops.add, [term for term in terms if term is not None], tensor(x))


def _activate(x: Tensor, name: str, settings: Sequence[float]) -> Any:
    function, count = _ACTIVATIONS[name]
    if len(settings) < count:
        raise ArgumentError(f"{name} takes {count} parameters, got {settings}")
    return function(x, *settings[:count])


def _split_gelu(x: Value, bias: Value) -> Any:
    values, gates = ops.split(plus(x, bias), 2, -1)
    return values * ops.gelu(gates)


define(
    {
        "com.microsoft.Gelu": lambda x: ops.gelu(x),
        "com.microsoft.BiasGelu": lambda x, bias: ops.gelu(plus(x, bias)),
        "com.microsoft.FastGelu": lambda x, bias=None: ops.gelu(plus(x, bias), approximate=True),
        "com.microsoft.QuickGelu": lambda x, *, alpha=1.702: ops.sigmoid(ops.mul(x, alpha)) * x,
        "com.microsoft.BiasSplitGelu": _split_gelu,
        "com.microsoft.BiasAdd": lambda x, bias, skip: plus(x, bias, skip),
    }
)


@operation("com.microsoft.FusedMatMul com.microsoft.TransposeMatMul")
def fused_matmul(
    a: Value,
    b: Value,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Any:
    def arranged(x: Value, swaps: int, rows_lead: int) -> Value:
        if x.ndim < 2:
            return x
        order = [*range(1, x.ndim - 1), 0, x.ndim - 1] if rows_lead else list(range(x.ndim))
        return ops.transpose(x, [*order[:-2], *order[-2:][:: -1 if swaps else 1]])

    return matmul(arranged(a, transA, transBatchA), arranged(b, transB, transBatchB)) * alpha


@operation("com.microsoft.FusedGemm", choices={"activation": _ACTIVATIONS})
def fused_gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
    activation_alpha: float = 0.01,
    activation_beta: float = 0.5,
) -> Any:
    y = gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    settings = [as_float(value, "a setting") for value in (activation_alpha, activation_beta)]
    return _activate(y, activation, settings)


@operation(
    "com.microsoft.FusedConv",
    ignores=WINDOW["ignores"],
    choices={**WINDOW["choices"], "activation": _ACTIVATIONS},
)
def fused_convolution(
    x: Value,
    w: Value,
    bias: Value | None = None,
    residual: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    activation: str = "",
    activation_params: Sequence[float] = (),
    node: OnnxNode,
) -> Any:
    y = convolve(x, w, bias, group=group, kernel_shape=kernel_shape, node=node)
    return _activate(plus(y, residual), activation, activation_params)


def _with_sum(y: Tensor, total: Tensor, epsilon: float, node: OnnxNode) -> list[Any]:
    """The outputs of a skip normalisation: its result, two statistics, and the sum before it."""
    if not (node.wants(1) or node.wants(2)):
        return [y, None, None, total]
    is_centered = "Simplified" not in node.op
    mean = total.mean(-1, keep_dims=True) * float(is_centered)
    return [y, mean, ops.rsqrt(ops.square(total - mean).mean(-1, keep_dims=True) + epsilon), total]


@operation("com.microsoft.SkipLayerNormalization")
def skip_layer_norm(
    x: Value,
    skip: Value,
    scale: Value,
    offset: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
    node: OnnxNode,
) -> list[Any]:
    total = plus(x, bias, skip)
    return _with_sum(ops.layer_norm(total, scale, offset, epsilon), total, epsilon, node)


@operation("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_norm(
    x: Value,
    skip: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
    node: OnnxNode,
) -> list[Any]:
    total = plus(x, bias, skip)
    return _with_sum(ops.rms_norm(total, scale, epsilon), total, epsilon, node)


@operation(
    "com.microsoft.EmbedLayerNormalization",
    types=lambda node: [node.input_types[2], INT32, node.input_types[2]],
    ignores=("mask_index_type",),
)
def embed_layer_norm(
    ids: Value,
    segments: Value | None = None,
    words: Value | None = None,
    places: Value | None = None,
    kinds: Value | None = None,
    scale: Value | None = None,
    offset: Value | None = None,
    mask: Value | None = None,
    positions: Value | None = None,
    *,
    epsilon: float = 1e-12,
    node: OnnxNode,
) -> list[Any]:
    """Returns the normalised embeddings, each sequence's length, and the embeddings' sum."""
    check_rank(ids.shape, "input_ids", 2)

    def look_up(table: Value | None, rows: Value) -> Tensor:
        if table is None or table.ndim != 2:
            raise ArgumentError("a table of embeddings is missing, or is not a matrix")
        return ops.gather(table, from_front(rows, len(table), node))

    positions = ops.range(ids.shape[1], dtype="int32") if positions is None else positions
    total = look_up(words, ids) + look_up(places, positions)
    total = total if segments is None else total + look_up(kinds, segments)
    lengths = ops.zeros(ids.shape[:1], "int32") if mask is None else ops.equal(mask, 1).sum(-1)
    return [ops.layer_norm(total, scale, offset, epsilon), lengths, total]


@operation("com.microsoft.GroupNorm", choices={"activation": (0, 1)})
def group_norm(
    x: Value,
    scale: Value,
    offset: Value,
    *,
    groups: int = 1,
    epsilon: float = 1e-5,
    activation: int = 0,
    channels_last: int = 1,
) -> Any:
    images = x if channels_last else windows.channels_last(x)
    y = ops.group_norm(images, groups, scale, offset, epsilon)
    y = ops.silu(y) if activation else y
    return y if channels_last else windows.channels_first(y)
