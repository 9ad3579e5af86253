"""Non-maximum suppression. How many boxes survive depends on the data, so it runs on the host."""

from __future__ import annotations

import math

import numpy as np

from ..common.dtypes import FLOAT32, INT32, NUMBER, Array
from ..common.errors import ArgumentError
from ..common.shapes import as_float, as_int, check_rank, check_shape
from ..engine import Backend, Tensor, register_kernel
from .primitives.remap import pad_to

_BATCH = 64  # boxes
_Chosen = tuple[list[int], list[float]]  # boxes, and their scores


@register_kernel("NonMaxSuppressionV3", dtypes=NUMBER, host=True)
def non_max_suppression_v3(
    backend: Backend,
    boxes: Tensor,
    scores: Tensor,
    *,
    max_output_size: int,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
) -> Tensor:
    indices, _ = _select(boxes, scores, max_output_size, iou_threshold, score_threshold)
    return backend.upload(indices, INT32)


@register_kernel("NonMaxSuppressionV4", dtypes=NUMBER, host=True)
def non_max_suppression_v4(
    backend: Backend,
    boxes: Tensor,
    scores: Tensor,
    *,
    max_output_size: int,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    pad_to_max_output_size: bool = False,
) -> list[Tensor]:
    indices, _ = _select(boxes, scores, max_output_size, iou_threshold, score_threshold)
    selected = backend.upload(indices, INT32)
    if pad_to_max_output_size:
        selected = pad_to(backend, selected, (int(max_output_size),))
    return [selected, backend.upload(len(indices), INT32)]


@register_kernel("NonMaxSuppressionV5", dtypes=NUMBER, host=True)
def non_max_suppression_v5(
    backend: Backend,
    boxes: Tensor,
    scores: Tensor,
    *,
    max_output_size: int,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    soft_nms_sigma: float = 0.0,
) -> list[Tensor]:
    indices, kept_scores = _select(
        boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma
    )
    return [backend.upload(indices, INT32), backend.upload(kept_scores, FLOAT32)]


def _select(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: int,
    iou_threshold: float,
    score_threshold: float,
    soft_nms_sigma: float = 0.0,
) -> tuple[list[int], list[float]]:
    """Take the best box, drop or weaken those that overlap it, and repeat."""
    check_rank(scores.shape, "scores", 1)
    check_shape(boxes.shape, "boxes", (scores.size, 4))
    limit = as_int(max_output_size, "max_output_size", minimum=0)
    least_score = as_float(score_threshold, "score_threshold")
    if not 0 <= (most_overlap := as_float(iou_threshold, "iou_threshold")) <= 1:
        raise ArgumentError(f"iou_threshold must be from 0 to 1, got {iou_threshold}")
    if not (sigma := as_float(soft_nms_sigma, "soft_nms_sigma")) >= 0:
        raise ArgumentError(f"soft_nms_sigma must be at least 0, got {soft_nms_sigma}")

    all_scores = scores.numpy().astype(np.float64)
    all_boxes, eligible = boxes.numpy(), np.flatnonzero(all_scores > least_score)
    ranked = np.sort(all_scores[eligible])
    # Positive scores only fall, so a few of the best boxes usually settle the answer.
    count = len(ranked) if sigma and (ranked < 0).any() else 8 * limit + 1
    while True:
        cutoff = ranked[-count - 1] if count < len(ranked) else -np.inf
        indices = eligible[all_scores[eligible] > cutoff]
        with np.errstate(all="ignore"):
            best = _table_of(all_boxes[indices]), all_scores[indices], limit, most_overlap
            places, kept = _weaken(*best, least_score, sigma) if sigma else _drop(*best)
        if cutoff == -np.inf or (len(places) == limit and min(kept, default=np.inf) > cutoff):
            return indices[places].tolist(), kept
        count *= 4


def _drop(table: Array, scores: Array, limit: int, most_overlap: float) -> _Chosen:
    """The scores do not change, so a batch of boxes can be compared with each other at once."""
    ranking = np.argsort(-scores, kind="stable")
    chosen: list[int] = []
    for start in range(0, len(ranking), _BATCH):
        if len(chosen) >= limit:
            break
        batch = ranking[start : start + _BATCH]
        batch = batch[(_overlaps(table[:, chosen], table[:, batch]) < most_overlap).all(axis=0)]
        spares = _overlaps(table[:, batch], table[:, batch]) < most_overlap
        is_free = np.ones(len(batch), bool)
        for place, box in enumerate(batch.tolist()):
            if is_free[place]:
                chosen.append(box)
                is_free &= spares[place]
    return chosen[:limit], scores[chosen[:limit]].tolist()


def _weaken(
    table: Array, scores: Array, limit: int, most_overlap: float, least_score: float, sigma: float
) -> _Chosen:
    places = np.arange(len(scores))
    chosen: list[int] = []
    kept: list[float] = []
    while len(places) and len(chosen) < limit:
        best = int(scores.argmax())  # the lowest index, in a tie
        chosen.append(places[best])
        kept.append(scores[best])
        (overlaps,) = _overlaps(table[:, best, None], table)
        scores = scores * np.exp(-0.5 / sigma * overlaps**2)
        keep = (overlaps < most_overlap) & (scores > least_score)
        keep[best] = False
        places, scores, table = places[keep], scores[keep], table.compress(keep, 1)
    return chosen, kept


def _table_of(boxes: Array) -> Array:
    """A column for each box. The rows are top, left, bottom, right and area."""
    corners = boxes.T.astype(np.float64)
    low, high = np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])
    return np.vstack([low, high, (high - low).prod(axis=0)])


def _overlaps(rows: Array, columns: Array) -> Array:
    """The matrix of intersection over union, for two tables of boxes."""
    # Indexing leaves a table's rows strided, which NumPy is slow to broadcast over.
    own, other = np.ascontiguousarray(rows)[:, :, None], np.ascontiguousarray(columns)[:, None]
    height, width = np.maximum(np.minimum(own[2:4], other[2:4]) - np.maximum(own[:2], other[:2]), 0)
    shared = height * width
    ratios: Array = np.fmax(shared / (own[4] + other[4] - shared), 0)  # empty boxes give 0, not NaN
    return ratios
