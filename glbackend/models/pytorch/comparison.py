"""Compares one mode of a module with its translation."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch.utils import _pytree as pytree

from ...common.dtypes import Array
from ...common.errors import GLBackendError, ModelError
from ..onnx import split_model
from .closeness import as_array, describe, distance, is_close
from .examples import Example, Tensors
from .guards import Shapes
from .markers import is_inexact
from .message import build_message
from .model import TorchModel
from .parting import first_difference
from .sizes import Condition
from .translation import ModuleTranslation

_ROUNDINGS = 8  # how many units in the last place count as rounding
_NOISY_RUNS = 12


class Comparison:
    """The module must stay in the mode of the translation while this is used."""

    def __init__(self, module: torch.nn.Module, example: Example, mode: ModuleTranslation) -> None:
        self._module, self._example, self._mode = module, example, mode
        self._generator = torch.Generator().manual_seed(0)
        values = pytree.tree_leaves([node.meta.get("val") for node in mode.program.graph.nodes])
        dtypes = {torch.float32, *(value.dtype for value in values if is_inexact(value))}
        self._rounding = _ROUNDINGS * max(torch.finfo(dtype).eps for dtype in dtypes)

    @cached_property
    def _model(self) -> TorchModel:
        sizes = self._mode.sizes
        unguarded = replace(self._mode, sizes=sizes.without(sizes.conditions))
        return TorchModel(*split_model(build_message(self._module, unguarded)))

    def check_attributes(self) -> None:
        """Raise if a plain attribute, such as a count of steps, moves on from call to call."""
        if (trial := self._random_trial(self._mode.sizes.shapes)) is None:
            return
        found = []
        for _ in range(2):
            with torch.random.fork_rng(devices=[]):
                self._expected(trial[0])
            found.append(dict(_numeric_attributes(self._module)))
        for name, value in found[1].items():
            if not np.array_equal(value, found[0].get(name, value), equal_nan=True):
                raise ModelError(f"each call changes its attribute {name}; make that a buffer")

    def check(self) -> None:
        """Raise if they differ on the example, on random floats, or at other sizes."""
        sizes = self._mode.sizes
        inputs = self._example.tensors(sizes.shapes)
        self._compare("on the example", inputs, self._expected(inputs))
        shapes = {name: tuple(x.shape) for name, x in inputs.items()}
        if trial := self._random_trial(shapes):
            if not self._module.training:
                self._check_stateless(trial[0])
            self._compare("on random inputs", *trial)
        others = sizes.second_shapes() if sizes.shapes == shapes else sizes.shapes
        if others != shapes and (trial := self._random_trial(others)):
            self._compare(f"on inputs of shapes {others}", *trial)

    def needless_conditions(self) -> list[Condition]:
        """Those against the smallest sizes, if the model turns out to be right there too."""
        needless: list[Condition] = []
        for shapes in self._mode.sizes.smallest_shapes():
            broken = [c for c in self._mode.sizes.broken_by(shapes) if c not in needless]
            with suppress(GLBackendError):
                if broken and (trial := self._random_trial(shapes)):
                    needless += [] if self._difference(*trial) else broken
        return needless

    def _compare(self, occasion: str, inputs: Tensors, wanted: list[Array]) -> None:
        try:
            difference = self._difference(inputs, wanted)
        except GLBackendError as error:
            raise ModelError(f"the converted model fails {occasion}: {error}") from error
        if difference is None:
            return
        advice = (
            "No single op differs, so the module may keep state or make a choice that "
            "torch.export does not see"
        )
        with suppress(GLBackendError, RuntimeError):  # the difference is still worth reporting
            if place := first_difference(self._model, self._mode, inputs, self._rounding):
                advice = f"They part at {place}; write that step with other ops"
        raise ModelError(
            f"the converted model differs from the module {occasion}: {difference}. {advice}"
        )

    def _check_stateless(self, inputs: Tensors) -> None:
        """A model keeps nothing from one prediction to the next."""
        state, answers = self._state(), []
        for _ in range(2):
            with torch.random.fork_rng(devices=[]):
                answers.append(self._expected(inputs, state))
        if not all(is_close(a, b, self._rounding) for a, b in zip(*answers, strict=True)):
            raise ModelError(
                f"the module changes {', '.join(self._mode.updates) or 'its state'} in evaluation "
                "mode, and its next answer depends on that. Make that an input and an output"
            )

    def _random_trial(self, shapes: Shapes) -> tuple[Tensors, list[Array]] | None:
        """Inputs, and the module's answer. Some take only floats from 0 to 1, or only their own."""
        for draw in (torch.randn, torch.rand, None):
            inputs = self._example.resized(shapes).tensors(shapes)
            for name, x in inputs.items():
                if draw and is_inexact(x):
                    inputs[name] = draw(x.shape, dtype=x.dtype, generator=self._generator).to(x)
            with suppress(ModelError):
                wanted = self._expected(inputs)
                if not draw or not any(np.isnan(array).any() for array in wanted):
                    return inputs, wanted
        return None

    def _state(self) -> Tensors:
        """Copies of the module's tensors, since a call may change them."""
        named = itertools.chain(self._module.named_parameters(), self._module.named_buffers())
        return {name: x.detach().clone().requires_grad_(x.requires_grad) for name, x in named}

    def _expected(self, inputs: Tensors, state: Tensors | None = None) -> list[Array]:
        arguments, keywords, _ = self._example.holding(x.clone() for x in inputs.values())
        state = self._state() if state is None else state
        try:
            results = torch.func.functional_call(self._module, state, arguments, keywords)
        except Exception as error:  # the module's own code may raise anything
            raise ModelError(f"the module itself fails: {error}") from error
        leaves = pytree.tree_leaves(results)
        if len(leaves) != self._mode.structure.num_leaves:
            raise ModelError("the module returns other things than it did while it was traced")
        return [as_array(torch.as_tensor(leaves[place])) for place in self._mode.places]

    def _difference(self, inputs: Tensors, wanted: list[Array]) -> str | None:
        results = self._model.predict({name: as_array(x) for name, x in inputs.items()})
        got = [result.numpy() for result in results.values()]
        apart = [i for i, x in enumerate(wanted) if not is_close(got[i], x, self._rounding)]
        # Rounding may be magnified or tip a choice, and an output may be random. Then the module
        # differs as much from itself when its numbers are moved in their last places.
        noisy = self._noisy_answers(inputs)
        while apart and (other := next(noisy, None)):
            apart = [
                i
                for i in apart
                if distance(got[i], wanted[i]) > _ROUNDINGS * distance(other[i], wanted[i])
            ]
        if not apart:
            return None
        first = apart[0]
        return f"its output {list(results)[first]!r} {describe(got[first], wanted[first])}"

    def _noisy_answers(self, inputs: Tensors) -> Iterator[list[Array]]:
        def moved(x: torch.Tensor) -> torch.Tensor:
            noise = torch.randn(x.shape, generator=self._generator).to(x.device)
            return (x * (1 + self._rounding / 2 * noise)).to(x) if is_inexact(x) else x

        for _ in range(_NOISY_RUNS):
            with suppress(ModelError):
                yield self._expected(*pytree.tree_map(moved, (inputs, self._state())))


def _numeric_attributes(module: torch.nn.Module) -> Iterator[tuple[str, Array]]:
    for path, part in module.named_modules():
        for name, value in vars(part).items():
            if isinstance(value, (int, float, torch.Tensor)) and not getattr(value, "is_sparse", 0):
                array = as_array(value) if isinstance(value, torch.Tensor) else float(value)
                yield f"{path}.{name}".lstrip("."), np.array(array)
