"""The cells of recurrent layers: their settings and weights, and the step that they take."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

from ... import ops
from ...engine import Tensor
from ..runtime.recurrent import Step, Unary, gru_step, lstm_step, simple_step
from .activations import activation_of
from .config import Config
from .convolution import WindowSettings
from .core import project
from .layer import LayerCall, fold_steps
from .noise import rate_of


class RecurrentCell(ABC):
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

    def _recall(self, call: LayerCall, drop: Unary) -> Unary:
        return lambda state: drop(state) @ call[self.recurrent]

    @abstractmethod
    def step(self, call: LayerCall, drop: Unary) -> Step:
        """`drop` applies recurrent dropout to the state that enters a product."""


class SimpleCell(RecurrentCell):
    def step(self, call: LayerCall, drop: Unary) -> Step:
        return simple_step(self._recall(call, drop), partial(self.activation, call))


class GRUCell(RecurrentCell):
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

    def step(self, call: LayerCall, drop: Unary) -> Step:
        bias = call[self.bias][1] if self.reset_after and self.bias is not None else None
        gate, activate = partial(self.gate, call), partial(self.activation, call)
        kernel = call[self.recurrent]
        return gru_step(kernel, bias, gate, activate, reset_after=self.reset_after, drop=drop)


class LSTMCell(RecurrentCell):
    gates = 4
    states = 2

    def step(self, call: LayerCall, drop: Unary) -> Step:
        gate, activate = partial(self.gate, call), partial(self.activation, call)
        return lstm_step(self._recall(call, drop), "ifco", gate, activate, activate)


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

    def _recall(self, call: LayerCall, drop: Unary) -> Unary:
        return lambda state: ops.conv2d(drop(state), call[self.recurrent], 1, "same")


CELLS: dict[str, Callable[[Config], RecurrentCell]] = {
    "SimpleRNNCell": SimpleCell,
    "GRUCell": GRUCell,
    "LSTMCell": LSTMCell,
    "ConvLSTM2DCell": ConvLSTMCell,
}
