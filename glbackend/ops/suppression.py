"""Ops that prune a detector's overlapping boxes. They run on the host."""

from __future__ import annotations

import math

from ..engine import Tensor, TensorLike
from .base import op, run, run_many

__all__ = ["non_max_suppression", "non_max_suppression_padded", "non_max_suppression_with_score"]


@op
def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: int,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
) -> Tensor:
    """The indices of the best boxes, best first, leaving out those that overlap a better one.

    `boxes` is [n, 4], each two opposite corners (y1, x1, y2, x2), and `scores` is [n]. A box is
    dropped if its score is not above `score_threshold`, or if its intersection over union with
    a chosen box reaches `iou_threshold`.
    """
    return run(
        "NonMaxSuppressionV3",
        [boxes, scores],
        max_output_size=max_output_size,
        iou_threshold=iou_threshold,
        score_threshold=score_threshold,
    )


@op
def non_max_suppression_padded(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: int,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    pad_to_max_output_size: bool = False,
) -> tuple[Tensor, ...]:
    """Like `non_max_suppression`, giving (indices, their count). The padding is zeros."""
    return run_many(
        "NonMaxSuppressionV4",
        [boxes, scores],
        max_output_size=max_output_size,
        iou_threshold=iou_threshold,
        score_threshold=score_threshold,
        pad_to_max_output_size=pad_to_max_output_size,
    )


@op
def non_max_suppression_with_score(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: int,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    soft_nms_sigma: float = 0.0,
) -> tuple[Tensor, ...]:
    """Like `non_max_suppression`, giving (indices, their scores).

    With `soft_nms_sigma` above 0, each chosen box also multiplies the scores of the remaining
    ones by `exp(-iou**2 / (2 * soft_nms_sigma))`.
    """
    return run_many(
        "NonMaxSuppressionV5",
        [boxes, scores],
        max_output_size=max_output_size,
        iou_threshold=iou_threshold,
        score_threshold=score_threshold,
        soft_nms_sigma=soft_nms_sigma,
    )
