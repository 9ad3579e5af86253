"""Scaled dot-product attention."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ..common.dtypes import BOOL, FLOAT32
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import Shape, broadcast_shapes, broadcasts_to, ceil_div
from ..engine import Tensor, TensorLike, as_tensor
from ..engine.autodiff import stop_gradient, vjp
from ..engine.custom_gradients import custom_grad
from .base import as_float_tensor, op, run
from .joining import concat
from .logic import where
from .matmul import matmul
from .normalization import softmax
from .slicing import split

__all__ = ["attention"]

# Past this many scores, queries go in blocks. A gradient holds about four such tensors at once.
_MOST_SCORES = 2**22
# A block with fewer rows would spend its time reading the keys.
_FEWEST_ROWS = 32


@op
def attention(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    mask: TensorLike | None = None,
    causal: bool = False,
    scale: TensorLike | None = None,
) -> Tensor:
    """softmax(scale * q @ k.T + mask) @ v, as PyTorch's `scaled_dot_product_attention`.

    q is [..., queries, depth], k is [..., keys, depth] and v is [..., keys, any depth]. Leading
    axes broadcast. k and v may have fewer heads (axis -3) than q; neighbouring heads of q then
    share one of theirs. `scale` defaults to 1 / sqrt(depth).

    `mask` broadcasts to [..., queries, keys]. It is bool, and true where a query may look, or
    float, and added. With `causal`, query `i` sees keys 0 to `i` only. A query that sees no key
    gives zeros. Long inputs go in blocks, so memory grows with the length, not with its square.
    """
    q, k, v = map(as_float_tensor, (q, k, v))
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ArgumentError(
            "q, k and v must be [..., queries, depth], [..., keys, depth] and [..., keys, any], "
            f"got shapes {q.shape}, {k.shape} and {v.shape}"
        )
    factor = as_float_tensor(max(q.shape[-1], 1) ** -0.5 if scale is None else scale)
    if factor.size != 1:
        raise ArgumentError(f"scale must be one number, got shape {factor.shape}")
    q = q * (factor.reshape(()) if factor.ndim else factor)

    sharing = _heads_per_key(q, k, v)
    leading = [x.shape[:-2] for x in (q, k, v)]
    if sharing > 1:
        leading[1:] = [(*shape[:-1], 1) for shape in leading[1:]]
    batch = broadcast_shapes(*leading)
    masks = [] if mask is None else [_as_mask(mask, (*batch, q.shape[-2], k.shape[-2]))]
    if sharing == 1:
        return _attend_in_blocks([q, k, v, *masks], causal=causal, batch=math.prod(batch))
    inputs = [_group_heads(x, k.shape[-3]) for x in (q, k, v, *masks)]
    y = _attend_in_blocks(inputs, causal=causal, batch=math.prod(batch))
    return y.reshape(batch + y.shape[-2:])


def _heads_per_key(q: Tensor, k: Tensor, v: Tensor) -> int:
    """How many heads of q share each head of k and v, where broadcasting does not cover that."""
    heads, key_heads, value_heads = ((1, *x.shape)[-3] for x in (q, k, v))
    is_grouped = 1 < key_heads == value_heads < heads and heads % key_heads == 0
    return heads // key_heads if is_grouped else 1


def _group_heads(x: Tensor, groups: int) -> Tensor:
    heads = (1, *x.shape)[-3]
    if heads == 1:
        return x.reshape(*x.shape[:-2], 1, *x.shape[-2:])
    return x.reshape(*x.shape[:-3], groups, heads // groups, *x.shape[-2:])


def _as_mask(given: TensorLike, scores: Shape) -> Tensor:
    mask = as_tensor(given)
    if mask.dtype not in (BOOL, FLOAT32):
        raise DTypeError(
            f"mask must be bool (true to attend) or float32 (added), got {mask.dtype}; "
            "for a mask of ones and zeros, pass mask != 0"
        )
    if not broadcasts_to(mask.shape, scores):
        raise ArgumentError(f"a mask of shape {mask.shape} does not broadcast to {scores}")
    return mask if mask.ndim >= 2 else mask.reshape(1, mask.size)


def _attend_in_blocks(inputs: list[Tensor], *, causal: bool, batch: int) -> Tensor:
    q, k, v, *masks = inputs
    keys = run("Transpose", [k], perm=[*range(k.ndim - 2), k.ndim - 1, k.ndim - 2])
    queries = q.shape[-2]
    rows = max(_MOST_SCORES // max(batch * k.shape[-2], 1), _FEWEST_ROWS)
    if queries <= rows:
        return _attend(q, keys, v, *masks, first_query=0 if causal else None)

    rows = ceil_div(queries, ceil_div(queries, rows))
    starts = range(0, queries, rows)
    sizes = [min(rows, queries - start) for start in starts]
    blocks = [split(x, sizes, -2) if x.shape[-2] > 1 else [x] * len(sizes) for x in (q, *masks)]
    results = []
    for start, q_block, *mask_blocks in zip(starts, *blocks, strict=True):
        attend = _recomputed(partial(_attend, first_query=start if causal else None))
        results.append(attend(q_block, keys, v, *mask_blocks))
    return concat(results, -2)


def _attend(
    q: Tensor, keys: Tensor, v: Tensor, mask: Tensor | None = None, *, first_query: int | None
) -> Tensor:
    """`keys` is k transposed. `first_query` is q's place in a causal sequence, if it is in one."""
    scores = matmul(q, keys)
    if mask is not None:
        scores = where(mask, scores, -math.inf) if mask.dtype is BOOL else scores + mask
    if first_query is not None:
        scores = run("CausalMask", [scores], first_query=first_query, hidden=-math.inf)
    if mask is None or not scores.size:
        return matmul(softmax(scores), v)
    # The softmax of a row of -inf is NaN, and so would its gradient be. Such rows get zeros.
    sees_any = stop_gradient(scores).max(-1, keep_dims=True) != -math.inf
    return where(sees_any, matmul(softmax(where(sees_any, scores, 0.0)), v), 0.0)


def _recomputed(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`function`, whose gradient runs it again rather than keep what it made along the way."""

    def with_pullback(*inputs: Tensor) -> tuple[Tensor, Callable[[Tensor], tuple[Any, ...]]]:
        # Only the last input, the mask, can be bool.
        floats = [x for x in inputs if x.dtype is FLOAT32]
        rest = inputs[len(floats) :]

        def pullback(dy: Tensor) -> tuple[Any, ...]:
            _, backward = vjp(lambda *primals: function(*primals, *rest), *floats)
            return (*backward(dy), *(None for _ in rest))

        return function(*map(stop_gradient, inputs)), pullback

    return custom_grad(with_pullback, linear=True)
