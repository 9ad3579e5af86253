"""ONNX and TensorFlow.js models: load, run, differentiate and save them."""

from ..compiler.snapshots import contents
from .base import InputSpec, Model
from .loading import load_model
from .pytorch import from_torch
from .session import InferenceSession

__all__ = [
    "InferenceSession",
    "InputSpec",
    "Model",
    "from_torch",
    "load_model",
]

# For `jit`, a model changes only when its weights or its precision are replaced.
contents.register(Model, lambda model: [model._weights, model.precision])
