"""ONNX's ops, one module for each family."""

from ....common.discovery import import_submodules
from .registry import OPERATIONS

import_submodules(__name__, __path__)

__all__ = ["OPERATIONS"]
