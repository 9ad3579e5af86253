"""RNN, GRU and LSTM: their inputs and settings, around the steps that all formats share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .... import ops
from ....common.dtypes import INT32
from ....common.errors import ArgumentError
from ....common.shapes import as_choice, check_rank, check_shape
from ....engine import Tensor, tensor
from ...runtime import Value
from ...runtime.recurrent import Step, Unary, gru_step, lstm_step, run_steps, simple_step
from ..nodes import OnnxNode
from .activations import elu, hard_sigmoid
from .indexing import as_lengths
from .registry import operation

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
    """Checks a recurrent node's inputs, and runs a step over time in each direction."""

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

    def clipped(self, function: Unary) -> Unary:
        bound = self.clip
        return (
            function if bound is None else lambda x: function(ops.clip_by_value(x, -bound, bound))
        )

    def recall(self, direction: int, coarsen: Unary = tensor) -> Unary:
        weights = ops.transpose(self.r[direction])
        return lambda state: coarsen(state) @ weights

    def run(
        self, make_step: Callable[[int], Step], initial: Sequence[Value | None], bias: Tensor
    ) -> list[Any]:
        """Return every step's output, and then the last of each state."""
        shape = (len(self.backwards), self.x.shape[1], self.size)
        starts = [ops.zeros(shape) if s is None else self._time_first(s) for s in initial]
        for start in starts:
            check_shape(start.shape, "an initial state", shape)
        results = [
            self._direction(d, make_step(d), [start[d] for start in starts], bias[d])
            for d in range(shape[0])
        ]
        outputs, *finals = zip(*results, strict=True)
        steps = ops.stack(outputs, 1)
        if self.batch_first:
            steps = steps.transpose(2, 0, 1, 3)
        return [steps, *(ops.stack(final, int(self.batch_first)) for final in finals)]

    def _direction(self, d: int, step: Step, states: list[Tensor], bias: Tensor) -> list[Tensor]:
        projected = ops.matmul(self.x, self.w[d], transpose_b=True) + bias
        ends, count = self.ends, self.x.shape[0]
        live = None if ends is None else ops.range(count, dtype=INT32).reshape(count, 1, 1) < ends
        outputs, states = run_steps(step, projected, states, live, reverse=self.backwards[d])
        if live is None or ends is None or not count:
            return [outputs, *states]
        # A sequence gives zeros past its end, and an empty one has zeros for states too.
        return [ops.where(live, outputs, 0.0), *(ops.where(ends > 0, s, 0.0) for s in states)]


def _activations(names: Sequence[str], node: OnnxNode) -> list[Unary]:
    """Those that take an alpha or a beta use up the node's lists of them in turn."""
    given = {key: iter(node.attrs.get(f"activation_{key}", ())) for key in ("alpha", "beta")}
    functions: list[Unary] = []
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

    def make_step(d: int) -> Step:
        return simple_step(layer.recall(d), layer.clipped(layer.activations[d][0]))

    return layer.run(make_step, [initial], layer.input_bias + layer.state_bias)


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
    reset_after = bool(linear_before_reset)

    def make_step(d: int) -> Step:
        gate, activate = map(layer.clipped, layer.activations[d][:2])
        bias = layer.state_bias[d] if reset_after else None
        return gru_step(ops.transpose(r[d]), bias, gate, activate, reset_after=reset_after)

    outer_bias = layer.input_bias if reset_after else layer.input_bias + layer.state_bias
    return layer.run(make_step, [initial], outer_bias)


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
    coarsen: Unary = tensor,
) -> list[Any]:
    """A quantised LSTM gives `coarsen`, which rounds the state on its way into the product."""
    layer = _Layer(node, inputs, gates=4, activations=["sigmoid", "tanh", "tanh"])
    coupled = bool(node.attrs.get("input_forget"))
    if peepholes is not None:
        check_shape(peepholes.shape, "P", (len(layer.r), 3 * layer.size))

    def make_step(d: int) -> Step:
        gate, squash, activate = layer.activations[d][:3]
        functions = layer.clipped(gate), layer.clipped(squash), activate
        peeps = () if peepholes is None else ops.split(peepholes[d], 3)
        recall = layer.recall(d, coarsen)
        return lstm_step(recall, "iofc", *functions, peepholes=peeps, coupled=coupled)

    return layer.run(make_step, initial, layer.input_bias + layer.state_bias)
