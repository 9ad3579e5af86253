"""The steps from a module to a model: trace each mode, translate it, join the two, and compare."""

from __future__ import annotations

import io
from contextlib import redirect_stderr, suppress
from dataclasses import replace
from typing import Any

import torch
from torch.export import ExportedProgram

from ...common.errors import DTypeError, ModelError
from ..onnx import split_model
from .comparison import Comparison
from .examples import Example, as_example
from .guards import guards_of
from .message import build_message
from .model import TorchModel
from .modes import in_mode, refusing_host_draws
from .tracing import graph_text, trace
from .translation import ModuleTranslation, translate

# A training mode is compared only if it has other ops than evaluation has. Batch normalisation
# counts its batches with this one.
_TRAINING_OPS = {torch.ops.aten.add_.Tensor}


def convert(module: Any, example_args: Any, dynamic_shapes: Any, check: bool) -> TorchModel:
    if not isinstance(module, torch.nn.Module):
        raise DTypeError(f"from_torch takes a torch.nn.Module, got {type(module).__name__}")
    example = as_example(module, example_args, dynamic_shapes)
    with in_mode(module, training=False):
        program = trace(module, example)
    # A trace often takes a size of 1 for a constant, so a free one is first tried as 2.
    guards = guards_of(program)
    if (shapes := guards.without_ones()) != guards.shapes:
        with suppress(ModelError):
            larger = example.resized(shapes)
            with in_mode(module, training=False):
                general = trace(module, larger)
            evaluation, training = _both_modes(module, general, larger, example if check else None)
            if not evaluation.sizes.broken_by(guards.shapes):
                return TorchModel(*split_model(build_message(module, evaluation, training)))
    modes = _both_modes(module, program, example, example if check else None)
    return TorchModel(*split_model(build_message(module, *modes)))


def _both_modes(
    module: torch.nn.Module, program: ExportedProgram, traced: Example, compared: Example | None
) -> tuple[ModuleTranslation, ModuleTranslation | str | None]:
    """`program` is the trace of evaluation mode, made with the example `traced`."""
    text = graph_text(program)
    with in_mode(module, training=False):
        evaluation = translate(program, traced)
    training = _training_mode(module, traced, None if evaluation.updates else text)
    if compared is None:
        return evaluation, training
    with in_mode(module, training=False):
        comparison = Comparison(module, compared, evaluation)
        comparison.check()
        needless = comparison.needless_conditions()
    del comparison  # with its copy of the weights
    if isinstance(training, ModuleTranslation):
        training = replace(training, sizes=training.sizes.without(needless))
        try:
            with in_mode(module, training=True):
                # Not on `compared`: batch normalisation cannot train on a batch of one.
                comparison = Comparison(module, traced, training)
                comparison.check_attributes()
                if training.operations - evaluation.operations - _TRAINING_OPS:
                    comparison.check()
        except ModelError as error:
            training = str(error)
    return replace(evaluation, sizes=evaluation.sizes.without(needless)), training


def _training_mode(
    module: torch.nn.Module, example: Example, evaluation_text: str | None
) -> ModuleTranslation | str | None:
    """None if the module trains as it predicts, and the reason if it cannot be converted."""
    try:
        with in_mode(module, training=True):
            # A failed trace prints its graph, which is no news to someone who only predicts.
            with refusing_host_draws(), redirect_stderr(io.StringIO()):
                program = trace(module, example)
            return None if graph_text(program) == evaluation_text else translate(program, example)
    except ModelError as error:
        return str(error)
