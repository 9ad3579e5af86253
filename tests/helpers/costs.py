"""Measures what a computation would cost, without drawing, so that any size is cheap to try."""

from dataclasses import dataclass

import glbackend as gb
from glbackend.common.dtypes import as_dtype
from glbackend.engine.calls import evaluate
from glbackend.engine.state import run_with
from glbackend.engine.storage import StandIn, Storage
from glbackend.glsl import Description


@dataclass
class Cost:
    """`work` sums `Description.work`. `largest` is the most elements that one pass writes."""

    passes: int = 0
    work: int = 0
    largest: int = 0

    kernel_name, is_eager, is_unlimited, may_be_differentiated = None, False, False, False

    def __post_init__(self):
        self.device_profile, self.tracer = gb.backend().device_profile, self

    def handle(self, call, below):
        return evaluate(call, self)

    def speaks_for(self, tensor_id, tape):
        return False

    def note_check(self, witness, complaint):
        pass

    def note(self, work, inputs, shape, dtype):
        if not isinstance(work, Description):
            return gb.Tensor(work.run(gb.backend(), *inputs).storage, shape, dtype)
        self.device_profile.output_of(work, dtype.is_integer)  # may refuse
        self.passes += 1
        self.work += work.work
        self.largest = max(self.largest, work.size)
        return blank(*shape, dtype=dtype)


def blank(*shape, dtype="float32"):
    """A tensor that has no values, and takes no memory."""
    return gb.Tensor(
        Storage(gb.backend(), StandIn("jit", may_be_differentiated=False)), shape, as_dtype(dtype)
    )


def cost_of(function, *arguments):
    """Return the function's result, whose tensors have no values, and its `Cost`."""
    cost = Cost()
    return run_with((cost,), function, *arguments), cost
