"""Attention of a few queries over a cache with room to spare, of which only the used part is read.

The cache is in two parts, `settled` and `recent`, each [batch, shared heads, slots, depth].
`spans` is [batch, queries, 4]: the first and the end slot that a query sees in either part.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..common.dtypes import FLOAT, FLOAT32
from ..common.errors import ArgumentError
from ..common.shapes import Shape, ceil_div, check_rank, check_shape
from ..engine import Backend, Tensor, forms, register_kernel
from ..glsl import Define, GPGPUProgram, Size

_SHORTEST_CHUNK = 32  # slots


@dataclass(frozen=True, kw_only=True)
class _CacheProgram(GPGPUProgram):
    """attention/spans.glsl explains the fields."""

    output_shape: Shape
    queries: Size[int]
    heads: Size[int]
    sharers: Size[int]
    depth_texels: Size[int]
    settled_slots: Size[int]
    recent_slots: Size[int]


@dataclass(frozen=True, kw_only=True)
class CacheScoresProgram(_CacheProgram):
    shader = "attention/scores.glsl"
    variable_names = ("q", "settled", "recent", "spans")

    @property
    def loop_steps(self) -> int:
        return self.depth_texels + 2


@dataclass(frozen=True, kw_only=True)
class CacheChunksProgram(_CacheProgram):
    shader = "attention/chunks.glsl"
    variable_names = ("scores", "settled", "recent", "spans")
    exact = True  # sums and statistics
    chunk: Define[int]
    chunks: Size[int]
    settled_chunks: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.chunk // 4 + 2


@dataclass(frozen=True)
class MergeChunksProgram(GPGPUProgram):
    shader = "attention/merge.glsl"
    variable_names = ("parts", "sinks")
    output_shape: Shape
    queries: Size[int]
    heads: Size[int]
    depth_texels: Size[int]
    chunks: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.chunks


def _fields(rows: Tensor, settled: Tensor, recent: Tensor, spans: Tensor) -> dict[str, Any]:
    for name, x in (("the first input", rows), ("settled", settled), ("recent", recent)):
        check_rank(x.shape, name, 4)
    (batch, queries, heads, _), (_, shared, slots, depth) = rows.shape, recent.shape
    check_shape(spans.shape, "spans", (batch, queries, 4))
    for name, x in (("settled", settled), ("recent", recent)):
        check_shape(x.shape, name, (batch, shared, x.shape[2], depth))
        if not x.size or x.shape[2] % 4 or depth % 4 or heads % shared:
            raise ArgumentError(
                f"{name} has shape {x.shape}, but its slots and depth must be positive multiples "
                f"of 4, and its heads must divide {heads}"
            )
    return {
        "queries": queries,
        "heads": heads,
        "sharers": heads // shared,
        "depth_texels": depth // 4,
        "settled_slots": settled.shape[2],
        "recent_slots": slots,
    }


@register_kernel("CacheScores", dtypes=FLOAT, indices=("spans",), form=forms.LeadingBatch())
def cache_scores(
    backend: Backend, q: Tensor, settled: Tensor, recent: Tensor, spans: Tensor
) -> Tensor:
    """From q [batch, queries, heads, depth], a score for each slot of both parts of the keys."""
    fields = _fields(q, settled, recent, spans)
    check_shape(q.shape, "q", (*q.shape[:3], recent.shape[3]))
    shape = (*q.shape[:3], settled.shape[2] + recent.shape[2])
    program = CacheScoresProgram(output_shape=shape, **fields)
    return backend.run_webgl_program(program, [q, settled, recent, spans])


@register_kernel("CacheAttend", dtypes=FLOAT, indices=("spans",), form=forms.LeadingBatch())
def cache_attend(
    backend: Backend, scores: Tensor, settled: Tensor, recent: Tensor, spans: Tensor, sinks: Tensor
) -> Tensor:
    """The values, weighted by a softmax of the spans' scores and of `sinks` [batch, heads]."""
    fields = _fields(scores, settled, recent, spans)
    rows, depth, slots = scores.shape[:3], recent.shape[3], settled.shape[2] + recent.shape[2]
    check_shape(scores.shape, "scores", (*rows, slots))
    check_shape(sinks.shape, "sinks", (rows[0], rows[2]))
    # About as many chunks as slots in each, so that neither pass has a long loop.
    chunk = max(_SHORTEST_CHUNK, 1 << (slots.bit_length() + 1) // 2)
    counts = [ceil_div(part.shape[2], chunk) for part in (settled, recent)]
    by_chunk = CacheChunksProgram(
        output_shape=(*rows, sum(counts), depth + 4),
        chunk=chunk,
        chunks=sum(counts),
        settled_chunks=counts[0],
        **fields,
    )
    parts = backend.run_webgl_program(by_chunk, [scores, settled, recent, spans])
    merge = MergeChunksProgram((*rows, depth), rows[1], rows[2], depth // 4, sum(counts))
    return backend.run_webgl_program(merge, [parts, sinks], FLOAT32)
