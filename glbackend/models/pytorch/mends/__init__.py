"""Other spellings of the ops whose translation, or its gradient, differs from PyTorch's."""

from ....common.discovery import import_submodules
from .registry import mend

import_submodules(__name__, __path__)

__all__ = ["mend"]
