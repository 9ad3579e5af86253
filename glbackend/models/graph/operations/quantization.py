"""The rounding that quantisation-aware training leaves in a graph. TF.js skips it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .... import ops
from ....common.errors import ArgumentError
from ....engine.autodiff import stop_gradient
from ...runtime import Value
from ...runtime.needs import Number
from .registry import operation


@operation("FakeQuantWithMinMaxVars")
def fake_quantize(
    x: Value, minimum: Number, maximum: Number, *, num_bits: int = 8, narrow_range: bool = False
) -> Any:
    """Round to evenly spaced levels. The range first shifts a little, so that zero is a level."""
    # In float32 on the host, as in TensorFlow: in a symmetric range zero lies midway between two
    # levels, and the last bit decides which way the range shifts.
    low, high = np.float32(minimum), np.float32(maximum)
    if not 2 <= num_bits <= 16:
        raise ArgumentError(f"num_bits must be from 2 to 16, got {num_bits}")
    if low == high == 0:  # a range that was never measured
        return ops.zeros_like(x)
    if not -np.inf < low < high < np.inf:
        raise ArgumentError(f"its range must be finite and rising, got {low} to {high}")
    first, last = int(narrow_range), 2**num_bits - 1
    step = (high - low) / np.float32(last - first)
    zero = int(np.clip(float(np.float32(first) - low / step), first, last) + 0.5)
    clipped = ops.clip_by_value(x, (first - zero) * float(step), (last - zero) * float(step))
    rounded = ops.floor(clipped / float(step) + 0.5) * float(step)
    return clipped + stop_gradient(rounded - clipped)  # the gradient ignores the rounding
