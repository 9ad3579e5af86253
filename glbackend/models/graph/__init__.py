"""Graph models: TensorFlow graphs as the TF.js converter writes them."""

from .model import GraphModel

__all__ = ["GraphModel"]
