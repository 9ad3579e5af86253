"""The steps from a module to a model: trace each mode, translate it, join the two, and compare."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
from .tracing import graph_text, trace
from .translation import ModuleTranslation, translate

# A training mode is compared only if it has other ops than evaluation has. Batch normalisation
# counts its batches with this one.
_TRAINING_OPS = {torch.ops.aten.add_.Tensor}


def convert(module: Any, example_args: Any, dynamic_shapes: Any, check: bool) -> TorchModel:
    if not isinstance(module, torch.nn.Module):
        raise DTypeError(f"from_torch takes a torch.nn.Module, got {type(module).__name__}")
    example = as_example(module, example_args, dynamic_shapes)
    with _in_mode(module, training=False):
        program = trace(module, example)
    # A trace often takes a size of 1 for a constant, so a free one is first tried as 2.
    guards = guards_of(program)
    if (shapes := guards.without_ones()) != guards.shapes:
        with suppress(ModelError):
            larger = example.resized(shapes)
            with _in_mode(module, training=False):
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
    with _in_mode(module, training=False):
        evaluation = translate(program, traced)
    modes = evaluation, _training_mode(module, traced, text)
    return modes if compared is None else _checked(module, compared, *modes)


def _training_mode(
    module: torch.nn.Module, example: Example, evaluation_text: str
) -> ModuleTranslation | str | None:
    """None if the module trains as it predicts, and the reason if it cannot be converted."""
    try:
        with _in_mode(module, training=True):
            program = trace(module, example)
            return None if graph_text(program) == evaluation_text else translate(program, example)
    except ModelError as error:
        return str(error)


def _checked(
    module: torch.nn.Module,
    example: Example,
    evaluation: ModuleTranslation,
    training: ModuleTranslation | str | None,
) -> tuple[ModuleTranslation, ModuleTranslation | str | None]:
    """Both modes, less the conditions on sizes that the comparison has shown to be needless."""
    with _in_mode(module, training=False):
        comparison = Comparison(module, example, evaluation)
        comparison.check()
        needless = comparison.needless_conditions()
    del comparison  # with its copy of the weights
    if isinstance(training, ModuleTranslation):
        training = replace(training, sizes=training.sizes.without(needless))
        try:
            if training.operations - evaluation.operations - _TRAINING_OPS:
                with _in_mode(module, training=True):
                    Comparison(module, example, training).check()
        except ModelError as error:
            training = str(error)
    return replace(evaluation, sizes=evaluation.sizes.without(needless)), training


@contextmanager
def _in_mode(module: torch.nn.Module, *, training: bool) -> Iterator[None]:
    """Put the module in a mode for a while, and leave it and PyTorch's random state unchanged."""
    attributes = {part: dict(vars(part)) for part in module.modules()}
    held = list(_held_in_evaluation(module))
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    # The exporter's log and warnings speak of its own steps. What matters is raised.
    levels = {log: log.level for log in map(logging.getLogger, ("torch.onnx", "onnx_ir"))}
    try:
        module.train(training)
        for part in held:
            part.eval()
        torch.backends.mha.set_fastpath_enabled(False)  # it has no gradient, and cannot be traced
        for log in levels:
            log.setLevel(logging.ERROR)
        with (
            warnings.catch_warnings(action="ignore"),
            torch.random.fork_rng(devices=[]),
            torch.inference_mode(False),
            torch.enable_grad(),
        ):
            yield
    finally:
        for log, level in levels.items():
            log.setLevel(level)
        torch.backends.mha.set_fastpath_enabled(had_fast_path)
        for part, old in attributes.items():
            vars(part).clear()
            vars(part).update(old)


def _held_in_evaluation(module: torch.nn.Module) -> Iterator[torch.nn.Module]:
    """The single layers and frozen parts that are in evaluation mode inside a training module.

    A whole trainable part in that mode does not count: pretrained models are loaded that way.
    """
    for part in module.children() if module.training else ():
        if part.training:
            yield from _held_in_evaluation(part)
        elif not [*part.children()] or not any(p.requires_grad for p in part.parameters()):
            yield part
