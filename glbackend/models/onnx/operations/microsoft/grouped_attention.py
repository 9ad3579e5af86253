"""GroupQueryAttention: the attention of most language models that ONNX Runtime's tools export.

Queries are [batch, time, heads, depth] here, and keys and values [batch, heads, slots, depth].
A *place* is a token's number in its sequence, and a *slot* is where a cache holds that token.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..... import ops
from .....common.dtypes import INT32, INT32_MAX
from .....common.errors import ArgumentError
from .....common.shapes import as_int, ceil_div, check_rank, check_shape
from .....common.symbols import largest, smallest
from .....engine import Tensor, tensor
from .....engine.autodiff import stop_gradient
from .....engine.checks import check
from .....engine.watching import is_stand_in
from ....runtime import Value, integer, kernel
from ....runtime.needs import Later
from ...nodes import OnnxNode
from ..indexing import from_front
from ..registry import operation
from ..transformers import rotated

NAME = "com.microsoft.GroupQueryAttention"

FEW_QUERIES = 8  # up to here, reading only the used slots beats a product over all of them
_MOST_SCORES, _FEWEST_ROWS = 2**22, 32  # of a block of queries
_NOWHERE = INT32_MAX  # the place of a slot that holds no token
_LOWEST = -3.4028234e38


class SplitCache(NamedTuple):
    """A past whose shape stays the same from token to token. Its present is a new `recent`.

    `settled` holds the places before `split`, which is [batch, 1], and `recent` the later ones.
    """

    settled: Tensor
    recent: Tensor
    split: Tensor
    tokens: int  # that `recent` has been given room for


@dataclass(frozen=True)
class _Scoring:
    """What turns the products of queries and keys into weights."""

    firsts: Tensor  # [batch, time]: each query sees the places from here
    ends: Tensor  # up to here
    softcap: float
    bias: Tensor | None  # [batch, heads, time, places]
    sinks: Tensor | None

    def adjusted(self, scores: Tensor, places: Tensor, rows: slice) -> Tensor:
        """`scores` is [batch, heads, the queries in `rows`, slots], and `places` [batch, slots]."""
        if self.softcap > 0:
            scores = ops.tanh(scores / self.softcap) * self.softcap
        if (bias := self.bias) is None:
            return scores
        own = ops.broadcast_to(bias[:, :, rows], (len(places), *bias[:, :, rows].shape[1:]))
        return scores + ops.gather(own, places, 3, 1)


@operation(
    NAME,
    choices={
        **dict.fromkeys(["qk_output", "kv_cache_bit_width"], (0,)),
        **dict.fromkeys(["k_quant_type", "v_quant_type"], ("NONE",)),
    },
    ignores=("qk_output", "kv_cache_bit_width", "k_quant_type", "v_quant_type"),
    types=lambda node: [node.input_types[0]] * 3,
    fixed=(7, 8),
    containers=True,
)
def grouped_query_attention(
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    past_key: Value | SplitCache | None = None,
    past_value: Value | SplitCache | None = None,
    last_places: Value | None = None,
    total_length: Value | None = None,
    cos: Value | None = None,
    sin: Value | None = None,
    positions: Value | None = None,
    bias: Value | None = None,
    sinks: Value | None = None,
    key_scale: Value | None = None,
    value_scale: Value | None = None,
    q_norm: Value | None = None,
    k_norm: Value | None = None,
    lengths: Value | None = None,
    *,
    num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: float = 0.0,
    softcap: float = 0.0,
    causal: int = 1,
    local_window_size: int = -1,
    sliding_window_cache: int = 0,
    smooth_softmax: int = 0,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    qk_norm_epsilon: float = 1e-6,
    q_norm_epsilon: float | None = None,
    k_norm_epsilon: float | None = None,
    node: OnnxNode,
) -> list[Any] | Later:
    """`last_places` says where each sequence ends, once the new tokens are in the cache.

    `lengths` says how many of those tokens are not padding.
    """
    if query is None or last_places is None or total_length is None:
        raise ArgumentError("query, seqlens_k and total_sequence_length are needed")
    if key_scale is not None or value_scale is not None:
        raise ArgumentError("k_scale and v_scale are for a quantised cache, which is not supported")
    q, k, v = _heads(query, key, value, num_heads, kv_num_heads)
    batch, time, _, depth = q.shape
    ends = tensor(last_places).reshape(batch, 1) + 1
    # A first prompt that is shorter than the others is padded at its end.
    starts = ops.maximum(ends - (time if lengths is None else lengths.reshape(batch, 1)), 0)
    places = starts + ops.range(time, dtype=INT32)

    if q_norm is not None:
        q = ops.rms_norm(q, q_norm, epsilon=q_norm_epsilon or qk_norm_epsilon)
    if k_norm is not None:
        k = ops.rms_norm(k, k_norm, epsilon=k_norm_epsilon or qk_norm_epsilon)
    if do_rotary:
        if cos is None or sin is None or cos.ndim != 2:
            raise ArgumentError("do_rotary needs cos_cache and sin_cache, as matrices")
        turns = places if lengths is None else ops.minimum(places, ends - 1)
        if positions is not None and lengths is None:
            # In a first prompt, ONNX Runtime counts on from the first position.
            counted = places + tensor(positions).reshape(-1)[:1]
            is_whole = positions.shape == places.shape
            is_first = tensor(total_length).reshape(()) == time
            turns = ops.where(is_first, counted, positions) if is_whole else counted
        elif positions is not None:
            turns = tensor(positions)
        rows = from_front(turns, len(cos), node)
        tables = [ops.expand_dims(ops.gather(table, rows), 2) for table in (cos, sin)]
        q, k = (rotated(x, *tables, interleaved=bool(rotary_interleaved)) for x in (q, k))
    q = q * (scale or max(depth, 1) ** -0.5)
    new = [x.transpose(0, 2, 1, 3) for x in (k, v)]

    if bias is not None:
        check_rank(bias.shape, "attention_bias", 4)
    if sinks is not None:
        check_shape(sinks.shape, "head_sink", (num_heads,))
    scoring = _Scoring(
        firsts=places + 1 - local_window_size if local_window_size >= 0 else places * 0,
        ends=ops.minimum(places + 1, ends) if causal else ends + places * 0,
        softcap=softcap,
        bias=None if bias is None else tensor(bias),
        sinks=tensor(sinks)
        if sinks is not None
        else ops.zeros(num_heads)
        if smooth_softmax == 1
        else None,
    )

    presents: list[Any]
    if isinstance(past_key, SplitCache) and isinstance(past_value, SplitCache):
        keys, values = _with_new(past_key, new[0], starts), _with_new(past_value, new[1], starts)
        y, presents = _attend_to_split(q, keys, values, scoring), [keys.recent, values.recent]
    else:
        pasts = [_as_past(*pair) for pair in zip((past_key, past_value), new, strict=True)]
        joined = [ops.concat(pair, 2) for pair in zip(pasts, new, strict=True)]
        kept = pasts[0].shape[2]
        if sliding_window_cache:
            if not 0 < local_window_size <= kept:
                raise ArgumentError(
                    f"with sliding_window_cache, the past must have room for the window of "
                    f"{local_window_size}, but its length is {kept}"
                )
            oldest, oldest_after = (_oldest(n, kept, local_window_size) for n in (starts, ends))
            held = oldest + ops.range(kept, dtype=INT32)
            slots = ops.concat([ops.where(held < starts, held, _NOWHERE), places], 1)
            y = _attend(q, joined[0], joined[1], slots, scoring)
            wanted = oldest_after + ops.range(kept, dtype=INT32)
            sources = ops.where(wanted < starts, wanted - oldest, wanted - starts + kept)
            presents = [ops.gather(x, sources, 2, 1) for x in joined]
        elif is_stand_in(total_length):
            return Later("it needs total_sequence_length on the CPU")
        else:
            length = max(integer(total_length), kept)
            is_wrong = (starts > kept) | (ends > length)
            check(is_wrong, ArgumentError, f"seqlens_k of {node} does not fit its past and total")
            wanted = ops.range(length, dtype=INT32) + starts * 0
            sources = ops.where(wanted < starts, wanted, wanted - starts + kept)
            presents = [ops.gather(x, sources, 2, 1) for x in joined]  # past the end lie zeros
            y = _attend(q, presents[0], presents[1], wanted, scoring)
    return [y.reshape(batch, time, num_heads * v.shape[3]), *presents]


def _heads(
    query: Value, key: Value | None, value: Value | None, heads: int, shared: int
) -> list[Tensor]:
    """Without a key and a value, the query holds all three."""

    def split(x: Value, count: int) -> Tensor:
        check_rank(x.shape, "a query, key or value", 3)
        return tensor(x).reshape(*x.shape[:2], count, x.shape[2] // count)

    counts = [as_int(n, "the number of heads", 1) for n in (heads, shared, shared)]
    if heads % shared:
        raise ArgumentError(f"{heads} heads cannot share {shared} heads of keys evenly")
    if key is None or value is None:
        return list(ops.split(split(query, sum(counts)), counts, 2))
    return list(map(split, (query, key, value), counts))


def _as_past(past: Any, new: Tensor) -> Tensor:
    if past is None or not past.size:
        return new[:, :, :0]
    check_rank(past.shape, "the past", 4)
    return tensor(past)


def _oldest(count: Tensor, slots: int, window: int) -> Tensor:
    """The first place that a sliding cache holds after `count` tokens. It evicts in batches."""
    batch = slots - window + 1
    return (ops.maximum(count - slots, 0) + batch - 1) // batch * batch


def _with_new(past: SplitCache, new: Tensor, starts: Tensor) -> SplitCache:
    """Only the recent part is written anew. If it has no slots, the new tokens take its place."""
    batch, heads, _, depth = past.recent.shape
    check_shape(new.shape, "the new keys or values", (batch, heads, past.tokens, depth))
    if not (count := past.recent.shape[2]):
        return past._replace(recent=new)
    sources = past.split - starts + ops.range(count, dtype=INT32)
    added = new if new.shape[2] == 1 else ops.gather(new, sources, 2, 1)
    recent = ops.where((sources < 0)[:, None, :, None], past.recent, added)
    return past._replace(recent=recent)


def _attend_to_split(q: Tensor, k: SplitCache, v: SplitCache, scoring: _Scoring) -> Tensor:
    settled, recent = (ops.range(part.shape[2], dtype=INT32) for part in (k.settled, k.recent))
    places = ops.concat([ops.where(settled < k.split, settled, _NOWHERE), k.split + recent], 1)
    if q.shape[1] > FEW_QUERIES or q.shape[3] % 4 or v.recent.shape[3] % 4:
        keys, values = (ops.concat([x.settled, x.recent], 2) for x in (k, v))
        return _attend(q, keys, values, places, scoring)
    bounds = ops.stack([scoring.firsts, scoring.ends], -1)
    split = k.split[..., None]
    spans = ops.maximum(ops.concat([ops.minimum(bounds, split), bounds - split], -1), 0)
    scores = kernel("CacheScores", q, k.settled, k.recent, spans).transpose(0, 2, 1, 3)
    scores = scoring.adjusted(scores, places, slice(None)).transpose(0, 2, 1, 3)
    sinks = ops.broadcast_to(-math.inf if scoring.sinks is None else scoring.sinks, q.shape[::2])
    y: Tensor = kernel("CacheAttend", scores, v.settled, v.recent, spans, sinks)
    return y


def _attend(q: Tensor, k: Tensor, v: Tensor, places: Tensor, scoring: _Scoring) -> Tensor:
    """`places` is [batch, slots]. Long prompts go in blocks, which bounds the scores' memory."""
    (batch, time, heads, depth), (_, shared, slots, _) = q.shape, k.shape
    step = largest(_MOST_SCORES // largest(batch * heads * slots, 1), _FEWEST_ROWS)
    blocks = []
    for number in range(largest(ceil_div(time, step), 1)):
        start = number * step
        count = smallest(step, time - start)
        rows = slice(start, start + count)
        # The heads that share keys are further rows of one product.
        grouped = (batch, shared, heads // shared * count)
        queries = q[:, rows].transpose(0, 2, 1, 3).reshape(*grouped, depth)
        scores = ops.matmul(queries, k, transpose_b=True).reshape(batch, heads, count, slots)
        firsts, ends = (x[:, None, rows, None] for x in (scoring.firsts, scoring.ends))
        keys = places[:, None, None]
        scores = scoring.adjusted(scores, places, rows)
        weights, total = _exponentials(
            ops.where((keys >= firsts) & (keys < ends), scores, -math.inf), scoring.sinks
        )
        sums = (weights.reshape(*grouped, slots) @ v).reshape(batch, heads, count, v.shape[3])
        blocks.append((sums / total).transpose(0, 2, 1, 3))
    return ops.concat(blocks, 1)


def _exponentials(scores: Tensor, sinks: Tensor | None) -> tuple[Tensor, Tensor]:
    """A softmax's numerators and its denominator. A query that sees no key gets zeros over 1."""
    sink: Any = -math.inf if sinks is None else sinks[:, None, None]
    peak = ops.maximum(stop_gradient(ops.maximum(ops.max(scores, -1, True), sink)), _LOWEST)
    weights = ops.exp(scores - peak)
    total = ops.sum(weights, -1, True) + ops.exp(sink - peak)
    return weights, ops.where(total == 0, 1.0, total)
