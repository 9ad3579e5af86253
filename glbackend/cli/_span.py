"""The option `--range`: the values that stand for black and white in a model's pictures."""

from __future__ import annotations

import argparse
import math
from collections.abc import Sequence

from ..common.dtypes import FLOAT32, DType
from ..common.errors import ArgumentError


def add_span_option(options: argparse._ActionsContainer) -> None:
    options.add_argument(
        "--range",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="the values of black and white (default: 0 1, or 0 255 for integer inputs)",
    )


def span_for(dtype: DType, given: Sequence[float] | None) -> tuple[float, float]:
    low, high = given or (0, 1 if dtype is FLOAT32 else 255)
    if not 0 < abs(high - low) < math.inf:
        raise ArgumentError("--range needs two different, finite values")
    return float(low), float(high)
