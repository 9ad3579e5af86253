"""What all optimisers share: their state, and the checks and bookkeeping of a step."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from .. import ops
from ..common.dtypes import FLOAT32, INT32
from ..common.errors import ArgumentError, DTypeError
from ..common.pickling import reduced_by_fields
from ..common.shapes import check_shape
from ..common.trees import flatten, leaves_like, tree_map, unflatten
from ..engine import Tensor, as_tensor, tensor
from .schedules import Schedule

State = dict[str, Any]
Columns = dict[str, list[Tensor]]  # for each slot, a tensor per parameter


@dataclass(frozen=True)
class Optimizer(ABC):
    """An update rule. Make one with `sgd`, `adam`, `adamw` or `rmsprop`.

    Its `learning_rate` is a number, or a schedule: a function of the steps taken so far.
    """

    learning_rate: float | Schedule

    __reduce__ = reduced_by_fields

    def init(self, params: Any) -> State:
        """Return the first state for `params`, which is any tree of floats.

        It is a dict of "step", "learning_rate" and the rule's running averages, each laid out
        like `params`. "learning_rate" is the next step's, and you may replace it.
        """
        zeros = tree_map(lambda value: ops.zeros(_parameter(value).shape), params)
        step, rate = ops.zeros((), INT32), self.learning_rate
        return {
            "step": step,
            "learning_rate": tensor(rate(step), FLOAT32) if callable(rate) else ops.fill((), rate),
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
        kept = self._decayed(params, values, rate)
        updated = [value - change for value, change in zip(kept, changes, strict=True)]
        if callable(self.learning_rate):
            rate = tensor(self.learning_rate(step), FLOAT32)
        averages = {name: unflatten(structure, slots[name]) for name in names}
        return unflatten(structure, updated), {"step": step, "learning_rate": rate, **averages}

    def _decayed(self, params: Any, values: list[Tensor], rate: Tensor) -> list[Tensor]:
        """Return `values`, the leaves of `params`, after weight decay."""
        return values

    @abstractmethod
    def _slot_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def _changes(
        self, grads: list[Tensor], slots: Columns, rate: Tensor, step: Tensor
    ) -> list[Tensor]:
        """Return what to subtract from each parameter, and put the new averages in `slots`."""


def _parameter(value: Any) -> Tensor:
    if (parameter := as_tensor(value)).dtype is not FLOAT32:
        raise DTypeError(f"parameters must be float32, got {parameter.dtype}")
    return parameter
