"""Resizing, cropping, warping and non-maximum suppression."""

from __future__ import annotations

import math
from typing import Any

from ....common.dtypes import FLOAT32
from ....engine import tensor
from ...runtime import Value, int32, integer, integers, kernel, scalar
from ...runtime.needs import Ints, Number
from .registry import Operation, define, operation


def _resize(name: str, as_float: bool) -> Operation:
    return lambda images, size, *, align_corners=False, half_pixel_centers=False: kernel(
        name,
        tensor(images, FLOAT32 if as_float else None),
        size=size,
        align_corners=align_corners,
        half_pixel_centers=half_pixel_centers,
    )


@operation("CropAndResize")
def crop_and_resize(
    image: Value,
    boxes: Value,
    box_indices: Value,
    size: Ints,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Any:
    return kernel(
        "CropAndResize",
        tensor(image, FLOAT32),
        boxes,
        box_indices,
        crop_size=size,
        method=method.lower(),
        extrapolation_value=extrapolation_value,
    )


@operation("ImageProjectiveTransformV3")
def transform(
    images: Value,
    transforms: Value,
    size: Ints,
    fill_value: Number,
    *,
    interpolation: str = "NEAREST",
    fill_mode: str = "CONSTANT",
) -> Any:
    source = tensor(images)
    result = kernel(
        "Transform",
        tensor(source, FLOAT32),
        transforms,
        output_shape=size,
        fill_value=fill_value,
        interpolation=interpolation.lower(),
        fill_mode=fill_mode.lower(),
    )
    return tensor(result, source.dtype)


def _limits(count: Value, overlap: Value, score: Value | None = None) -> dict[str, Any]:
    return {
        "max_output_size": integer(count),
        "iou_threshold": scalar(overlap),
        "score_threshold": -math.inf if score is None else scalar(score),
    }


@operation("NonMaxSuppressionV5", host=True)
def soft_suppression(
    boxes: Value,
    scores: Value,
    count: Value,
    overlap: Value,
    score: Value,
    sigma: Value,
    *,
    pad_to_max_output_size: bool = False,
) -> list[Any]:
    limits = _limits(count, overlap, score)
    chosen = kernel("NonMaxSuppressionV5", boxes, scores, **limits, soft_nms_sigma=scalar(sigma))
    found = chosen[0].size
    if pad_to_max_output_size:
        paddings = [[0, integer(count) - found]]
        chosen = [kernel("PadV2", item, paddings=paddings, constant_value=0) for item in chosen]
    return [*chosen[:2], int32(found)]


define(
    {
        "ResizeBilinear": _resize("ResizeBilinear", as_float=True),
        "ResizeNearestNeighbor": _resize("ResizeNearestNeighbor", as_float=False),
    },
    takes={"size": integers},
)


@operation("NonMaxSuppressionV4", host=True)
def padded_suppression(
    boxes: Value, scores: Value, *limits: Value, pad_to_max_output_size: bool = False
) -> Any:
    attrs = {**_limits(*limits), "pad_to_max_output_size": pad_to_max_output_size}
    return kernel("NonMaxSuppressionV4", boxes, scores, **attrs)


@operation("NonMaxSuppressionV2 NonMaxSuppressionV3", host=True)
def suppression(boxes: Value, scores: Value, *limits: Value) -> Any:
    return kernel("NonMaxSuppressionV3", boxes, scores, **_limits(*limits))
