"""PyTorch's recurrent layers as ONNX's. Traced step by step, they would fix the length."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor


class _Kind(NamedTuple):
    op: str
    gates: tuple[int, ...]  # where PyTorch keeps each of ONNX's gates
    attrs: dict[str, Any]
    activation: str | None = None


RECURRENT_OPS = {
    torch.lstm: _Kind("LSTM", (0, 3, 1, 2), {}),
    torch.gru: _Kind("GRU", (1, 0, 2), {"linear_before_reset": 1}),
    torch.rnn_tanh: _Kind("RNN", (0,), {}, "Tanh"),
    torch.rnn_relu: _Kind("RNN", (0,), {}, "Relu"),
}


def recurrent_layers(function: Any, x: Tensor, *rest: Any) -> tuple[Tensor, ...] | None:
    """The outputs and the last states. None for packed sequences and for projections."""
    if isinstance(rest[2], Sequence):  # the weights come one place later, after the batch's sizes
        return None
    initial, weights, has_biases, layers, dropout, training, is_two_way, batch_first = rest
    states = [initial] if isinstance(initial, Tensor) else list(initial)
    directions, each = 1 + is_two_way, 4 if has_biases else 2
    if len(weights) != layers * directions * each:
        return None
    groups = [weights[start : start + each] for start in range(0, len(weights), each)]
    x = x.transpose(0, 1) if batch_first else x
    finals = []
    for layer in range(layers):
        if layer and training and dropout:
            x = torch.dropout(x, dropout, True)
        own = slice(layer * directions, (layer + 1) * directions)
        x, *final = _layer(RECURRENT_OPS[function], x, groups[own], [s[own] for s in states])
        finals.append(final)
    return x.transpose(0, 1) if batch_first else x, *map(torch.cat, zip(*finals, strict=True))


def _layer(
    kind: _Kind, x: Tensor, groups: Sequence[Sequence[Tensor]], states: Sequence[Tensor]
) -> list[Tensor]:
    """`groups` holds each direction's two matrices, and its two biases if it has them."""
    directions, batch, size = states[0].shape
    stacked = [torch.stack(parts) for parts in zip(*groups, strict=True)]
    for_input, for_state, *biases = (
        torch.cat([weight.narrow(1, gate * size, size) for gate in kind.gates], 1)
        for weight in stacked
    )
    attrs = {"hidden_size": size, "direction": "bidirectional" if directions == 2 else "forward"}
    if kind.activation:
        attrs["activations"] = [kind.activation] * directions
    y, *final = torch.onnx.ops.symbolic_multi_out(
        kind.op,
        [x, for_input, for_state, torch.cat(biases, 1) if biases else None, None, *states],
        attrs | kind.attrs,
        dtypes=[x.dtype] * (1 + len(states)),
        shapes=[(x.shape[0], directions, batch, size), *(state.shape for state in states)],
    )
    return [y.transpose(1, 2).flatten(2), *final]
