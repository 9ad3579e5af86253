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
    eligible = np.flatnonzero(all_scores > least_score)
    ranking = eligible[np.argsort(-all_scores[eligible], kind="stable")]  # ties by index
    with np.errstate(all="ignore"):
        if sigma:
            soft = (limit, most_overlap, least_score, sigma)
            return _select_softly(boxes.numpy(), all_scores, ranking, *soft)
        chosen = _select_in_order(boxes.numpy(), ranking, limit, most_overlap)
    return chosen, all_scores[chosen].tolist()


def _select_in_order(boxes: Array, ranking: Array, limit: int, most_overlap: float) -> list[int]:
    """Scores do not change, so a batch of boxes can be compared with each other at once."""
    chosen: list[int] = []
    for start in range(0, len(ranking), _BATCH):
        if len(chosen) >= limit:
            break
        batch = ranking[start : start + _BATCH]
        table = _table_of(boxes[batch])
        is_free = (_overlaps(_table_of(boxes[chosen]), table) < most_overlap).all(axis=0)
        batch, table = batch[is_free], table[:, is_free]
        spares, is_free = _overlaps(table, table) < most_overlap, np.ones(len(batch), bool)
        for place, index in enumerate(batch.tolist()):
            if is_free[place]:
                chosen.append(index)
                is_free &= spares[place]
    return chosen[:limit]


def _select_softly(
    boxes: Array,
    scores: Array,
    ranking: Array,
    limit: int,
    most_overlap: float,
    least_score: float,
    sigma: float,
) -> tuple[list[int], list[float]]:
    # Positive scores only fall, so a few of the best boxes usually settle the answer.
    count = len(ranking) if (scores[ranking] < 0).any() else 8 * limit + 1
    while True:
        cutoff = scores[ranking[count]] if count < len(ranking) else -np.inf
        indices = np.sort(ranking[scores[ranking] > cutoff])
        live_scores, table = scores[indices], _table_of(boxes[indices])
        chosen: list[int] = []
        kept: list[float] = []
        while len(indices) and len(chosen) < limit:
            best = int(live_scores.argmax())  # the lowest index, in a tie
            chosen.append(indices[best])
            kept.append(live_scores[best])
            (overlaps,) = _overlaps(table[:, best, None], table)
            live_scores = live_scores * np.exp(-0.5 / sigma * overlaps**2)
            keep = (overlaps < most_overlap) & (live_scores > least_score)
            keep[best] = False
            indices, live_scores, table = indices[keep], live_scores[keep], table.compress(keep, 1)
        if cutoff == -np.inf or (len(chosen) == limit and min(kept, default=np.inf) > cutoff):
            return chosen, kept
        count *= 4


def _table_of(boxes: Array) -> Array:
    """A column for each box. The rows are top, left, bottom, right and area."""
    corners = boxes.T.astype(np.float64)
    low, high = np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])
    return np.vstack([low, high, (high - low).prod(axis=0)])


def _overlaps(rows: Array, columns: Array) -> Array:
    """The matrix of intersection over union, for two tables of boxes."""
    own, other = rows[:, :, None], columns[:, None]
    height, width = np.maximum(np.minimum(own[2:4], other[2:4]) - np.maximum(own[:2], other[:2]), 0)
    shared = height * width
    ratios: Array = np.fmax(shared / (own[4] + other[4] - shared), 0)  # empty boxes give 0, not NaN
    return ratios
