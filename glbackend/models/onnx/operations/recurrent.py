"""RNN, GRU and LSTM. The inputs of all steps are projected at once, and the steps unrolled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .... import ops
from ....common.errors import ArgumentError
from ....common.shapes import as_choice, check_rank, check_shape
from ....engine import Tensor, tensor
from ...runtime import Value
from ..nodes import OnnxNode
from .activations import elu, hard_sigmoid
from .indexing import as_lengths
from .registry import operation

Activation = Callable[[Tensor], Tensor]
Cell = Callable[[Tensor, list[Tensor]], list[Tensor]]  # of a step's projected input and the states

# Each activation, and the defaults of the alpha and the beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "relu": (ops.relu, ()),
    "tanh": (ops.tanh, ()),
    "sigmoid": (ops.sigmoid, ()),
    "softplus": (ops.softplus, ()),
    "softsign": (lambda x: x / (abs(x) + 1.0), ()),
    "leakyrelu": (ops.leaky_relu, (0.01,)),
    "thresholdedrelu": (lambda x, alpha: ops.where(x > alpha, x, 0.0), (1.0,)),
    "elu": (elu, (1.0,)),
    "affine": (lambda x, alpha, beta: x * alpha + beta, (1.0, 0.0)),
    "scaledtanh": (lambda x, alpha, beta: ops.tanh(x * beta) * alpha, (1.0, 1.0)),
    "hardsigmoid": (hard_sigmoid, (0.2, 0.5)),
}
# The attributes that all three ops have are read from the node by `_Layer`.
SHARED: dict[str, Any] = {
    "ignores": (
        "activations",
        "activation_alpha",
        "activation_beta",
        "clip",
        "hidden_size",
        "layout",
    ),
    "choices": {"direction": ("forward", "reverse", "bidirectional")},
}


class _Layer:
    """Checks a recurrent node's inputs, and runs a cell over time in each direction."""

    def __init__(
        self, node: OnnxNode, inputs: Sequence[Any], *, gates: int, activations: Sequence[str]
    ) -> None:
        x, self.w, self.r, bias, lengths = inputs
        check_rank(x.shape, "X", 3)
        check_rank(self.r.shape, "R", 3)
        self.batch_first = bool(node.attrs.get("layout"))
        self.x = self._time_first(x)
        longest, batch, _ = self.x.shape
        self.ends = None if lengths is None else as_lengths(lengths, batch, longest, node)
        direction = node.attrs.get("direction", "forward")
        self.backwards = [False, True] if direction == "bidirectional" else [direction == "reverse"]
        count, self.size = len(self.backwards), self.r.shape[2]
        check_shape(self.w.shape, "W", (count, gates * self.size, x.shape[2]))
        check_shape(self.r.shape, "R", (count, gates * self.size, self.size))
        bias = ops.zeros((count, 2 * gates * self.size)) if bias is None else tensor(bias)
        check_shape(bias.shape, "B", (count, 2 * gates * self.size))
        self.input_bias, self.state_bias = ops.split(bias, 2, 1)
        self.clip = node.attrs.get("clip")
        functions = _activations(node.attrs.get("activations") or [*activations] * count, node)
        if len(functions) < count * len(activations):
            raise ArgumentError(f"expected {count * len(activations)} activations")
        self.activations = [functions[d * len(activations) :] for d in range(count)]

    def _time_first(self, x: Value) -> Tensor:
        return ops.transpose(x, [1, 0, 2]) if self.batch_first else tensor(x)

    def clipped(self, x: Tensor) -> Tensor:
        return x if self.clip is None else ops.clip_by_value(x, -self.clip, self.clip)

    def run(
        self, make_cell: Callable[[int], Cell], initial: Sequence[Value | None], bias: Tensor
    ) -> list[Any]:
        """Return every step's output, and then the last of each state."""
        shape = (len(self.backwards), self.x.shape[1], self.size)
        starts = [ops.zeros(shape) if s is None else self._time_first(s) for s in initial]
        for start in starts:
            check_shape(start.shape, "an initial state", shape)
        results = [
            self._direction(d, make_cell(d), [start[d] for start in starts], bias[d])
            for d in range(shape[0])
        ]
        outputs, *finals = zip(*results, strict=True)
        steps = ops.stack(outputs, 1)
        if self.batch_first:
            steps = steps.transpose(2, 0, 1, 3)
        return [steps, *(ops.stack(final, int(self.batch_first)) for final in finals)]

    def _direction(self, d: int, cell: Cell, states: list[Tensor], bias: Tensor) -> list[Tensor]:
        if not len(self.x):
            return [ops.zeros((0, *states[0].shape)), *states]
        projected = ops.unstack(ops.matmul(self.x, self.w[d], transpose_b=True) + bias)
        ends, outputs = self.ends, {}
        for time in range(len(projected))[:: -1 if self.backwards[d] else 1]:
            new = cell(projected[time], states)
            outputs[time] = new[0]
            if ends is not None:  # past its end, a sequence gives zeros and keeps its states
                outputs[time] = ops.where(ends > time, new[0], 0.0)
                new = [ops.where(ends > time, *pair) for pair in zip(new, states, strict=True)]
            states = new
        if ends is not None:
            states = [ops.where(ends > 0, state, 0.0) for state in states]
        return [ops.stack([outputs[time] for time in sorted(outputs)]), *states]


def _activations(names: Sequence[str], node: OnnxNode) -> list[Activation]:
    """Those that take an alpha or a beta use up the node's lists of them in turn."""
    given = {key: iter(node.attrs.get(f"activation_{key}", ())) for key in ("alpha", "beta")}
    functions: list[Activation] = []
    for name in names:
        function, defaults = _ACTIVATIONS[as_choice(name.lower(), "activation", _ACTIVATIONS)]
        pairs = zip(given, defaults, strict=False)
        functions.append(
            partial(function, **{key: next(given[key], value) for key, value in pairs})
        )
    return functions


@operation("RNN", **SHARED)
def simple(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    initial: Value | None = None,
    *,
    direction: str = "forward",
    node: OnnxNode,
) -> list[Any]:
    layer = _Layer(node, [x, w, r, bias, lengths], gates=1, activations=["tanh"])

    def make_cell(d: int) -> Cell:
        weights, activate = ops.transpose(r[d]), layer.activations[d][0]
        return lambda given, states: [activate(layer.clipped(states[0] @ weights + given))]

    return layer.run(make_cell, [initial], layer.input_bias + layer.state_bias)


@operation("GRU", **SHARED)
def gated(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    initial: Value | None = None,
    *,
    direction: str = "forward",
    linear_before_reset: int = 0,
    node: OnnxNode,
) -> list[Any]:
    layer = _Layer(node, [x, w, r, bias, lengths], gates=3, activations=["sigmoid", "tanh"])
    parts = [2 * layer.size, layer.size]

    def make_cell(d: int) -> Cell:
        gate, activate = layer.activations[d][:2]
        weights, bias = ops.transpose(r[d]), layer.state_bias[d]
        for_gates, for_new = ops.split(weights, parts, 1)
        gate_bias, new_bias = ops.split(bias, parts)

        def cell(given: Tensor, states: list[Tensor]) -> list[Tensor]:
            (state,), (gates, new) = states, ops.split(given, parts, 1)
            if linear_before_reset:  # as PyTorch has it: one product serves all three
                to_gates, to_new = ops.split(state @ weights + bias, parts, 1)
            else:
                to_gates = state @ for_gates + gate_bias
            update, reset = ops.split(gate(layer.clipped(gates + to_gates)), 2, 1)
            to_new = reset * to_new if linear_before_reset else (reset * state) @ for_new + new_bias
            return [(1.0 - update) * activate(layer.clipped(new + to_new)) + update * state]

        return cell

    return layer.run(make_cell, [initial], layer.input_bias)


@operation("LSTM", **SHARED)
def long_short_term(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    initial_h: Value | None = None,
    initial_c: Value | None = None,
    peepholes: Value | None = None,
    *,
    direction: str = "forward",
    input_forget: int = 0,
    node: OnnxNode,
) -> list[Any]:
    return run_lstm(node, [x, w, r, bias, lengths], [initial_h, initial_c], peepholes)


def run_lstm(
    node: OnnxNode,
    inputs: Sequence[Any],
    initial: Sequence[Value | None],
    peepholes: Value | None,
    *,
    coarsen: Activation = tensor,
) -> list[Any]:
    """A quantised LSTM gives `coarsen`, which rounds the state on its way into the product."""
    layer = _Layer(node, inputs, gates=4, activations=["sigmoid", "tanh", "tanh"])
    r, input_forget = layer.r, node.attrs.get("input_forget")
    if peepholes is not None:
        check_shape(peepholes.shape, "P", (len(r), 3 * layer.size))

    def make_cell(d: int) -> Cell:
        weights, (gate, squash, activate) = ops.transpose(r[d]), layer.activations[d][:3]
        peeps = None if peepholes is None else ops.split(peepholes[d], 3)

        def cell(given: Tensor, states: list[Tensor]) -> list[Tensor]:
            hidden, memory = states
            # The input gate, the output gate, the forget gate and the candidate.
            sums = ops.split(coarsen(hidden) @ weights + given, 4, 1)

            def opened(which: int, seen: Tensor) -> Tensor:
                total = sums[which] if peeps is None else sums[which] + peeps[which] * seen
                return gate(layer.clipped(total))

            admitted = opened(0, memory)
            kept = 1.0 - admitted if input_forget else opened(2, memory)
            memory = kept * memory + admitted * squash(layer.clipped(sums[3]))
            return [opened(1, memory) * activate(memory), memory]

        return cell

    return layer.run(make_cell, initial, layer.input_bias + layer.state_bias)
