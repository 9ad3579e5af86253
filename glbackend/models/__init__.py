"""TensorFlow.js models: load, run, differentiate and save them."""

from .base import InputSpec, Model
from .layers import LayersModel
from .loading import load_model

__all__ = ["InputSpec", "LayersModel", "Model", "load_model"]
