"""Making several random seeds from one."""

from __future__ import annotations

import hashlib

import numpy as np

from ..common.errors import DTypeError
from ..common.shapes import as_int
from ..engine import Tensor, backend
from ..kernels.random import as_seed
from .base import op
from .random import Seed
from .slicing import unstack

__all__ = ["split_seed"]


@op
def split_seed(seed: Seed, count: int = 2) -> list[Tensor]:
    """Make `count` int32 scalar seeds from one, for draws that must not be alike.

    A loop of `seed, other = split_seed(seed)` repeats only after 2^32 steps.
    """
    parent, count = as_seed(backend(), seed), as_int(count, "count", minimum=0)
    if parent.dtype != "int32" or parent.size != 1:
        raise DTypeError(
            f"seed must be an int32 scalar, got {parent.dtype} of shape {parent.shape}"
        )
    backend().check_size(count)
    # Each child is a step of its own linear congruential generator, which has the full period if
    # its factor is 1 modulo 4 and its increment is odd. A hash would cycle in about 2^16 steps.
    # The random ops encrypt a seed, so children need only differ, not look unrelated.
    bits = np.frombuffer(hashlib.shake_128(b"split_seed").digest(8 * count), "<i4")
    return unstack(parent.reshape(()) * (bits[0::2] & ~3 | 1) + (bits[1::2] | 1))
