from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..table import case, normal, row

# For two sequences of two queries. The last sees nothing.
_SPANS = np.array([[[0, 70, 0, 3], [33, 38, 0, 0]], [[0, 0, 2, 8], [0, 0, 0, 0]]])
_CACHE = (normal(2, 2, 72, 12), normal(2, 2, 8, 12))


def _joined(settled: Array, recent: Array, spans: Array, heads: int) -> tuple[Array, Array]:
    """The cache with a head for each of the queries' own, and which slots each query sees."""
    seen = [
        (np.arange(part.shape[2]) >= first) & (np.arange(part.shape[2]) < end)
        for part, (first, end) in zip(
            (settled, recent),
            spans.transpose(2, 0, 1).reshape(2, 2, *spans.shape[:2], 1, 1),
            strict=True,
        )
    ]
    cache = np.concatenate([settled, recent], 2).repeat(heads // settled.shape[1], 1)
    return cache, np.concatenate(seen, -1)


@row("CacheScores", case(normal(2, 2, 6, 12), *_CACHE, _SPANS))
def cache_scores(q: Array, settled: Array, recent: Array, spans: Array) -> Array:
    keys, seen = _joined(settled, recent, spans, q.shape[2])
    return np.where(seen, np.einsum("bqhd,bhkd->bqhk", q, keys), 0)


@row(
    "CacheAttend",
    case(normal(2, 2, 6, 80), *_CACHE, _SPANS, normal(2, 6)),
    case(lambda rng: rng.normal(0, 50, (2, 2, 2, 80)), *_CACHE, _SPANS, np.full((2, 2), -np.inf)),
)
def cache_attend(scores: Array, settled: Array, recent: Array, spans: Array, sinks: Array) -> Array:
    values, seen = _joined(settled, recent, spans, scores.shape[2])
    weights = np.where(seen, np.exp(scores), 0)
    totals = weights.sum(-1, keepdims=True) + np.exp(sinks)[:, None, :, None]
    result: Array = np.einsum("bqhk,bhkd->bqhd", weights / np.where(totals, totals, 1), values)
    return result
