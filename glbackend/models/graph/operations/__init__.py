"""TensorFlow's ops, one module for each family."""

from ....common.discovery import import_submodules
from .registry import FUSED, OPERATIONS

import_submodules(__name__, __path__)

__all__ = ["FUSED", "OPERATIONS"]
