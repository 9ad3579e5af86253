"""What the kernels of loops and nested functions ask of the compiler."""

from __future__ import annotations

from ..common.trees import flatten
from ..engine import Tensor, backend
from ..engine.state import current_tracer
from .capture import Capture, compile_call
from .recorder import ListFunction, Recorder


def repeat(function: ListFunction, carry: list[Tensor], count: int | None) -> list[Tensor]:
    """Feed `function` its own results `count` times or, with None, while the last one is true."""
    if isinstance(tracer := current_tracer(), Recorder):
        return tracer.step(function, carry, repeats=count)
    if tracer:  # which wants only the shapes
        return carry
    assert count is None, "a loop with a count is captured first"
    while carry[-1].item():
        carry = function(carry)
    return carry


def run_captured(function: ListFunction, inputs: list[Tensor]) -> list[Tensor]:
    """Capture `function`, and replay it once."""
    current = backend()
    compiled = compile_call(Recorder(current.device_profile), function, flatten(((inputs,), {})))
    current.captures += 1
    results: list[Tensor] = Capture(current, compiled).run(inputs)
    return results
