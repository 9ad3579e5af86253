from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ..table import case, row, uniform

_BOXES = (uniform(0, 1, 61, 4), uniform(0, 1, 61))


def _overlap(a: Array, b: Array) -> float:
    shared = 1.0
    for axis in (0, 1):
        (a_low, a_high), (b_low, b_high) = sorted(a[axis::2]), sorted(b[axis::2])
        shared *= max(0, min(a_high, b_high) - max(a_low, b_low))
    areas = sum(abs((box[2] - box[0]) * (box[3] - box[1])) for box in (a, b))
    return shared and float(shared / (areas - shared))


@row(
    "NonMaxSuppressionV5",
    case(*_BOXES, max_output_size=30, iou_threshold=0.6, score_threshold=0.1, soft_nms_sigma=0.2),
    case(*_BOXES, max_output_size=5),
)
def with_scores(
    boxes: Array,
    scores: Array,
    max_output_size: int,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    soft_nms_sigma: float = 0.0,
) -> list[Array]:
    chosen: dict[int, float] = {}

    def score_now(box: int) -> float:
        overlaps = np.array([_overlap(boxes[box], boxes[other]) for other in chosen])
        if box in chosen or (overlaps >= iou_threshold).any():
            return -math.inf
        return float(scores[box] * np.exp(-overlaps @ overlaps / (2 * soft_nms_sigma or np.inf)))

    for _ in range(max_output_size):
        best = max(range(len(boxes)), key=score_now)
        if score_now(best) > score_threshold:
            chosen[best] = score_now(best)
    return [np.array(list(chosen), int), np.array(list(chosen.values()))]


@row(
    "NonMaxSuppressionV3",
    case(*_BOXES, max_output_size=30, iou_threshold=0.2, score_threshold=0.3),
    case(np.zeros((3, 4)), np.ones(3), max_output_size=2),
)
def indices(boxes: Array, scores: Array, **attrs: Any) -> Array:
    return with_scores(boxes, scores, **attrs)[0]


@row(
    "NonMaxSuppressionV4",
    case(*_BOXES, max_output_size=25, iou_threshold=0.1, pad_to_max_output_size=True),
    case(*_BOXES, max_output_size=25, iou_threshold=0.1, pad_to_max_output_size=False),
)
def padded(boxes: Array, scores: Array, pad_to_max_output_size: bool, **attrs: Any) -> list[Array]:
    found = indices(boxes, scores, **attrs)
    padding = attrs["max_output_size"] - len(found) if pad_to_max_output_size else 0
    return [np.pad(found, (0, padding)), np.array(len(found))]
