"""A PyTorch module as a function of one picture of any size."""

from __future__ import annotations

import importlib
import logging
import sys
from typing import Any

import numpy as np

from ..common.errors import ArgumentError, GLBackendError, ModelError
from ..common.shapes import Shape
from ..engine import Tensor
from ..engine.state import run_with
from ..models import Model
from ..models.pytorch import from_torch
from .patterns import LONGEST_PATTERN
from .tracing import Refusal

_MOST_CONVERSIONS = 8  # each takes seconds


def is_module(source: Any) -> bool:
    torch = sys.modules.get("torch")  # without it, there are no modules
    return torch is not None and isinstance(source, torch.nn.Module)


class AnySizeModule:
    """Converts the module when it is first called.

    A conversion holds only for sizes at which `forward` takes the same branches. For another size
    that the module accepts, it is converted again. So it is after its weights have changed.
    """

    def __init__(self, module: Any) -> None:
        self._module = module
        self._models: list[Model] = []
        self._versions: list[tuple[int, int]] = []

    def __call__(self, picture: Tensor) -> Any:
        if (versions := self._weight_versions()) != self._versions:
            self._models, self._versions = [], versions
        if (model := self._model_for(picture)) is None:
            self._check_size(picture.shape)
            # Checking a conversion runs the module, so a large picture is first tried in small.
            sides = [min(n, LONGEST_PATTERN + n % LONGEST_PATTERN) for n in picture.shape[-2:]]
            for shape in dict.fromkeys([(*picture.shape[:-2], *sides), picture.shape]):
                if model is None and self._takes(shape):
                    self._models.append(run_with((), self._converted, shape))
                    model = self._model_for(picture)
            self._versions = self._weight_versions()  # converting may have touched them
        return (model or self._models[-1]).predict(picture)

    def _weight_versions(self) -> list[tuple[int, int]]:
        weights = (*self._module.parameters(), *self._module.buffers())
        return [(w.data_ptr(), 0 if w.is_inference() else w._version) for w in weights]

    def _model_for(self, picture: Tensor) -> Model | None:
        for model in self._models:
            try:
                model._check_inputs(picture)
            except GLBackendError:
                continue
            return model
        return None

    def _converted(self, shape: Shape) -> Model:
        if len(self._models) == _MOST_CONVERSIONS:
            raise Refusal("what the module does depends on the picture's size in too many ways")
        free = dict.fromkeys(range(len(shape))[-2:], sys.modules["torch"].export.Dim.AUTO)
        example = np.random.default_rng(0).random(shape, np.float32)
        try:
            return from_torch(self._module, example, (free,))
        except ModelError as error:
            raise Refusal(str(error)) from error

    def _takes(self, shape: Shape) -> bool:
        try:
            self._check_size(shape)
        except ArgumentError:
            return False
        return True

    def _check_size(self, shape: Shape) -> None:
        """Run the module on a tensor without values, which is quick at any size."""
        torch, fakes = map(importlib.import_module, ("torch", "torch._subclasses.fake_tensor"))
        modes = {part: part.training for part in self._module.modules()}
        log = logging.getLogger(fakes.__name__)  # it prints a traceback for each size that fails
        was_disabled, log.disabled = log.disabled, True
        try:
            with torch.no_grad(), fakes.FakeTensorMode(allow_non_fake_inputs=True):
                self._module.eval()(torch.empty(shape))
        except (fakes.DataDependentOutputException, fakes.DynamicOutputShapeException) as error:
            raise Refusal(f"the module reads its picture's values, in {error}") from error
        except (AssertionError, RuntimeError, ValueError) as error:
            raise ArgumentError(f"the module cannot take shape {shape}: {error}") from error
        finally:
            log.disabled = was_disabled
            for part, was_training in modes.items():
                part.training = was_training
