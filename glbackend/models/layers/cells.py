"""The cells of recurrent layers: what happens in one step."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from ... import ops
from ...engine import Tensor
from .activations import activation_of
from .config import Config
from .convolution import WindowSettings
from .core import project
from .layer import LayerCall, fold_steps
from .noise import rate_of

Drop = Callable[[Tensor], Tensor]
# From a step's projected input and the states to the new states. The first is the output.
Advance = Callable[[Tensor, list[Tensor]], list[Tensor]]


class Cell(ABC):
    """Inputs are projected for all steps in one product; only the rest runs step by step."""

    gates = 1
    states = 1
    rank = 0  # spatial axes
    channels_first = False

    def __init__(self, config: Config, units: str = "units", taps: tuple[int, ...] = ()) -> None:
        config.ignore("implementation", "unit_forget_bias", "use_cudnn")
        self.units = config.integer(units)
        self.activation = activation_of(config, default="tanh")
        self.gate = activation_of(config, "recurrent_activation", "hard_sigmoid")
        self.dropout = rate_of(config, "dropout")
        self.recurrent_dropout = rate_of(config, "recurrent_dropout")
        width = self.gates * self.units
        self.kernel = config.weight("kernel", (*taps, None, width))
        self.recurrent = config.weight("recurrent_kernel", (*taps, self.units, width))
        self.bias = config.bias(*self._bias_rows(), width)

    def _bias_rows(self) -> tuple[int, ...]:
        return ()

    def project(self, call: LayerCall, x: Tensor) -> Tensor:
        return call.biased(project(x, call[self.kernel]), self.bias)

    @abstractmethod
    def stepper(self, call: LayerCall, drop: Drop) -> Advance:
        """`drop` applies recurrent dropout to the state that enters a product."""


class SimpleCell(Cell):
    def stepper(self, call: LayerCall, drop: Drop) -> Advance:
        recurrent = call[self.recurrent]
        return lambda x, states: [self.activation(call, x + drop(states[0]) @ recurrent)]


class GRUCell(Cell):
    gates = 3

    def __init__(self, config: Config) -> None:
        # The reset gate then acts after the recurrent product, which has a bias of its own.
        self.reset_after = config.flag("reset_after")
        super().__init__(config)

    def _bias_rows(self) -> tuple[int, ...]:
        return (2,) if self.reset_after else ()

    def project(self, call: LayerCall, x: Tensor) -> Tensor:
        if self.reset_after and self.bias is not None:
            return project(x, call[self.kernel]) + call[self.bias][0]
        return super().project(call, x)

    def stepper(self, call: LayerCall, drop: Drop) -> Advance:
        widths = [2 * self.units, self.units]
        gate_kernel, candidate_kernel = ops.split(call[self.recurrent], widths, -1)
        gate_bias: Tensor | float = 0.0
        candidate_bias: Tensor | float = 0.0
        if self.reset_after and self.bias is not None:
            gate_bias, candidate_bias = ops.split(call[self.bias][1], widths, -1)

        def step(x: Tensor, states: list[Tensor]) -> list[Tensor]:
            (to_gates, to_candidate), seen = ops.split(x, widths, -1), drop(states[0])
            update, reset = ops.split(
                self.gate(call, seen @ gate_kernel + gate_bias + to_gates), 2, -1
            )
            if self.reset_after:
                recalled = reset * (seen @ candidate_kernel + candidate_bias)
            else:
                recalled = (reset * seen) @ candidate_kernel
            candidate = self.activation(call, recalled + to_candidate)
            return [update * states[0] + (1.0 - update) * candidate]

        return step


class LSTMCell(Cell):
    gates = 4
    states = 2

    def _recur(self, hidden: Tensor, kernel: Tensor) -> Tensor:
        return hidden @ kernel

    def stepper(self, call: LayerCall, drop: Drop) -> Advance:
        def step(x: Tensor, states: list[Tensor]) -> list[Tensor]:
            sums = self._recur(drop(states[0]), call[self.recurrent]) + x
            admit, retain, candidate, emit = ops.split(sums, 4, -1)
            retained = self.gate(call, retain) * states[1]
            carry = retained + self.gate(call, admit) * self.activation(call, candidate)
            return [self.gate(call, emit) * self.activation(call, carry), carry]

        return step


class ConvLSTMCell(LSTMCell):
    rank = 2

    def __init__(self, config: Config) -> None:
        config.require(rank=self.rank)
        self.window = WindowSettings.of(config, self.rank)
        self.channels_first = config.channels_first
        super().__init__(config, "filters", self.window.size)

    def project(self, call: LayerCall, x: Tensor) -> Tensor:
        y = call.biased(self.window.convolve(fold_steps(x), call[self.kernel]), self.bias)
        return y.reshape(x.shape[:2] + y.shape[1:])

    def _recur(self, hidden: Tensor, kernel: Tensor) -> Tensor:
        return ops.conv2d(hidden, kernel, 1, "same")


CELLS: dict[str, Callable[[Config], Cell]] = {
    "SimpleRNNCell": SimpleCell,
    "GRUCell": GRUCell,
    "LSTMCell": LSTMCell,
    "ConvLSTM2DCell": ConvLSTMCell,
}
