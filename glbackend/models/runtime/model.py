"""The part of a model that runs routines, whatever file they came from."""

from __future__ import annotations

import weakref
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ...common.errors import LimitError, ModelError, printable
from ...engine import Tensor, TensorLike, as_tensor
from ..base import Model, Predictor, Tensors
from ..weights import Weights
from .routine import Routine
from .sizes import SizeArray
from .stages import StagedRoutine
from .values import Environment, needs_64_bits


class DataflowModel(Model):
    """A front end defines `_compile`, and calls `_compile_usual` once its inputs are known."""

    _tables: dict[str, Any] | None = None  # hash tables that outlive a run
    _resources: Sequence[Any] = ()  # values that are fed ahead of the inputs

    @abstractmethod
    def _compile(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Routine:
        """The routine from the named inputs to the named outputs. It may give more after them."""

    def _compile_usual(self) -> None:
        """Compile the model's own outputs, so that a file that cannot run fails as it loads."""
        self._usual = (tuple(spec.name for spec in self.inputs), tuple(self.outputs))
        self._usual_routine = self._compile(*self._usual)

    def _routine(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Routine:
        usual = (inputs, outputs) == self._usual
        return self._usual_routine if usual else self._compile(inputs, outputs)

    def _environment(self, weights: Weights, seed: TensorLike | None = None) -> Environment:
        return Environment(weights, {} if self._tables is None else self._tables, seed)

    def _evaluate(
        self,
        weights: Weights,
        inputs: Tensors,
        outputs: tuple[str, ...],
        seed: TensorLike | None = None,
    ) -> Tensors:
        return self._run(self._environment(weights, seed), inputs, outputs)

    def _train(
        self, weights: Weights, inputs: Tensors, seed: TensorLike | None
    ) -> tuple[Tensors, Tensors]:
        environment = replace(self._environment(weights, seed), training=True)
        return self._run(environment, inputs, tuple(self.outputs)), environment.statistics

    def _run(self, environment: Environment, inputs: Tensors, outputs: tuple[str, ...]) -> Tensors:
        routine = self._routine(tuple(inputs), outputs)
        return self._results(
            outputs, routine.run(environment, [*self._resources, *inputs.values()])
        )

    def _results(self, names: Sequence[str], values: Sequence[Any]) -> Tensors:
        """A subclass may hand out values that are not tensors."""
        return _as_outputs(names, values)

    def _predictor(self, weights: Weights, outputs: tuple[str, ...]) -> Predictor:
        model = weakref.proxy(self)

        @lru_cache(maxsize=4)
        def staged(inputs: tuple[str, ...]) -> StagedRoutine:
            routine = model._routine(inputs, outputs)
            return StagedRoutine(routine, model._environment(weights), model.precision)

        def predict(inputs: Tensors) -> Tensors:
            results = model._advance(staged(tuple(inputs)), inputs)
            return model._results(outputs, results)  # type: ignore[no-any-return]

        return predict

    def _advance(self, routine: StagedRoutine, inputs: Tensors) -> list[Any]:
        """Make one prediction. A model that remembers between them does so here."""
        return routine.run([*self._resources, *inputs.values()])


def _as_outputs(names: Sequence[str], values: Sequence[Any]) -> Tensors:
    values = [v.tensor() if type(v) is SizeArray else v for v in values[: len(names)]]
    for name, value in zip(map(printable, names), values, strict=True):
        if value is None:
            raise ModelError(f"the output {name} is on a branch that was not taken")
        if not isinstance(value, (Tensor, np.ndarray)):
            raise ModelError(f"the output {name} is a list or a table, not a tensor")
        if needs_64_bits(value):
            raise LimitError(f"the output {name} has an integer that does not fit in int32")
    return dict(zip(names, map(as_tensor, values), strict=True))
