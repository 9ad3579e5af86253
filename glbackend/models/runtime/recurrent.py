"""The steps of recurrent layers, and the loop over time, for every format.

A step takes its input already multiplied by the layer's weights, since one product does that for
all steps. It returns the new states, of which the first is also its output.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ... import ops
from ...engine import Tensor
from ...transforms import scan

Unary = Callable[[Tensor], Tensor]
Step = Callable[[Tensor, list[Tensor]], list[Tensor]]


def simple_step(recall: Unary, activate: Unary) -> Step:
    """`recall` multiplies the output of the step before by the recurrent weights."""
    return lambda x, states: [activate(recall(states[0]) + x)]


def gru_step(
    kernel: Tensor,
    bias: Tensor | None,
    gate: Unary,
    activate: Unary,
    *,
    reset_after: bool,
    drop: Unary = lambda state: state,
) -> Step:
    """The columns are those of the update gate, the reset gate and the new state.

    The reset gate acts on the state before its product with `kernel`, or with `reset_after` on
    that product. Only the latter has a `bias` that the input's could not take over.
    """
    widths = [2 * len(kernel), len(kernel)]
    for_gates, for_new = ops.split(kernel, widths, -1)

    def step(x: Tensor, states: list[Tensor]) -> list[Tensor]:
        (gates, new), seen = ops.split(x, widths, -1), drop(states[0])
        if reset_after:
            recalled = seen @ kernel if bias is None else seen @ kernel + bias
            to_gates, to_new = ops.split(recalled, widths, -1)
        else:
            to_gates = seen @ for_gates
        update, reset = ops.split(gate(to_gates + gates), 2, -1)
        to_new = reset * to_new if reset_after else (reset * seen) @ for_new
        return [update * states[0] + (1.0 - update) * activate(to_new + new)]

    return step


def lstm_step(
    recall: Unary,
    order: str,
    gate: Unary,
    squash: Unary,
    activate: Unary,
    *,
    peepholes: Sequence[Tensor] = (),
    coupled: bool = False,
) -> Step:
    """`order` names the columns: input, forget and output gates (i, f, o) and new memory (c).

    `squash` applies to the new memory, and `activate` to the memory on its way out. The gates
    also see the memory through `peepholes`, in the same order. If `coupled`, f is 1 - i.
    """
    peeps = dict(zip(order.replace("c", ""), peepholes, strict=False))

    def step(x: Tensor, states: list[Tensor]) -> list[Tensor]:
        output, memory = states
        sums = dict(zip(order, ops.split(recall(output) + x, 4, -1), strict=True))

        def opened(name: str, seen: Tensor) -> Tensor:
            return gate(sums[name] + peeps[name] * seen if peeps else sums[name])

        admitted = opened("i", memory)
        kept = 1.0 - admitted if coupled else opened("f", memory)
        memory = kept * memory + admitted * squash(sums["c"])
        return [opened("o", memory) * activate(memory), memory]

    return step


def run_steps(
    step: Step,
    inputs: Tensor,
    states: list[Tensor],
    live: Tensor | None,
    *,
    reverse: bool = False,
    every_output: bool = True,
) -> tuple[Tensor, list[Tensor]]:
    """Run along the first axis of `inputs`. Return the outputs, stacked, and the last states.

    Where `live` is false, a sequence keeps its states, and so repeats its output. Without
    `every_output`, the stack holds only the last.
    """

    def advance(
        old: list[Tensor], given: tuple[Tensor, Tensor | None]
    ) -> tuple[list[Tensor], Tensor | None]:
        x, is_live = given
        new = step(x, old)
        if is_live is not None:
            new = [ops.where(is_live, *pair) for pair in zip(new, old, strict=True)]
        return new, new[0] if every_output else None

    states, outputs = scan(advance, list(states), (inputs, live), reverse=reverse)
    return outputs if every_output else ops.expand_dims(states[0], 0), states
