"""The parity table: a float64 reference and some cases for every kernel, one module per family."""

from ...common.discovery import import_submodules

import_submodules(__name__, __path__)
