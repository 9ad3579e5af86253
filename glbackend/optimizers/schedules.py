"""Learning-rate schedules, with Optax's names and arguments.

A schedule is a function from the number of steps taken to a rate. It works on tensors, so it runs
inside `jit`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import ops
from ..common.errors import ArgumentError
from ..common.pickling import reduced
from ..common.shapes import as_float, as_int
from ..engine import Tensor, TensorLike
from ..ops.base import as_float_tensor

Schedule = Callable[[TensorLike], Tensor]


class _Schedule(partial[Tensor]):
    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(_named_schedule, self.func.__name__.lstrip("_"), self.keywords)


def _named_schedule(name: str, settings: dict[str, Any]) -> Schedule:
    forms: dict[str, Any] = {"linear": _linear, "cosine": _cosine, "joined": _joined}
    return _Schedule(forms[name], **settings)


def linear_schedule(init_value: float, end_value: float, transition_steps: int) -> Schedule:
    """Go in a straight line from `init_value` to `end_value`, and stay there: a warm-up."""
    return _Schedule(
        _linear,
        start=as_rate(init_value, "init_value"),
        end=as_rate(end_value, "end_value"),
        steps=as_int(transition_steps, "transition_steps", minimum=0),
    )


def cosine_decay_schedule(init_value: float, decay_steps: int, alpha: float = 0.0) -> Schedule:
    """Fall along half a cosine from `init_value` to `alpha * init_value`, and stay there."""
    start = as_rate(init_value, "init_value")
    steps = as_int(decay_steps, "decay_steps", minimum=1)
    return _Schedule(_cosine, start=start, end=as_rate(alpha, "alpha") * start, steps=steps)


def warmup_cosine_decay_schedule(
    init_value: float,
    peak_value: float,
    warmup_steps: int,
    decay_steps: int,
    end_value: float = 0.0,
) -> Schedule:
    """Rise in a straight line to `peak_value`, then fall along half a cosine to `end_value`.

    `decay_steps` is the length of the whole, warm-up included.
    """
    peak, boundary = as_rate(peak_value, "peak_value"), as_int(warmup_steps, "warmup_steps", 0)
    steps = as_int(decay_steps, "decay_steps", minimum=boundary + 1) - boundary
    return _Schedule(
        _joined,
        first=linear_schedule(init_value, peak, boundary),
        second=_Schedule(_cosine, start=peak, end=as_rate(end_value, "end_value"), steps=steps),
        boundary=boundary,
    )


def as_rate(value: float, name: str) -> float:
    if not 0 <= (number := as_float(value, name)) < math.inf:
        raise ArgumentError(f"{name} must be finite and not negative, got {value}")
    return number


# Schedules are partial applications of these, not closures, so that an optimiser still pickles.


def _linear(step: TensorLike, *, start: float, end: float, steps: int) -> Tensor:
    done = _progress(step, steps)
    return start * (1 - done) + end * done


def _cosine(step: TensorLike, *, start: float, end: float, steps: int) -> Tensor:
    # This is (1 + cos(pi * done)) / 2, in a form that does not cancel near the end.
    left = ops.square(ops.sin((1 - _progress(step, steps)) * (math.pi / 2)))
    return end + (start - end) * left


def _joined(step: TensorLike, *, first: Schedule, second: Schedule, boundary: int) -> Tensor:
    step = as_float_tensor(step)
    return ops.where(step < boundary, first(step), second(step - boundary))


def _progress(step: TensorLike, steps: int) -> Tensor:
    step = as_float_tensor(step)
    return ops.clip_by_value(step / steps, 0, 1) if steps else ops.ones_like(step)
