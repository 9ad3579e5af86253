"""Gradients, written with ops so that they can be differentiated in turn."""

from ..discovery import import_submodules

import_submodules(__name__, __path__)
