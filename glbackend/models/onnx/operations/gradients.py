"""Ops that pass a value on, and say what happens to its gradient. `from_torch` writes them.

A file that uses them also defines them as functions, so that other runtimes can run it.
"""

from __future__ import annotations

from typing import Any, NoReturn

from .... import ops
from ....common.errors import GradientError
from ....common.shapes import as_axis
from ....engine import Tensor
from ....engine.autodiff import stop_gradient
from ....engine.custom_gradients import custom_grad
from ...runtime import Value
from .registry import EVERY, operation

DOMAIN = "glbackend"
# Each op's inputs and attributes.
MARKERS = {
    "StopGradient": (["x"], []),
    "RefuseGradient": (["x", "source"], ["cause"]),
    "FirstOfTies": (["x"], ["axis", "largest"]),
}


@operation(f"{DOMAIN}.StopGradient", fixed=EVERY)
def without_gradient(x: Value) -> Any:
    return stop_gradient(x) if isinstance(x, Tensor) else x


@operation(f"{DOMAIN}.RefuseGradient")
def refuse_gradient(x: Value, source: Value, *, cause: str) -> Any:
    """`x`, which follows from `source` by a rule that the file does not hold."""

    def refuse(dy: Tensor) -> NoReturn:
        raise GradientError(f"the model has no gradient here: {cause}; write it with `detach`")

    return custom_grad(lambda x, source: (x, refuse))(x, source)


@operation(f"{DOMAIN}.FirstOfTies")
def first_of_ties(x: Value, *, axis: int, largest: int) -> Any:
    """`x` for a maximum or a minimum. What that shares among ties goes to the first of them."""
    place = as_axis(axis, x.ndim)

    def pullback(dy: Tensor) -> Tensor:
        first = ops.expand_dims((ops.argmax if largest else ops.argmin)(x, place), place)
        places = ops.range(x.shape[place], dtype="int32").reshape(-1, *[1] * (x.ndim - place - 1))
        return ops.where(places == first, ops.sum(dy, place, keep_dims=True), 0.0)

    return custom_grad(lambda x: (x, pullback))(x)
