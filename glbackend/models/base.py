"""What all kinds of model share: inputs, weights, jit, saving and pickling."""

from __future__ import annotations

import json
import math
import os
import weakref
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ..common.dtypes import FLOAT32, STRING, DType, promote, to_array
from ..common.errors import ArgumentError, DTypeError, printable
from ..common.files import as_path
from ..common.packing import StoredArray
from ..common.pickling import reduced
from ..common.shapes import as_choice, fits_declared
from ..compiler.function import PRECISIONS
from ..engine import Tensor, TensorLike, tensor
from .document import Document
from .saving import write_model
from .weights import Weights, WeightsDict

Tensors = dict[str, Tensor]
Predictor = Callable[[Tensors], Tensors]

_CACHED_PREDICTORS = 8  # one for each choice of outputs


class InputSpec(NamedTuple):
    """One input of a model. None stands for any size or, as the whole shape, for any rank."""

    name: str
    shape: tuple[int | None, ...] | None
    dtype: DType

    def __str__(self) -> str:
        shape = "any shape" if self.shape is None else f"shape {self.shape}"
        return f"{self.name!r} of {shape} and dtype {self.dtype}"


class Model(ABC):
    """An ONNX or TensorFlow.js model. Make one with `load_model`.

    `inputs` lists its `InputSpec`s, `outputs` its outputs' names, and `format` says its kind.
    """

    format: ClassVar[str]
    _precision = "float32"
    inputs: list[InputSpec]
    outputs: list[str]
    # The dict that `weights` has handed out. Held strongly, it would keep what its user unpacks.
    _shown: weakref.ref[WeightsDict] | None = None
    _optional_inputs: Sequence[InputSpec] = ()  # a dict of inputs may also hold these

    def __init__(self, document: Document, arrays: Mapping[str, StoredArray]) -> None:
        """Subclasses keep this signature, which pickling uses, and set `inputs` and `outputs`."""
        self._document = document
        self._use(Weights(arrays))

    @abstractmethod
    def _evaluate(
        self,
        weights: Weights,
        inputs: Tensors,
        outputs: tuple[str, ...],
        seed: TensorLike | None = None,
    ) -> Tensors:
        """Compute the named outputs with plain ops. An unknown name is an ArgumentError."""

    @abstractmethod
    def _train(
        self, weights: Weights, inputs: Tensors, seed: TensorLike | None
    ) -> tuple[Tensors, Tensors]:
        """The outputs in training mode, and the new values of the running statistics."""

    @abstractmethod
    def _operations(self) -> list[str]:
        """The kind of each op or layer, for summaries."""

    def _is_trainable(self, name: str) -> bool:
        """Whether training should change this float32 weight."""
        return True

    def _arrays(self) -> dict[str, StoredArray]:
        """What `save` and pickles store."""
        return self._weights.arrays()

    def _input_name(self, alias: str) -> str:
        return alias

    def _input_value(self, name: str, value: Any) -> Any:
        """Convert or check an input of a type that only this format knows."""
        return value

    @abstractmethod
    def _predictor(self, weights: Weights, outputs: tuple[str, ...]) -> Predictor:
        """`_evaluate` under jit. It must not hold the model, so that a dropped one is freed."""

    @property
    def precision(self) -> str:
        """How `predict` stores weights and intermediates: "float32" or "float16". It may be set."""
        return self._precision

    @precision.setter
    def precision(self, value: str) -> None:
        if (value := as_choice(value, "precision", PRECISIONS)) == self._precision:
            return
        # Start again from the host, so that the GPU keeps no weight at the old precision.
        self._precision, shown = value, self._shown() if self._shown else None
        self._use(Weights(self._weights.arrays()))
        if shown is not None:
            self._keep_showing(shown, list(shown))

    @property
    def metadata(self) -> dict[str, str]:
        """A new dict of the notes that the model's file carries, such as its classes' names."""
        notes = self._document.get("userDefinedMetadata")
        items = notes.items() if isinstance(notes, dict) else ()
        return {key: it if isinstance(it, str) else json.dumps(it) for key, it in items}

    @property
    def weights(self) -> Tensors:
        """Every weight by name. Assign a dict, of all or of some, or set one item."""
        shown = self._shown() if self._shown else None
        if shown is None or len(shown) != len(self._weights):
            shown = WeightsDict(self._weights, weakref.WeakMethod(self._edit))
            self._shown = weakref.ref(shown)
        return shown

    @weights.setter
    def weights(self, values: Mapping[str, TensorLike]) -> None:
        self._use(self._weights.replaced(values))

    @property
    def trainable_weights(self) -> Tensors:
        """A new dict of the float32 weights that are worth training."""
        weights = self._weights
        names = [name for name in weights if weights.dtype(name) is FLOAT32]
        return {name: weights[name] for name in names if self._is_trainable(name)}

    def predict(self, inputs: Any, outputs: str | Sequence[str] | None = None) -> Any:
        """Run the model. `outputs` names other nodes or layers to return than its own outputs.

        A dict of inputs by name gives a dict of tensors by name. One array, or a list in the
        order of `inputs`, gives one tensor where there is one output, and otherwise the dict.
        """
        wanted = outputs if isinstance(outputs, str) else outputs or self.outputs
        is_one = isinstance(wanted, str) or not isinstance(wanted, Iterable)
        names: tuple[Any, ...] = (wanted,) if is_one else tuple(wanted)
        if not all(isinstance(name, str) for name in names):
            raise DTypeError(f"outputs must be names, got {outputs!r}")
        return shaped_like(inputs, self._predictors(names)(self._check_inputs(inputs)))

    def apply(
        self,
        weights: Mapping[str, TensorLike],
        inputs: Any,
        training: bool = False,
        seed: TensorLike | None = None,
    ) -> Any:
        """`predict` as a pure function, for `grad` and `jit`: `weights` overrides the model's own.

        With `training`, dropout drops (as `seed` decides) and batch normalisation uses the
        batch's statistics.
        """
        if training:
            return self.apply_training(weights, inputs, seed)[0]
        merged, given = self._weights.replaced(weights), self._check_inputs(inputs)
        return shaped_like(inputs, self._evaluate(merged, given, tuple(self.outputs), seed))

    def apply_training(
        self, weights: Mapping[str, TensorLike], inputs: Any, seed: TensorLike | None = None
    ) -> tuple[Any, Tensors]:
        """`apply` in training mode, which also returns batch normalisation's new statistics.

        They are a dict of the weights that changed, to pass in `weights` at the next step.
        """
        merged, given = self._weights.replaced(weights), self._check_inputs(inputs)
        results, statistics = self._train(merged, given, seed)
        return shaped_like(inputs, results), statistics

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write `folder/model.json` or `folder/model.onnx` with the current weights; return it.

        If saving fails or is interrupted, a model that was there before stays whole.
        """
        document = {**self._document, "format": self.format}
        return write_model(as_path(folder), document, self._arrays())

    def summary(self, list_weights: bool = False) -> str:
        """Describe the inputs, outputs, weights and ops, without using the GPU."""
        weights = self._weights
        values = sum(math.prod(weights.shape(name)) for name in weights)
        counts = Counter(self._operations())
        lines = [
            f"format:  {self.format}",
            *(f"input:   {spec}" for spec in self.inputs),
            *(f"input:   {spec} (optional)" for spec in self._optional_inputs),
            *(f"output:  {name!r}" for name in self.outputs),
            f"weights: {len(weights)} tensors of {values:,} values in all",
            *(f"  {n}  {weights.shape(n)} {weights.dtype(n)}" for n in weights if list_weights),
            f"ops:     {counts.total()}",
            *(f"  {count:5} {kind}" for kind, count in counts.most_common()),
        ]
        return "\n".join(map(printable, lines))

    def __reduce__(self) -> tuple[Any, ...]:
        settings = {"_precision": self._precision}
        return *reduced(type(self), self._document, self._arrays()), settings

    def __repr__(self) -> str:
        return f"<{self.format} from {[spec.name for spec in self.inputs]} to {self.outputs}>"

    def _use(self, weights: Weights) -> None:
        weights.release_replaced()
        self._weights = weights
        self._shown = None
        model = weakref.proxy(self)
        self._predictors: Callable[[tuple[str, ...]], Predictor] = lru_cache(_CACHED_PREDICTORS)(
            lambda outputs: model._predictor(weights, outputs)
        )

    def _edit(self, shown: WeightsDict, values: Mapping[str, TensorLike]) -> bool:
        """Take over items that were set in `shown`, unless that dict is from earlier weights."""
        if self._shown is None or shown is not self._shown():
            return False
        self._use(self._weights.replaced(values))
        self._keep_showing(shown, values)
        return True

    def _keep_showing(self, shown: WeightsDict, changed: Iterable[str]) -> None:
        dict.update(shown, {name: self._weights[name] for name in changed})
        self._shown = weakref.ref(shown)

    def _check_inputs(self, inputs: Any) -> Tensors:
        specs = self.inputs
        if isinstance(inputs, Mapping):
            named = {self._input_name(str(name)): value for name, value in inputs.items()}
            specs = [*specs, *(spec for spec in self._optional_inputs if spec.name in named)]
            if len(inputs) != len(specs) or named.keys() != {spec.name for spec in specs}:
                raise ArgumentError(f"{self._expected()}; got the inputs {list(inputs)}")
        else:
            values = inputs if self._is_list_of_inputs(inputs) else [inputs]
            if len(values) != len(specs):
                raise ArgumentError(f"{self._expected()}; got {len(values)} inputs")
            named = {spec.name: value for spec, value in zip(specs, values, strict=True)}
        return {s.name: check_input(s, self._input_value(s.name, named[s.name])) for s in specs}

    def _is_list_of_inputs(self, inputs: Any) -> bool:
        """For a model with one input, a nested list of numbers is that input."""
        if not isinstance(inputs, (list, tuple)):
            return False
        if len(self.inputs) != 1:
            return True
        shape, rank = self.inputs[0].shape, getattr(inputs[0], "ndim", None) if inputs else None
        return rank is not None and (shape is None or rank != len(shape) - 1)

    def _expected(self) -> str:
        return f"the model takes {' and '.join(map(str, self.inputs)) or 'no inputs'}"


def check_input(spec: InputSpec, value: Any) -> Tensor:
    try:
        given, dtype = (value, value.dtype) if isinstance(value, Tensor) else to_array(value)
    except (ArgumentError, DTypeError) as error:
        raise type(error)(f"the model takes {spec}: {error}") from None
    fits = fits_declared(given.shape, spec.shape)
    widens = STRING not in (dtype, spec.dtype) and promote(dtype, spec.dtype) is spec.dtype
    if not fits or (dtype is not spec.dtype and not widens):
        kind = DTypeError if fits else ArgumentError
        raise kind(f"the model takes {spec}; got shape {given.shape} and dtype {dtype}")
    return tensor(given, spec.dtype)


def shaped_like(inputs: Any, results: Tensors) -> Any:
    if isinstance(inputs, Mapping) or len(results) != 1:
        return results
    return next(iter(results.values()))
