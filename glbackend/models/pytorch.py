"""`from_torch`: a PyTorch module as a model, by way of PyTorch's own ONNX exporter."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..common.errors import DTypeError, ModelError
from ..common.trees import tree_map
from ..engine import Tensor
from .base import Model


def from_torch(module: Any, example_args: Any, dynamic_shapes: Any = None) -> Model:
    """Convert a `torch.nn.Module`, as it behaves in evaluation mode. Needs the `torch` extra.

    `example_args` is one input, a tuple of `forward`'s arguments, or a dict of them by name. The
    model takes inputs of those shapes, except along the axes that `dynamic_shapes` frees, in the
    form that `torch.export.export` takes. Weights are copied, and keep their `state_dict` names.
    """
    try:
        torch, _ = map(importlib.import_module, ("torch", "onnxscript"))
    except ModuleNotFoundError:
        raise ModelError(
            "from_torch needs the torch extra: pip install 'glbackend[torch]'"
        ) from None
    from .onnx import OnnxModel, split_model  # needs the onnx extra, which that one includes

    if not isinstance(module, torch.nn.Module):
        raise DTypeError(f"from_torch takes a torch.nn.Module, got {type(module).__name__}")

    def as_example(value: Any) -> Any:
        is_array = isinstance(value, (np.ndarray, Tensor))
        example = torch.tensor(np.array(value, order="C")) if is_array else value
        return example.float() if is_array and example.is_floating_point() else example

    if isinstance(example_args, Mapping):
        arguments, keywords = (), dict(example_args)
    else:
        is_several = isinstance(example_args, (tuple, list))
        arguments, keywords = tuple(example_args) if is_several else (example_args,), {}
    arguments, keywords = tree_map(as_example, (arguments, keywords))
    try:
        with _evaluating(module):
            # The optimiser would merge and rename weights, and jit folds constants anyway.
            program = torch.onnx.export(
                module,
                arguments,
                kwargs=keywords,
                dynamic_shapes=dynamic_shapes,
                dynamo=True,
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ModelError(f"PyTorch cannot export the module: {cause}") from error
    message = program.model_proto
    _name_outputs_apart(message.graph)
    return OnnxModel(*split_model(message))


def _name_outputs_apart(graph: Any) -> None:
    """Results go by name, so a tensor that `forward` returns twice needs a second one."""
    seen = set()
    for place, output in enumerate(graph.output):
        if output.name in seen:
            name = f"{output.name}/{place}"
            graph.node.add(op_type="Identity", input=[output.name], output=[name])
            output.name = name
        seen.add(output.name)


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    try:
        module.eval()
        yield
    finally:
        for part, was_training in modes.items():
            part.training = was_training
