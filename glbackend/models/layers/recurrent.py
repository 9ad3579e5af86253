"""Recurrent layers, and the wrappers that run a layer both ways or at every step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ... import ops
from ...common.dtypes import FLOAT32, INT32
from ...common.errors import ArgumentError, ModelError
from ...common.shapes import check_rank, check_shape
from ...engine import Tensor, tensor
from ..runtime.recurrent import Unary, run_steps
from .calls import taking
from .cells import CELLS, RecurrentCell
from .config import Config, positions
from .layer import (
    LAYERS,
    Layer,
    LayerCall,
    Mask,
    as_list,
    build,
    build_wrapped,
    fold_steps,
    layer,
    same_mask,
    spread_mask,
    to_channels_first,
    to_channels_last,
)

RECURRENT = ("RNN", "SimpleRNN", "GRU", "LSTM", "ConvLSTM2D")

# From this release on, recurrent layers and their wrappers obey a mask, but do not pass it on.
SEQUENCES_LOSE_MASKS = (3, 16)

_BIND = taking("initial_state", "mask", "training", more_inputs=("initial_state",))
_MERGES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "concat": lambda a, b: ops.concat([a, b], -1),
    "sum": ops.add,
    "mul": ops.mul,
    "ave": lambda a, b: (a + b) * 0.5,
}


def _cells_of(config: Config) -> list[RecurrentCell]:
    if config.kind != "RNN":
        config.place = replace(config.place, position=(*config.place.position, "cell"))
        return [CELLS[f"{config.kind}Cell"](config)]
    inner = config.inner(config.get("cell"), "cell")
    config.ignore(*inner.values)  # TF.js repeats the cell's settings in the layer's
    if inner.kind != "StackedRNNCells":
        return [CELLS[inner.kind](inner)]
    entries = inner.get("cells")
    stack = [
        inner.inner(entry, f"cells/{position}", f"RNNCell_{n}")
        for n, (entry, position) in enumerate(zip(entries, positions(entries), strict=True))
    ]
    return [CELLS[member.kind](member) for member in stack]


def _swap_time_and_batch(x: Tensor) -> Tensor:
    return ops.transpose(x, (1, 0, *range(2, x.ndim)))


def _dropper(call: LayerCall, shape: tuple[int, ...], rate: float) -> Unary:
    """The same units drop out at every step."""
    if not (call.training and rate):
        return lambda x: x
    factors = ops.dropout(ops.ones(shape), rate, seed=call.run.next_seed())
    return lambda x: x * factors


def _run_cell(
    call: LayerCall,
    cell: RecurrentCell,
    x: Tensor,
    live: Mask,
    states: list[Tensor],
    every_output: bool,
) -> tuple[Tensor, list[Tensor]]:
    """Run `cell` along x [time, batch, ...]. Return its outputs and its last states."""
    projected = cell.project(call, _dropper(call, x.shape[1:], cell.dropout)(x))
    shape = (*projected.shape[1:-1], cell.units)
    for state in states:
        check_shape(state.shape, "an initial state", shape)
    states = states or [ops.zeros(shape)] * cell.states
    step = cell.step(call, _dropper(call, shape, cell.recurrent_dropout))
    return run_steps(step, projected, states, live, every_output=every_output)


@layer(*RECURRENT)
def rnn(config: Config) -> Layer:
    config.ignore("unroll")
    config.require(time_major=False, num_constants=0)
    if not (cells := _cells_of(config)):
        raise ModelError("it has no cells")
    sequences, returns_state = config.flag("return_sequences"), config.flag("return_state")
    backwards, stateful = config.flag("go_backwards"), config.flag("stateful")
    channels_first, count = cells[0].channels_first, sum(cell.states for cell in cells)
    zeros = config.flag("zero_output_for_mask") and config.by_keras
    key = "/".join(config.place.path)
    if stateful:
        config.inventory.stateful.append(config.name)

    def compute(call: LayerCall) -> list[Tensor]:
        x, *given = (tensor(item, FLOAT32) for item in call.inputs)
        check_rank(x.shape, "its input", 3 + cells[0].rank)
        if len(given) not in (0, count):
            raise ArgumentError(f"it takes {count} initial states, got {len(given)}")
        if not x.shape[1]:
            raise ArgumentError(f"its input has no steps: its shape is {x.shape}")
        if channels_first:
            x, given = to_channels_last(x, 2), [to_channels_last(state) for state in given]
        # Keras 3 hands a layer its input's mask only if no other argument is a tensor.
        unmasked = given and config.keras >= (3, 0) and "mask" not in call.kwargs
        mask = None if unmasked else call.masks[0]
        live = None if mask is None else _swap_time_and_batch(spread_mask(mask, x))
        x = _swap_time_and_batch(x)
        if backwards:
            x, live = ops.reverse(x, 0), None if live is None else ops.reverse(live, 0)

        # Lists of states start with the first cell's in Keras, and with the last cell's in TF.js.
        waiting, final = given or call.run.states.get(key, []), list[Tensor]()
        starts_from_zeros = not waiting
        for cell in cells:
            if config.by_keras:
                start, waiting = waiting[: cell.states], waiting[cell.states :]
            else:
                start, waiting = waiting[-cell.states :], waiting[: -cell.states]
            x, states = _run_cell(call, cell, x, live, start, sequences or cell is not cells[-1])
            final = final + states if config.by_keras else states + final
        if live is not None and config.by_keras and (zeros or not starts_from_zeros):
            # At a masked step Keras gives zeros, or else the output before, which starts at zero.
            shown = live if zeros else ops.cumsum(tensor(live, INT32), 0) > 0
            x = ops.where(shown[-x.shape[0] :], x, 0.0)
        if stateful:
            call.run.states[key] = final
        results = [_swap_time_and_batch(x) if sequences else ops.squeeze(x, 0)]
        results += final if returns_state else []
        return [to_channels_first(y, y.ndim - 3) for y in results] if channels_first else results

    keeps_mask = sequences and config.keras < SEQUENCES_LOSE_MASKS
    return Layer(compute, same_mask if keeps_mask else None, 1 + count * returns_state, bind=_BIND)


@layer("Bidirectional")
def bidirectional(config: Config) -> Layer:
    config.require(num_constants=0)
    entry = config.get("layer")
    settings = entry["config"]
    turned = {**entry, "config": {**settings, "go_backwards": not settings.get("go_backwards")}}
    # Keras gives zeros at the masked steps of a sequence, whatever the inner layers' settings say.
    forced = {}
    if config.keras >= (2, 4) or "zero_output_for_mask" in settings:
        forced["zero_output_for_mask"] = settings.get("return_sequences")
    halves = [
        config.inner(
            {**half, "config": half["config"] | forced},
            f"{way}_layer",
            f"{way}_{settings.get('name', '')}",
        )
        for way, half in [("forward", entry), ("backward", config.get("backward_layer", turned))]
    ]
    if any(LAYERS[half.kind] is not rnn for half in halves):
        raise ModelError("it can only wrap a recurrent layer")
    forward, backward = map(build, halves)
    sequences = halves[0].flag("return_sequences")
    apart = config.values.get("merge_mode", "concat") is None
    merge = _MERGES[config.choice("merge_mode", *_MERGES)]

    def compute(call: LayerCall) -> list[Tensor]:
        x, *given = call.inputs
        middle = len(given) // 2
        ahead, *states = as_list(forward.compute(call.on(x, *given[:middle])))
        behind, *more = as_list(backward.compute(call.on(x, *given[middle:])))
        behind = ops.reverse(behind, 1) if sequences else behind
        return [*([ahead, behind] if apart else [merge(ahead, behind)]), *states, *more]

    outputs = (forward.outputs or 1) + (backward.outputs or 1) - 1 + apart
    return Layer(compute, forward.mask, outputs, masked_outputs=1 + apart, bind=_BIND)


@layer("TimeDistributed")
def time_distributed(config: Config) -> Layer:
    """The steps join the batch, so the wrapped layer runs once."""
    inner = build_wrapped(config.inner(config.get("layer"), "layer"))

    def folded(call: LayerCall) -> LayerCall:
        if call.input.ndim < 3:
            raise ArgumentError(f"its input must have rank 3 or more, got {call.input.shape}")
        mask = call.masks[0]
        masks = [fold_steps(mask) if mask is not None and mask.ndim > 2 else None]
        return replace(call.on(fold_steps(call.input)), masks=masks, kwargs={})

    def unfold(call: LayerCall, y: Tensor) -> Tensor:
        return y.reshape(call.input.shape[:2] + y.shape[1:])

    def mask(call: LayerCall) -> Mask:
        if config.keras >= (3, 0):  # Keras 3 ignores the inner layer's mask
            return call.masks[0] if config.keras < SEQUENCES_LOSE_MASKS else None
        if inner.mask is not None and (own := inner.mask(folded(call))) is not None:
            return unfold(call, own)
        outer = call.masks[0]
        return outer if outer is None or outer.ndim <= 2 else None

    def compute(call: LayerCall) -> list[Tensor]:
        return [unfold(call, y) for y in as_list(inner.compute(folded(call)))]

    return Layer(compute, mask, inner.outputs, size=inner.size, bind=taking("training", "mask"))
