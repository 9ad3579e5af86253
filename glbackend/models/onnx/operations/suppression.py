"""Non-maximum suppression, for each class of each batch item."""

from __future__ import annotations

import itertools
import math

import numpy as np

from .... import ops
from ....common.dtypes import Array
from ....common.shapes import check_rank, check_shape
from ...runtime import Value, inspected, integer, scalar
from .registry import operation


@operation("NonMaxSuppression", host=True)
def suppress(
    boxes: Value,
    scores: Value,
    most: Value | None = None,
    overlap: Value | None = None,
    least_score: Value | None = None,
    *,
    center_point_box: int = 0,
) -> Array:
    """Each row of the result is a batch item, a class and a box."""
    check_rank(scores.shape, "scores", 3)
    check_shape(boxes.shape, "boxes", (len(scores), scores.shape[2], 4))
    corners, values = inspected(boxes), inspected(scores)
    if center_point_box:
        centres, halves = corners[..., :2], corners[..., 2:] / 2
        corners = np.concatenate([centres - halves, centres + halves], -1)
    limit = min(0 if most is None else max(integer(most), 0), scores.shape[2])
    threshold = -math.inf if least_score is None else scalar(least_score)
    allowed = np.float32(0 if overlap is None else scalar(overlap))
    rows = []
    for item, kind in itertools.product(*map(range, scores.shape[:2])):
        eligible = np.flatnonzero(values[item, kind] > threshold)
        found, ranks = corners[item, eligible], values[item, kind, eligible]
        if allowed == 1 or eligible.size < 2:  # nothing can be suppressed
            kept = np.argsort(-ranks, kind="stable")[:limit]
        else:  # the kernel also drops a box whose overlap equals its threshold, and ONNX does not
            just_above = float(np.nextafter(allowed, np.float32(2)))
            kept = ops.non_max_suppression(found, ranks, limit, just_above).numpy()
        rows += [(item, kind, box) for box in eligible[kept]]
    return np.array(rows, np.int64).reshape(-1, 3)
