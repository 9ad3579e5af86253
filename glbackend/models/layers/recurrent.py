"""Recurrent layers, and the wrappers that run a layer both ways or at every step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ... import ops
from ...dtypes import BOOL, FLOAT32
from ...engine import Tensor, tensor
from ...errors import ArgumentError, ModelError
from ...shapes import check_rank, check_shape
from .cells import CELLS, Cell, Drop
from .config import Config
from .layer import (
    LAYERS,
    Call,
    Layer,
    Mask,
    as_list,
    build,
    layer,
    same_mask,
    to_channels_first,
    to_channels_last,
)

_MERGES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "concat": lambda a, b: ops.concat([a, b], -1),
    "sum": ops.add,
    "mul": ops.mul,
    "ave": lambda a, b: (a + b) * 0.5,
}


def _cells_of(config: Config) -> list[Cell]:
    if config.kind != "RNN":
        return [CELLS[f"{config.kind}Cell"](config)]
    inner = config.inner(config.get("cell"))
    if inner.kind != "StackedRNNCells":
        return [CELLS[inner.kind](inner)]
    stack = [inner.inner(entry, f"RNNCell_{n}") for n, entry in enumerate(inner.get("cells"))]
    return [CELLS[member.kind](member) for member in stack]


def _swap_time_and_batch(x: Tensor) -> Tensor:
    return ops.transpose(x, (1, 0, *range(2, x.ndim)))


def _dropper(call: Call, shape: tuple[int, ...], rate: float) -> Drop:
    """The same units drop out at every step."""
    if not (call.training and rate):
        return lambda x: x
    factors = ops.dropout(ops.ones(shape), rate, seed=call.run.next_seed())
    return lambda x: x * factors


def _scan(
    call: Call, cell: Cell, x: Tensor, live: list[Tensor] | None, states: list[Tensor]
) -> tuple[list[Tensor], list[Tensor]]:
    """Run `cell` along x [time, batch, ...]. Return each step's output, and the last states."""
    projected = cell.project(call, _dropper(call, x.shape[1:], cell.dropout)(x))
    shape = (*projected.shape[1:-1], cell.units)
    for state in states:
        check_shape(state.shape, "an initial state", shape)
    states = states or [ops.zeros(shape)] * cell.states
    step = cell.stepper(call, _dropper(call, shape, cell.recurrent_dropout))
    outputs = []
    for time, item in enumerate(ops.unstack(projected)):
        fresh = step(item, states)
        if live is not None:
            fresh = [ops.where(live[time], *pair) for pair in zip(fresh, states, strict=True)]
        states = fresh
        outputs.append(states[0])
    return outputs, states


@layer("RNN", "SimpleRNN", "GRU", "LSTM", "ConvLSTM2D")
def rnn(config: Config) -> Layer:
    if config.flag("time_major") or config.get("num_constants", 0):
        raise ModelError("time_major and constants are not supported")
    if not (cells := _cells_of(config)):
        raise ModelError("it has no cells")
    sequences, returns_state = config.flag("return_sequences"), config.flag("return_state")
    backwards, stateful = config.flag("go_backwards"), config.flag("stateful")
    channels_first, count = cells[0].channels_first, sum(cell.states for cell in cells)
    key = "/".join(config.place.path)

    def compute(call: Call) -> list[Tensor]:
        x, *given = (tensor(item, FLOAT32) for item in call.inputs)
        check_rank(x.shape, "its input", 3 + cells[0].rank)
        if len(given) not in (0, count):
            raise ArgumentError(f"it takes {count} initial states, got {len(given)}")
        if not x.shape[1]:
            raise ArgumentError(f"its input has no steps: its shape is {x.shape}")
        if channels_first:
            x, given = to_channels_last(x, 2), [to_channels_last(state) for state in given]
        live = _live_steps(call.masks[0], x)
        x = _swap_time_and_batch(x)
        if backwards:
            x, live = ops.reverse(x, 0), live and live[::-1]

        # Lists of states run from the last cell to the first, as in TF.js.
        waiting, final = given or call.run.states.get(key, []), list[Tensor]()
        for cell in cells:
            outputs, states = _scan(call, cell, x, live, waiting[-cell.states :])
            waiting, final = waiting[: -cell.states], states + final
            if cell is not cells[-1]:
                x = ops.stack(outputs)
        if stateful:
            call.run.states[key] = final
        results = [ops.stack(outputs, 1) if sequences else outputs[-1]]
        results += final if returns_state else []
        return [to_channels_first(y, y.ndim - 3) for y in results] if channels_first else results

    return Layer(compute, same_mask if sequences else None, 1 + count * returns_state)


def _live_steps(mask: Mask, x: Tensor) -> list[Tensor] | None:
    """For each step, which sequences of the batch advance, shaped to broadcast against states."""
    if mask is None:
        return None
    if mask.shape != x.shape[: max(mask.ndim, 2)]:
        raise ArgumentError(f"a mask of shape {mask.shape} does not fit an input of {x.shape}")
    spread = tensor(mask, BOOL).reshape(mask.shape + (1,) * (x.ndim - mask.ndim))
    return ops.unstack(spread, 1)


@layer("Bidirectional")
def bidirectional(config: Config) -> Layer:
    entry = config.get("layer")
    settings = entry["config"]
    turned = {**entry, "config": {**settings, "go_backwards": not settings.get("go_backwards")}}
    name = settings.get("name", "")
    halves = [
        config.inner(entry, f"forward_{name}"),
        config.inner(config.get("backward_layer", turned), f"backward_{name}"),
    ]
    if any(LAYERS[half.kind] is not rnn for half in halves):
        raise ModelError("it can only wrap a recurrent layer")
    forward, backward = map(build, halves)
    sequences = halves[0].flag("return_sequences")
    apart = config.values.get("merge_mode", "concat") is None
    merge = _MERGES[config.choice("merge_mode", *_MERGES)]

    def compute(call: Call) -> list[Tensor]:
        x, *given = call.inputs
        middle = len(given) // 2
        ahead, *states = as_list(forward.compute(replace(call, inputs=[x, *given[:middle]])))
        behind, *more = as_list(backward.compute(replace(call, inputs=[x, *given[middle:]])))
        behind = ops.reverse(behind, 1) if sequences else behind
        return [*([ahead, behind] if apart else [merge(ahead, behind)]), *states, *more]

    outputs = forward.outputs + backward.outputs - 1 + apart
    return Layer(compute, forward.mask, outputs, masked_outputs=1 + apart)


@layer("TimeDistributed")
def time_distributed(config: Config) -> Layer:
    """The steps join the batch, so the wrapped layer runs once."""
    inner = build(config.inner(config.get("layer")))

    def folded(call: Call) -> Call:
        if call.input.ndim < 3:
            raise ArgumentError(f"its input must have rank 3 or more, got {call.input.shape}")
        mask = call.masks[0]
        masks = [_fold(mask) if mask is not None and mask.ndim > 2 else None]
        return replace(call, inputs=[_fold(call.input)], masks=masks)

    def unfold(call: Call, y: Tensor) -> Tensor:
        return y.reshape(call.input.shape[:2] + y.shape[1:])

    def mask(call: Call) -> Mask:
        if inner.mask is not None and (own := inner.mask(folded(call))) is not None:
            return unfold(call, own)
        outer = call.masks[0]
        return outer if outer is None or outer.ndim <= 2 else None

    def compute(call: Call) -> list[Tensor]:
        return [unfold(call, y) for y in as_list(inner.compute(folded(call)))]

    return Layer(compute, mask, inner.outputs, size=inner.size)


def _fold(x: Tensor) -> Tensor:
    return x.reshape((x.shape[0] * x.shape[1], *x.shape[2:]))
