"""GroupQueryAttention: the attention of most language models that ONNX Runtime's tools export."""

from __future__ import annotations

import math
from typing import Any

from ..... import ops
from .....common.dtypes import INT32
from .....common.errors import ArgumentError
from .....common.shapes import as_int, check_rank
from .....engine import Tensor, tensor
from ....runtime import Value, integer
from ...nodes import OnnxNode
from ..indexing import from_front
from ..registry import operation
from ..shapes import pad
from ..transformers import rotated
from .attention import merge_heads, split_heads

# The settings that are supported only at their plain values.
_PLAIN = {
    **dict.fromkeys(["qk_output", "sliding_window_cache", "kv_cache_bit_width"], (0,)),
    **dict.fromkeys(["k_quant_type", "v_quant_type"], ("NONE",)),
    "smooth_softmax": (0, -1),
    "causal": (1,),
}


@operation("com.microsoft.GroupQueryAttention", choices=_PLAIN, ignores=_PLAIN, fixed=(7, 8))
def grouped_query_attention(
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    last_places: Value | None = None,
    total_length: Value | None = None,
    cos: Value | None = None,
    sin: Value | None = None,
    positions: Value | None = None,
    bias: Value | None = None,
    *,
    num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: float = 0.0,
    softcap: float = 0.0,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    node: OnnxNode,
) -> list[Any]:
    """`last_places` says where each sequence ends, once the new tokens are in the cache."""
    if last_places is None or total_length is None:
        raise ArgumentError("seqlens_k and total_sequence_length are needed")
    counts = [as_int(n, "the number of heads", 1) for n in (num_heads, kv_num_heads, kv_num_heads)]
    if key is None or value is None:
        q, k, v = ops.split(split_heads(query, sum(counts)), counts, 1)
    else:
        q, k, v = map(split_heads, (query, key, value), counts)
    (batch, _, time, depth), total = q.shape, integer(total_length)
    ends = tensor(last_places).reshape(batch, 1) + 1
    starts = ends * 0 if time == total else ends - time  # a first prompt is padded at its end
    places = starts + ops.range(time, dtype=INT32)
    if do_rotary:
        if cos is None or sin is None or cos.ndim != 2:
            raise ArgumentError("do_rotary needs cos_cache and sin_cache, as matrices")
        if positions is not None and time == total:  # ONNX Runtime counts on from the first one
            positions = places + tensor(positions).reshape(-1)[:1]
        rows = from_front(places if positions is None else positions, len(cos), node)
        tables = [ops.expand_dims(ops.gather(table, rows), 1) for table in (cos, sin)]
        q, k = (rotated(x, *tables, interleaved=bool(rotary_interleaved)) for x in (q, k))
    k, v = _appended(past_key, k, starts, total), _appended(past_value, v, starts, total)

    keys, own = ops.range(k.shape[2], dtype=INT32), places[:, None, :, None]
    visible = (keys <= own) & (keys < ends[:, None, None])
    if local_window_size >= 0:
        visible = visible & (keys > own - local_window_size)
    added: Any = 0.0
    if bias is not None:
        check_rank(bias.shape, "attention_bias", 4)
        added = pad(bias, [*[0] * 7, k.shape[2] - bias.shape[3]])
    mask, factor = ops.where(visible, added, -math.inf), scale or max(depth, 1) ** -0.5
    if softcap <= 0:
        return [merge_heads(ops.attention(q, k, v, mask, scale=factor)), k, v]
    sharers = ops.range(num_heads, dtype=INT32) // max(num_heads // kv_num_heads, 1)
    scores = ops.matmul(q, ops.gather(k, sharers, 1), transpose_b=True) * (factor / softcap)
    # A padded query may see no key. It gives zeros, where a softmax of nothing would give NaN.
    sees_any = ops.any(mask > -math.inf, -1, True)
    weights = ops.softmax(ops.where(sees_any, ops.tanh(scores) * softcap + mask, 0.0))
    return [merge_heads(ops.where(sees_any, weights @ ops.gather(v, sharers, 1), 0.0)), k, v]


def _appended(past: Value | None, new: Tensor, starts: Tensor, total: int) -> Tensor:
    """The cache with `new` written at each sequence's own start, and zeros after that."""
    if past is None or not past.size:
        past = new[:, :, :0]
    check_rank(past.shape, "the past", 4)
    kept, places = past.shape[2], ops.range(max(total, past.shape[2]), dtype=INT32)
    sources = ops.where(places < starts, places, places - starts + kept)
    return ops.gather(ops.concat([past, new], 2), sources, 2, 1)  # an index past the end finds 0
