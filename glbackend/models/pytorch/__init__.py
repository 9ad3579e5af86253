"""`from_torch`: a PyTorch module as a model, by way of PyTorch's own ONNX exporter.

`conversion` lists the steps. `model` and `sizes` need no PyTorch, so a saved model runs without it.
"""

from __future__ import annotations

import importlib
from typing import Any

from ...common.errors import ModelError
from ..base import Model


def from_torch(
    module: Any, example_args: Any, dynamic_shapes: Any = None, check: bool = True
) -> Model:
    """Convert a `torch.nn.Module` to a model that predicts and trains. Needs the `torch` extra.

    `example_args` is one input, a tuple of `forward`'s arguments, or a dict of them by name. The
    model takes inputs of those shapes, except along the axes that `dynamic_shapes` frees, in the
    form that `torch.export.export` takes. Weights are copied, and keep their `state_dict` names.

    With `check`, the model is compared with the module on the example, on random floats and at a
    second size of each free axis. If they differ, a `ModelError` names the op where they part.
    """
    try:
        for name in ("torch", "onnxscript"):
            importlib.import_module(name)
    except ModuleNotFoundError:
        raise ModelError(
            "from_torch needs the torch extra: pip install 'glbackend[torch]'"
        ) from None
    from .conversion import convert

    return convert(module, example_args, dynamic_shapes, check)
