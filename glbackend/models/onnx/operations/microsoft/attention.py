"""Attention and rotary embeddings. Inside, all tensors are [batch, heads, time, depth]."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..... import ops
from .....common.dtypes import INT32
from .....common.errors import ArgumentError
from .....common.shapes import as_int, check_rank, check_shape
from .....engine import Tensor, tensor
from ....runtime import Value
from ...elements import FLOAT
from ...nodes import OnnxNode
from ..integer_products import scaled_product
from ..registry import operation
from ..transformers import rotary_embedding
from .fused import plus

# Settings that must be off. A shared buffer is written in place, which tensors here never are.
_PLAIN = {"past_present_share_buffer": (0,), "do_rotary": (0,)}
_SHARED = ("mask_filter_value", "unidirectional", "scale")  # `_attend` reads these from the node


def split_heads(x: Value, count: int) -> Tensor:
    check_rank(x.shape, "a query, key or value", 3)
    depth = x.shape[2] // as_int(count, "the number of heads", minimum=1)
    return tensor(x).reshape(*x.shape[:2], count, depth).transpose(0, 2, 1, 3)


def merge_heads(y: Tensor) -> Tensor:
    batch, heads, time, depth = y.shape
    return y.transpose(0, 2, 1, 3).reshape(batch, time, heads * depth)


def _counting(count: int) -> Tensor:
    return ops.range(count, dtype=INT32)


def _visible(mask: Value, batch: int, keys: int) -> Tensor:
    """A mask of ones and zeros, or of sequences' ends and starts, as [batch, 1, queries, keys]."""
    given = tensor(mask)
    if mask.ndim in (2, 3):
        return (given > 0).reshape(len(mask), 1, *(1, *mask.shape[1:])[-2:])
    if mask.shape not in ((batch,), (2 * batch,)):
        raise ArgumentError(f"a mask of shape {mask.shape} is not supported")
    bounds = given.reshape(mask.size, 1, 1, 1)
    places = _counting(keys)
    is_before_end = places < bounds[:batch]
    return is_before_end if mask.size == batch else is_before_end & (places >= bounds[batch:])


def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    mask: Value | None,
    bias: Value | None,
    earlier: int,
    node: OnnxNode,
) -> Tensor:
    """`earlier` counts the keys from the cache."""
    (batch, _, queries, _), keys = q.shape, k.shape[2]
    terms = [] if bias is None else [bias]
    if mask is not None:
        hidden = node.attrs.get("mask_filter_value", -10000.0)
        terms.append(ops.where(_visible(mask, batch, keys), 0.0, hidden))
    if node.attrs.get("unidirectional") and queries > 1:
        is_earlier = _counting(keys) <= _counting(queries)[:, None] + earlier
        terms.append(ops.where(is_earlier, 0.0, -math.inf))
    added = plus(*terms) if terms else None
    return merge_heads(ops.attention(q, k, v, added, scale=node.attrs.get("scale") or None))


def _self_attend(
    projected: Tensor, *, past: Value | None, sizes: Sequence[int], node: OnnxNode, **masks: Any
) -> list[Any]:
    parts = ops.split(projected, list(sizes) or 3, -1)
    if len(parts) != 3:
        raise ArgumentError(f"qkv_hidden_sizes must have three entries, got {sizes}")
    q, k, v = (split_heads(part, node.attrs.get("num_heads", 0)) for part in parts)
    new = k.shape[2]
    if past is not None:
        check_shape(past.shape[:1], "the first axis of past", (2,))
        k, v = ops.concat([past[0, ...], k], 2), ops.concat([past[1, ...], v], 2)
    y = _attend(q, k, v, earlier=k.shape[2] - new, node=node, **masks)
    return [y, ops.stack([k, v]) if node.wants(1) else None]


@operation("com.microsoft.Attention", choices=_PLAIN, ignores=(*_PLAIN, *_SHARED, "num_heads"))
def self_attention(
    x: Value,
    w: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    past: Value | None = None,
    attention_bias: Value | None = None,
    *,
    qkv_hidden_sizes: Sequence[int] = (),
    node: OnnxNode,
) -> list[Any]:
    projected = plus(ops.matmul(x, w), bias)
    return _self_attend(
        projected, past=past, sizes=qkv_hidden_sizes, node=node, mask=mask, bias=attention_bias
    )


@operation(
    "com.microsoft.QAttention",
    types=lambda node: [FLOAT, FLOAT],
    choices=_PLAIN,
    ignores=(*_PLAIN, *_SHARED, "num_heads"),
    fixed=(3, 4),
)
def quantized_self_attention(
    x: Value,
    w: Value,
    bias: Value,
    x_scale: Value,
    w_scale: Value,
    mask: Value | None = None,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
    past: Value | None = None,
    *,
    node: OnnxNode,
) -> list[Any]:
    projected = scaled_product(x, w, x_scale, w_scale, x_zero, w_zero, bias)
    return _self_attend(projected, past=past, sizes=(), node=node, mask=mask, bias=None)


@operation(
    "com.microsoft.MultiHeadAttention",
    types=lambda node: [node.input_types[0]] * 3,  # so that a node with a fourth fails at load
    ignores=_SHARED,
)
def multi_head_attention(
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    bias: Value | None = None,
    mask: Value | None = None,
    attention_bias: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    *,
    num_heads: int = 0,
    node: OnnxNode,
) -> list[Any]:
    """Inputs may be packed as [batch, time, heads, 2 or 3, depth]. A 4-D key is a cache."""
    given = [x for x in (query, key, value) if x is not None]
    if given[-1].ndim == 5:
        packed = given.pop()
        width = packed.shape[2] * packed.shape[4]
        given += [part.reshape(*packed.shape[:2], width) for part in ops.unstack(packed, 3)]
    if len(given) != 3 or given[0].ndim != 3 or {given[1].ndim, given[2].ndim} - {3, 4}:
        raise ArgumentError(f"expected a query, a key and a value, got {[x.shape for x in given]}")
    if (past_key is None) != (past_value is None):
        raise ArgumentError("past_key and past_value must be given together")
    width = given[0].shape[2]
    biases = [None] * 3 if bias is None else ops.split(bias, [width, width, -1])
    pairs = zip(given, biases, strict=True)
    q, k, v = (tensor(x) if x.ndim == 4 else split_heads(plus(x, b), num_heads) for x, b in pairs)
    new = k.shape[2]
    if past_key is not None and past_value is not None:
        k, v = ops.concat([past_key, k], 2), ops.concat([past_value, v], 2)
    y = _attend(q, k, v, mask=mask, bias=attention_bias, earlier=k.shape[2] - new, node=node)
    return [y, k, v]


@operation(
    "com.microsoft.RotaryEmbedding",
    choices={"is_packed_batching": (0,), "scale": (1.0,)},
    ignores=("is_packed_batching", "scale"),
    fixed=(2, 3),
)
def rotary(
    x: Value,
    positions: Value,
    cos: Value,
    sin: Value,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    node: OnnxNode,
) -> Any:
    """A single position is that of the first token, and the rest count on from it."""
    check_rank(x.shape, "the input", 3, 4)
    check_rank(cos.shape, "cos_cache", 2)
    check_shape(sin.shape, "sin_cache", cos.shape)
    if positions.ndim < 2:
        positions = ops.add(positions, _counting(x.shape[-2]))[None]
    turned = rotary_embedding_dim or 2 * cos.shape[1]
    heads = num_heads or x.shape[-1] // max(turned, 1)
    return rotary_embedding(
        x,
        cos[:, : turned // 2],
        sin[:, : turned // 2],
        positions,
        interleaved=interleaved,
        num_heads=heads,
        rotary_embedding_dim=turned,
        node=node,
    )
