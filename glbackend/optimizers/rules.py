"""The update rules."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from .. import ops
from ..common.errors import ArgumentError
from ..common.shapes import as_float
from ..common.trees import flatten, leaves_like
from ..engine import Tensor
from .base import Columns, Optimizer
from .schedules import Schedule, as_rate


def sgd(
    learning_rate: float | Schedule = 0.01, momentum: float = 0.0, nesterov: bool = False
) -> Optimizer:
    """Gradient descent, with plain or Nesterov momentum if `momentum` is above 0."""
    return _SGD(_learning_rate(learning_rate), _decay(momentum, "momentum"), nesterov)


def adam(
    learning_rate: float | Schedule = 0.001,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-7,
) -> Optimizer:
    """Adam, with bias correction. `epsilon` is added to the root of the second moment."""
    return _Adam(
        _learning_rate(learning_rate),
        _decay(beta1, "beta1"),
        _decay(beta2, "beta2"),
        as_rate(epsilon, "epsilon"),
    )


def adamw(
    learning_rate: float | Schedule = 0.001,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    weight_decay: float = 0.01,
    *,
    mask: Any = None,
) -> Optimizer:
    """Adam, after shrinking each parameter by `learning_rate * weight_decay` of itself.

    The defaults are PyTorch's. `mask` says which parameters decay: a tree of bools laid out like
    them, or a function that makes one from them.
    """
    return _AdamW(
        _learning_rate(learning_rate),
        _decay(beta1, "beta1"),
        _decay(beta2, "beta2"),
        as_rate(epsilon, "epsilon"),
        as_rate(weight_decay, "weight_decay"),
        mask,
    )


def rmsprop(
    learning_rate: float | Schedule = 0.001,
    decay: float = 0.9,
    momentum: float = 0.0,
    epsilon: float = 1e-7,
    centered: bool = False,
) -> Optimizer:
    """RMSProp. `epsilon` is added under the root; `centered` divides by the standard deviation."""
    return _RMSProp(
        _learning_rate(learning_rate),
        _decay(decay, "decay"),
        _decay(momentum, "momentum"),
        as_rate(epsilon, "epsilon"),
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
class _AdamW(_Adam):
    weight_decay: float
    mask: Any = field(hash=False)

    def _decayed(self, params: Any, values: list[Tensor], rate: Tensor) -> list[Tensor]:
        decays = [True] * len(values) if self.mask is None else _masked(self.mask, params)
        # Subtracted, because 1 - share would round a small share away.
        share = rate * self.weight_decay
        return [x - share * x if chosen else x for x, chosen in zip(values, decays, strict=True)]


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


def _masked(mask: Any, params: Any) -> list[bool]:
    """Whether each parameter decays."""
    # A model's class may be callable, and a mask that is laid out like the model shares that class.
    if callable(mask) and type(mask) is not type(params):
        mask = mask(params)
    flags = leaves_like(flatten(params)[1], mask)
    for flag in flags:
        if not isinstance(flag, int) and getattr(flag, "shape", None) != ():
            raise ArgumentError(f"mask must hold one bool for each parameter, got {flag!r}")
    return list(map(bool, flags))


def _accumulate(totals: list[Tensor], decay: float, terms: list[Tensor]) -> list[Tensor]:
    return [decay * total + term for total, term in zip(totals, terms, strict=True)]


def _average(averages: list[Tensor], decay: float, samples: list[Tensor]) -> list[Tensor]:
    return _accumulate(averages, decay, [(1 - decay) * sample for sample in samples])


def _weight_so_far(decay: float, step: Tensor) -> Tensor | float:
    """1 - decay ** step, without the cancellation that float32 has for a decay near 1."""
    return -ops.expm1(step * math.log(decay)) if decay else 1.0


def _learning_rate(value: float | Schedule) -> float | Schedule:
    return value if callable(value) else as_rate(value, "learning_rate")


def _decay(value: float, name: str) -> float:
    if not 0 <= (number := as_float(value, name)) < 1:
        raise ArgumentError(f"{name} must be at least 0 and below 1, got {value}")
    return number
