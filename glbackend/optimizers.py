"""Optimisers as pure functions over nested parameters.

    optimizer = adam(1e-3)
    state = optimizer.init(params)
    params, state = optimizer.update(params, grads, state)

Everything that changes between steps is a tensor in `state`, so a whole step replays under `jit`.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from . import ops
from .dtypes import FLOAT32, INT32
from .engine import Tensor, as_tensor, tensor
from .errors import ArgumentError, DTypeError
from .shapes import as_float, check_shape
from .trees import flatten, leaves_like, tree_map, unflatten

__all__ = ["Optimizer", "adam", "rmsprop", "sgd"]

State = dict[str, Any]
Columns = dict[str, list[Tensor]]  # for each slot, a tensor per parameter


@dataclass(frozen=True)
class Optimizer(ABC):
    """An update rule. Make one with `sgd`, `adam` or `rmsprop`."""

    learning_rate: float

    def init(self, params: Any) -> State:
        """Return the first state for `params`, which are nested lists, tuples and dicts of floats.

        It is a dict of "step", "learning_rate" and the rule's running averages, each laid out
        like `params`. Replace "learning_rate" with another scalar tensor to follow a schedule.
        """
        zeros = tree_map(lambda value: ops.zeros(_parameter(value).shape), params)
        return {
            "step": ops.zeros((), INT32),
            "learning_rate": ops.fill((), self.learning_rate),
            **dict.fromkeys(self._slot_names(), zeros),
        }

    def update(self, params: Any, grads: Any, state: State) -> tuple[Any, State]:
        """Take one step against `grads`, and return the new parameters and the new state."""
        names = self._slot_names()
        if not isinstance(state, dict) or state.keys() != {"step", "learning_rate", *names}:
            raise ArgumentError("state must come from this optimiser's init or update")
        leaves, structure = flatten(params)
        values = [_parameter(leaf) for leaf in leaves]

        def matching(tree: Any, name: str) -> list[Tensor]:
            found = [tensor(leaf, FLOAT32) for leaf in leaves_like(structure, tree)]
            for item, value in zip(found, values, strict=True):
                check_shape(item.shape, name, value.shape)
            return found

        slots = {name: matching(state[name], f"a parameter's {name}") for name in names}
        step, rate = as_tensor(state["step"]) + 1, tensor(state["learning_rate"], FLOAT32)
        changes = self._changes(matching(grads, "a parameter's gradient"), slots, rate, step)
        updated = [value - change for value, change in zip(values, changes, strict=True)]
        averages = {name: unflatten(structure, slots[name]) for name in names}
        return unflatten(structure, updated), {"step": step, "learning_rate": rate, **averages}

    @abstractmethod
    def _slot_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def _changes(
        self, grads: list[Tensor], slots: Columns, rate: Tensor, step: Tensor
    ) -> list[Tensor]:
        """Return what to subtract from each parameter, and put the new averages in `slots`."""


def sgd(learning_rate: float = 0.01, momentum: float = 0.0, nesterov: bool = False) -> Optimizer:
    """Gradient descent, with plain or Nesterov momentum if `momentum` is above 0."""
    return _SGD(_size(learning_rate, "learning_rate"), _decay(momentum, "momentum"), nesterov)


def adam(
    learning_rate: float = 0.001, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-7
) -> Optimizer:
    """Adam, with bias correction. `epsilon` is added to the root of the second moment."""
    return _Adam(
        _size(learning_rate, "learning_rate"),
        _decay(beta1, "beta1"),
        _decay(beta2, "beta2"),
        _size(epsilon, "epsilon"),
    )


def rmsprop(
    learning_rate: float = 0.001,
    decay: float = 0.9,
    momentum: float = 0.0,
    epsilon: float = 1e-7,
    centered: bool = False,
) -> Optimizer:
    """RMSProp. `epsilon` is added under the root; `centered` divides by the standard deviation."""
    return _RMSProp(
        _size(learning_rate, "learning_rate"),
        _decay(decay, "decay"),
        _decay(momentum, "momentum"),
        _size(epsilon, "epsilon"),
        centered,
    )


@dataclass(frozen=True)
class _SGD(Optimizer):
    momentum: float
    nesterov: bool

    def _slot_names(self) -> tuple[str, ...]:
        return ("velocity",) if self.momentum else ()

    def _changes(
        self, grads: list[Tensor], slots: Columns, rate: Tensor, step: Tensor
    ) -> list[Tensor]:
        directions = grads
        if self.momentum:
            directions = slots["velocity"] = _accumulate(slots["velocity"], self.momentum, grads)
            if self.nesterov:
                directions = _accumulate(directions, self.momentum, grads)
        return [rate * direction for direction in directions]


@dataclass(frozen=True)
class _Adam(Optimizer):
    beta1: float
    beta2: float
    epsilon: float

    def _slot_names(self) -> tuple[str, ...]:
        return "mean", "mean_square"

    def _changes(
        self, grads: list[Tensor], slots: Columns, rate: Tensor, step: Tensor
    ) -> list[Tensor]:
        slots["mean"] = _average(slots["mean"], self.beta1, grads)
        slots["mean_square"] = _average(slots["mean_square"], self.beta2, [g * g for g in grads])
        scale = rate / _weight_so_far(self.beta1, step)
        weight = _weight_so_far(self.beta2, step)
        return [
            scale * mean / (ops.sqrt(square / weight) + self.epsilon)
            for mean, square in zip(slots["mean"], slots["mean_square"], strict=True)
        ]


@dataclass(frozen=True)
class _RMSProp(Optimizer):
    decay: float
    momentum: float
    epsilon: float
    centered: bool

    def _slot_names(self) -> tuple[str, ...]:
        used = {"mean_square": True, "mean": self.centered, "velocity": self.momentum}
        return tuple(name for name in used if used[name])

    def _changes(
        self, grads: list[Tensor], slots: Columns, rate: Tensor, step: Tensor
    ) -> list[Tensor]:
        spreads = _average(slots["mean_square"], self.decay, [g * g for g in grads])
        slots["mean_square"] = spreads
        if self.centered:
            means = slots["mean"] = _average(slots["mean"], self.decay, grads)
            # Under a steady gradient, rounding can take the difference below zero.
            spreads = [ops.relu(s - m * m) for s, m in zip(spreads, means, strict=True)]
        changes = [
            rate * g / ops.sqrt(spread + self.epsilon)
            for g, spread in zip(grads, spreads, strict=True)
        ]
        if self.momentum:
            changes = slots["velocity"] = _accumulate(slots["velocity"], self.momentum, changes)
        return changes


def _accumulate(totals: list[Tensor], decay: float, terms: list[Tensor]) -> list[Tensor]:
    return [decay * total + term for total, term in zip(totals, terms, strict=True)]


def _average(averages: list[Tensor], decay: float, samples: list[Tensor]) -> list[Tensor]:
    return _accumulate(averages, decay, [(1 - decay) * sample for sample in samples])


def _weight_so_far(decay: float, step: Tensor) -> Tensor | float:
    """1 - decay ** step, without the cancellation that float32 has for a decay near 1."""
    return -ops.expm1(step * math.log(decay)) if decay else 1.0


def _parameter(value: Any) -> Tensor:
    if (parameter := as_tensor(value)).dtype is not FLOAT32:
        raise DTypeError(f"parameters must be float32, got {parameter.dtype}")
    return parameter


def _size(value: float, name: str) -> float:
    if not 0 <= (number := as_float(value, name)) < math.inf:
        raise ArgumentError(f"{name} must be finite and not negative, got {value}")
    return number


def _decay(value: float, name: str) -> float:
    if not 0 <= (number := as_float(value, name)) < 1:
        raise ArgumentError(f"{name} must be at least 0 and below 1, got {value}")
    return number
