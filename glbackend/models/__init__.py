"""TensorFlow.js models: load, run, differentiate and save them."""

from .base import InputSpec, Model
from .loading import load_model

__all__ = ["InputSpec", "Model", "load_model"]
