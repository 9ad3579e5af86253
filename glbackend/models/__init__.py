"""ONNX and TensorFlow.js models: load, run, differentiate and save them."""

from ..compiler.snapshots import contents
from .base import InputSpec, Model
from .layers import LayersModel, register_layer
from .loading import load_model
from .pytorch import from_torch
from .session import InferenceSession

__all__ = [
    "InferenceSession",
    "InputSpec",
    "LayersModel",
    "Model",
    "from_torch",
    "load_model",
    "register_layer",
]

# For `jit`, a model changes only when its weights or its precision are replaced.
contents.register(Model, lambda model: [model._weights, model.precision])
