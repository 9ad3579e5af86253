from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ..table import case, normal, row, uniform
from .convolution import convolve
from .matmul import batch_matmul


def _finish(
    y: Array, bias: Array | None, slopes: Array | None, activation: str, alpha: float
) -> Array:
    z = y if bias is None else y + bias
    results: dict[str, Array] = {
        "linear": z,
        "relu": np.maximum(z, 0),
        "relu6": np.clip(z, 0, 6),
        "elu": np.where(z > 0, z, np.expm1(z)),
        "sigmoid": 1 / (1 + np.exp(-z)),
        "leakyrelu": np.where(z > 0, z, alpha * z),
        "prelu": z if slopes is None else np.where(z > 0, z, slopes * z),
    }
    return results[activation]


@row(
    "_FusedMatMul",
    case(normal(2, 3, 7), normal(1, 7, 5), normal(5), activation="relu"),
    case(normal(7, 3), normal(5, 7), normal(3, 1), transpose_a=True, transpose_b=True),
    case(normal(3, 7), normal(7, 5), None, normal(5), activation="prelu"),
    case(normal(3, 7), normal(7, 5), normal(), activation="sigmoid"),
    case(uniform(0, 1, 1, 300_001), uniform(0, 1, 300_001, 2), normal(2)).values_only(),
    second_order=True,
)
def fused_matmul(
    a: Array,
    b: Array,
    bias: Array | None = None,
    slopes: Array | None = None,
    activation: str = "linear",
    **attrs: Any,
) -> Array:
    return _finish(batch_matmul(a, b, **attrs), bias, slopes, activation, 0.2)


def fused_convolution(
    x: Array,
    filter: Array,
    bias: Array | None = None,
    slopes: Array | None = None,
    activation: str = "linear",
    leakyrelu_alpha: float = 0.2,
    **attrs: Any,
) -> Array:
    if attrs.get("data_format") == "NCHW":
        bias, slopes = (None if item is None else item[:, None, None] for item in (bias, slopes))
    return _finish(convolve(x, filter, **attrs), bias, slopes, activation, leakyrelu_alpha)


_SAME: dict[str, Any] = {"strides": 1, "pad": "same"}

row(
    "FusedConv2D",
    case(normal(2, 5, 7, 3), normal(3, 3, 3, 5), normal(5), activation="relu6", **_SAME),
    case(
        normal(2, 3, 5, 3),
        normal(2, 2, 3, 3),
        normal(3),
        normal(3),
        activation="prelu",
        data_format="NCHW",
        **_SAME,
    ),
    case(uniform(0, 1, 1, 1, 1, 300_001), uniform(0, 1, 1, 1, 300_001, 1), **_SAME).values_only(),
    second_order=True,
)(fused_convolution)

row(
    "FusedDepthwiseConv2D",
    case(normal(2, 5, 7, 3), normal(3, 3, 3, 2), normal(6), activation="elu", **_SAME),
    case(
        normal(1, 5, 7, 4),
        normal(3, 3, 4, 1),
        activation="leakyrelu",
        leakyrelu_alpha=-0.3,
        **_SAME,
    ),
    case(
        uniform(0, 1, 1, 66_002, 1, 1), uniform(0, 1, 66_001, 1, 1, 1), strides=1, pad="valid"
    ).values_only(),
    second_order=True,
)(partial(fused_convolution, depthwise=True))
