"""TensorFlow's ops, one module for each family."""

from ....common.discovery import import_submodules
from .registry import OPERATIONS, bind, unsupported_parts

import_submodules(__name__, __path__)

__all__ = ["OPERATIONS", "bind", "unsupported_parts"]
