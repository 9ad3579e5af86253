"""Kernels: program classes and the functions that run them, one module per family."""

from ..common.discovery import import_submodules

import_submodules(__name__, __path__)
