"""Measures what a computation would cost, without drawing, so that any size is cheap to try."""

from dataclasses import dataclass

import glbackend as gb
from glbackend.dtypes import as_dtype
from glbackend.engine.state import state
from glbackend.engine.storage import Storage


@dataclass
class Cost:
    """`work` sums `Description.work`. `largest` is the most elements that one pass writes."""

    passes: int = 0
    work: int = 0
    largest: int = 0

    def execute(self, work):
        description, output = work.description, work.output
        gb.backend().layout_for(output.size, output.dtype, description.block_texels)  # may refuse
        self.passes += 1
        self.work += description.work
        self.largest = max(self.largest, output.size)


def blank(*shape, dtype="float32"):
    """A tensor that has no values, and takes no memory."""
    return gb.Tensor(Storage(gb.backend()), shape, as_dtype(dtype))


def cost_of(function, *arguments):
    """Return the function's result, whose tensors have no values, and its `Cost`."""
    cost, outer = Cost(), state.recorder
    try:
        state.recorder = cost
        return function(*arguments), cost
    finally:
        state.recorder = outer
