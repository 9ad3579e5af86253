"""Parts of language models. Attention itself comes from its function body, and is then fused."""

from __future__ import annotations

from typing import Any

from .... import ops
from ....common.errors import ArgumentError
from ....common.shapes import as_int, check_rank, check_shape
from ....engine import tensor
from ...runtime import Value
from ..nodes import OnnxNode
from .indexing import from_front
from .registry import operation
from .windows import channels_first, channels_last


def rotated(x: Any, cos: Any, sin: Any, *, interleaved: bool) -> Any:
    """Turn pairs of the last axis's first entries, one pair for each of `cos`'s."""
    pairs, depth = cos.shape[-1], x.shape[-1]
    if 2 * pairs > depth:
        raise ArgumentError(f"cannot turn {pairs} pairs in heads of size {depth}")
    if interleaved:
        first, second = x[..., 0 : 2 * pairs : 2], x[..., 1 : 2 * pairs : 2]
    else:
        first, second = x[..., :pairs], x[..., pairs : 2 * pairs]
    parts = [first * cos - second * sin, first * sin + second * cos]
    if interleaved:
        parts = [ops.stack(parts, -1).reshape(*x.shape[:-1], 2 * pairs)]
    return ops.concat([*parts, x[..., 2 * pairs :]] if 2 * pairs < depth else parts, -1)


@operation("RotaryEmbedding", fixed=(1, 2))
def rotary_embedding(
    x: Value,
    cos: Value,
    sin: Value,
    positions: Value | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    node: OnnxNode,
) -> Any:
    """`x` is [batch, heads, time, depth], or [batch, time, heads * depth]."""
    check_rank(x.shape, "X", 3, 4)
    check_shape(sin.shape, "sin_cache", cos.shape)
    heads = tensor(x)
    if x.ndim == 3:
        count = as_int(num_heads, "num_heads", minimum=1)
        heads = heads.reshape(*x.shape[:2], count, x.shape[2] // count)
    if positions is not None:
        check_rank(cos.shape, "cos_cache", 2)
        rows = from_front(positions, len(cos), node)
        cos, sin = ops.gather(cos, rows), ops.gather(sin, rows)
    check_rank(cos.shape, "the cosines of each position", 3)
    pairs = (rotary_embedding_dim or heads.shape[3]) // 2
    check_shape(cos.shape[2:], "a row of cos_cache", (pairs,))
    cos, sin = (ops.expand_dims(table, 2 if x.ndim == 3 else 1) for table in (cos, sin))
    return rotated(heads, cos, sin, interleaved=bool(interleaved)).reshape(x.shape)


@operation("CausalConvWithState", choices={"activation": ("none", "silu", "swish")})
def causal_convolution(
    x: Value,
    w: Value,
    bias: Value | None = None,
    past: Value | None = None,
    *,
    dilation: int = 1,
    activation: str = "none",
) -> list[Any]:
    """A depthwise convolution that looks only back, and the history for its next call."""
    check_rank(x.shape, "the input", 3)
    check_rank(w.shape, "the weight", 3)
    batch, channels, length = x.shape
    history = (batch, channels, (w.shape[2] - 1) * as_int(dilation, "dilation", minimum=1))
    past = ops.zeros(history) if past is None else past
    check_shape(past.shape, "past_state", history)
    joined = ops.concat([past, x], 2)
    if not x.size:
        return [x, joined[:, :, length:]]
    gap = dilation if history[2] else 1
    y = ops.conv1d(channels_last(joined), ops.transpose(w), dilation=gap, groups=channels)
    y = y if bias is None else y + bias
    return [channels_first(y if activation == "none" else ops.silu(y)), joined[:, :, length:]]
