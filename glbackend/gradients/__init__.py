"""Gradients, written with ops so that they can be differentiated in turn."""

from ..common.discovery import import_submodules

import_submodules(__name__, __path__)
