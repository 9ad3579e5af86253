"""`vmap`: traces a function on one example, and runs the trace with a batch on axis 0."""

from . import convolutions, indices, layout, products  # noqa: F401 - these register rules
from .mapping import vmap

__all__ = ["vmap"]
