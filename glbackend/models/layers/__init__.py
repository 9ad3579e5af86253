"""Layers models: Keras configurations, as Keras 2, Keras 3 and TF.js write them."""

from .functions import register_layer
from .model import LayersModel

__all__ = ["LayersModel", "register_layer"]
