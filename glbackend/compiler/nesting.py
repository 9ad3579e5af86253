"""A whole function as one call, for `checkpoint` and for a `jit` inside another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common.trees import flatten, unflatten
from ..engine import Backend, Tensor, as_tensor
from ..engine.autodiff import merged, pull_back
from ..engine.calls import Call, send
from ..engine.dispatch import call_kernel
from ..engine.forms import Composite
from ..engine.registry import define_kernel
from ..engine.state import current_tracer, state
from ..engine.traces import Trace, Tracer
from .recorder import Recorder


def is_array(leaf: Any) -> bool:
    """Whether a transform takes this leaf as an input, and not as a setting."""
    return isinstance(leaf, (Tensor, np.ndarray, np.generic)) or (
        hasattr(type(leaf), "__dlpack__") and hasattr(type(leaf), "__array__")
    )


def call_as_one(transform: str, function: Callable[[], Any], precision: str | None = None) -> Any:
    """Return `function()`. A tape keeps only what it reads, and runs it again for the gradient."""
    returned: list[Any] = []

    def tensors_of_result(_: list[Tensor]) -> list[Tensor]:
        returned.extend(flatten(function()))
        return [as_tensor(leaf) for leaf in returned[0] if isinstance(leaf, Tensor)]

    trace, closed = Tracer(transform).trace(tensors_of_result, [])
    results = call_kernel(NESTED, closed, {"body": trace, "precision": precision})
    leaves, structure = returned
    is_tensor = [isinstance(leaf, Tensor) for leaf in leaves]
    return unflatten(structure, merged(is_tensor, results, leaves))


def _run_body(
    backend: Backend, tensors: list[Tensor], *, body: Trace, precision: str | None
) -> Sequence[Tensor]:
    if isinstance(tracer := current_tracer(), Recorder):
        if precision not in (None, tracer.precision) and not tracer.keeps_precision:
            return tracer.step(lambda _: body.run(tensors), [], precision=precision)
    elif tracer:  # which wants only the shapes
        return body.results
    return body.run(tensors)


def _differentiate(call: Call, wanted: list[bool]) -> tuple[Any, Any]:
    inputs, body = call.tensors, call.attrs["body"]
    return send(call, state.stack), lambda dys: pull_back(body.run, inputs, wanted, dys)


@dataclass(frozen=True)
class Nested(Composite):
    """The form of a call that holds the trace of a function, as its attr `body`."""


NESTED = define_kernel(
    "Nested",
    _run_body,
    form=Nested(lambda tensors, body, precision: body.run(tensors)),
    differentiate=_differentiate,
)
