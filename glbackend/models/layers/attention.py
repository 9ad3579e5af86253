"""Attention layers."""

from __future__ import annotations

import functools
import math

from ... import ops
from ...common.dtypes import BOOL, FLOAT32
from ...common.errors import ArgumentError
from ...common.shapes import as_axes, check_rank
from ...engine import Tensor, tensor
from .activations import ALL_MASKED_GIVES_ZEROS, MASKED_LOGIT, masked_softmax
from .calls import taking
from .config import Config, Weight
from .core import project
from .layer import Layer, LayerCall, Mask, layer, same_mask
from .noise import rate_of
from .operations.arrays import repeat

_MASKS = ("query_mask", "value_mask", "key_mask")
_BIND_HEADS = taking(
    *("value", "key", *_MASKS, "attention_mask", "return_attention_scores", "training"),
    "use_causal_mask",
    more_inputs=("value", "key"),
)


class _Projection:
    """A kernel whose first `summed` axes meet the input's last, and a bias."""

    def __init__(self, config: Config, shape: tuple[int | None, ...], summed: int, biased: bool):
        self._summed = summed
        self._kernel = config.weight("kernel", shape)
        self._bias = config.weight("bias", shape[summed:]) if biased else None

    def __call__(self, call: LayerCall, x: Tensor) -> Tensor:
        kernel, kept = call[self._kernel], x.shape[: x.ndim - self._summed]
        inner, outer = kernel.shape[: self._summed], kernel.shape[self._summed :]
        flat = kernel.reshape(math.prod(inner), math.prod(outer))
        y = project(x.reshape((*kept, math.prod(x.shape[len(kept) :]))), flat)
        return call.biased(y.reshape(kept + outer), self._bias)


@layer("MultiHeadAttention", "GroupedQueryAttention")
def multi_head_attention(config: Config) -> Layer:
    config.ignore("query_shape", "key_shape", "value_shape", "flash_attention")
    config.require(use_gate=False)
    if grouped := config.kind == "GroupedQueryAttention":
        heads, shared = config.integer("num_query_heads"), config.integer("num_key_value_heads")
        depth = value_depth = config.integer("head_dim")
    else:
        heads = shared = config.integer("num_heads")
        depth = config.integer("key_dim")
        value_depth = config.integer("value_dim", depth)
    result_shape = config.integers("output_shape") if config.has("output_shape") else (None,)
    axes = config.integers("attention_axes", minimum=None) if config.has("attention_axes") else None
    rate, biased = rate_of(config, "dropout"), config.flag("use_bias", True)
    to_query, to_key, to_value = (
        _Projection(config.part(name, f"{name}_dense"), (None, *shape), 1, biased)
        for name, shape in [
            ("query", (heads, depth)),
            ("key", (shared, depth)),
            ("value", (shared, value_depth)),
        ]
    )
    owner = config.part("attention_output", "output_dense")
    to_result = _Projection(owner, (heads, value_depth, *result_shape), 2, biased)

    def compute(call: LayerCall) -> list[Tensor]:
        query, value, key = _query_value_key(call)
        attended = as_axes(axes or range(1, query.ndim - 1), query.ndim)
        if 0 in attended or query.ndim - 1 in attended:
            raise ArgumentError("it cannot attend along the batch or the features")
        # [batch, *other axes, heads, *attended axes, depth]
        others = [axis for axis in range(query.ndim - 1) if axis not in attended]
        order = [*others, query.ndim - 1, *attended, query.ndim]
        q, k, v = (
            ops.transpose(projection(call, x), order)
            for projection, x in [(to_query, query), (to_key, key), (to_value, value)]
        )
        if shared != heads:
            k, v = (repeat(x, heads // shared, len(others)) for x in (k, v))
        front = q.shape[: len(others) + 1]
        queries, keys = q.shape[len(front) : -1], k.shape[len(front) : -1]
        q, k, v = (x.reshape((*x.shape[: len(front)], -1, x.shape[-1])) for x in (q, k, v))
        allowed = _allowed(call, front, queries, keys)
        scores = []
        # Keras has a short cut for the plain case, in which a query with no key attends to all.
        plain = not (rate or call.flag("return_attention_scores") or query.ndim != 3)
        if plain:
            bias = None if allowed is None else ops.where(allowed, 0.0, MASKED_LOGIT)
            y = ops.attention(q, k, v, bias)
        else:
            logits = ops.matmul(q * depth**-0.5, k, transpose_b=True)
            shares = masked_softmax(logits, allowed, zeros=config.keras >= ALL_MASKED_GIVES_ZEROS)
            y = ops.matmul(_dropped(call, shares, rate), v)
            scores = [shares.reshape(front + queries + keys)]
        y = y.reshape((*front, *queries, value_depth))
        y = to_result(call, ops.transpose(y, [order.index(axis) for axis in range(len(order))]))
        return [y, *scores] if call.flag("return_attention_scores") else [y]

    # From 3.8 on, Keras removes the masks from this layer's inputs, for all later readers too.
    takes_away = config.keras >= (3, 8) and not grouped
    return Layer(compute, same_mask, outputs=None, bind=_BIND_HEADS, takes_masks_away=takes_away)


def _allowed(
    call: LayerCall, front: tuple[int, ...], queries: tuple[int, ...], keys: tuple[int, ...]
) -> Mask:
    """Which keys each query may see, to broadcast against [*front, queries, keys]."""
    carried = [*call.masks, None][:3]
    given = [call.kwargs.get(name, mask) for name, mask in zip(_MASKS, carried, strict=True)]
    masks = [
        ops.expand_dims(tensor(mask, BOOL), axis)
        for mask, axis in zip(given, (-1, -2, -2), strict=True)
        if mask is not None
    ]
    if call.flag("use_causal_mask"):
        masks.append(_causal(queries[0], keys[0]))
    if "attention_mask" in call.kwargs:
        masks.append(tensor(call.kwargs["attention_mask"], BOOL))
    if not masks:
        return None
    mask = functools.reduce(ops.logical_and, masks)
    # The axes that it lacks, such as the heads', go just before those of the queries.
    outer, inner = mask.shape[: -2 * len(keys)], mask.shape[-2 * len(keys) :]
    outer += (1,) * (len(front) - len(outer))
    if len(keys) == 1:
        return mask.reshape(outer + inner)
    spread = ops.broadcast_to(mask.reshape(outer + inner), outer + queries + keys)
    return spread.reshape((*outer, math.prod(queries), math.prod(keys)))


@layer("Attention", "AdditiveAttention")
def attention(config: Config) -> Layer:
    additive = config.kind == "AdditiveAttention"
    concat = config.choice("score_mode", "dot", "concat") == "concat"
    rate, always_causal = rate_of(config, "dropout"), config.flag("causal")
    scale = config.weight("scale", None) if config.flag("use_scale", additive) else None
    outer_scale = config.weight("concat_score_weight", None) if concat else None

    def scaled(call: LayerCall, x: Tensor, weight: Weight | None) -> Tensor:
        return x if weight is None else x * call[weight]

    def logits_of(call: LayerCall, query: Tensor, key: Tensor) -> Tensor:
        if not (additive or concat):
            return scaled(call, ops.matmul(query, key, transpose_b=True), scale)
        sums = ops.expand_dims(query, -2) + ops.expand_dims(key, -3)
        if additive:
            return ops.sum(scaled(call, ops.tanh(sums), scale), -1)
        return scaled(call, ops.sum(ops.tanh(scaled(call, sums, scale)), -1), outer_scale)

    def compute(call: LayerCall) -> list[Tensor]:
        query, value, key = _query_value_key(call)
        query_mask, value_mask, *_ = call.masks
        masks = [] if value_mask is None else [ops.expand_dims(value_mask, -2)]
        if always_causal or call.flag("use_causal_mask"):
            masks.append(_causal(query.shape[-2], key.shape[-2]))
        allowed = functools.reduce(ops.logical_and, masks) if masks else None
        zeros = config.keras >= (3, 16)  # these layers changed later than Softmax did
        shares = masked_softmax(logits_of(call, query, key), allowed, zeros=zeros)
        shares = _dropped(call, shares, rate)
        y = ops.matmul(shares, value)
        if query_mask is not None:
            y = ops.where(ops.expand_dims(query_mask, -1), y, 0.0)
        return [y, shares] if call.flag("return_attention_scores") else [y]

    bind = taking("mask", "training", "return_attention_scores", "use_causal_mask")
    return Layer(compute, same_mask, outputs=None, bind=bind)


def _query_value_key(call: LayerCall) -> list[Tensor]:
    if len(call.inputs) not in (2, 3):
        raise ArgumentError(f"it takes a query, a value and perhaps a key, got {len(call.inputs)}")
    query, value, key = (tensor(call.inputs[place], FLOAT32) for place in (0, 1, -1))
    for x in (query, value, key):
        check_rank(x.shape, "each input", max(query.ndim, 3))
    return [query, value, key]


def _causal(queries: int, keys: int) -> Tensor:
    rows, columns = (ops.range(0, count, dtype="int32") for count in (queries, keys))
    return ops.greater_equal(rows.reshape(1, queries, 1), columns)


def _dropped(call: LayerCall, x: Tensor, rate: float) -> Tensor:
    return ops.dropout(x, rate, seed=call.run.next_seed()) if call.training and rate else x
