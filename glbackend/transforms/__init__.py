"""Functions of functions: derivatives, batching and loops."""

from .batching import vmap
from .branches import cond
from .checkpointing import checkpoint
from .debugging import check_gradient, shader_source
from .jacobians import jacobian, jvp
from .loops import fori_loop, while_loop
from .scans import scan

__all__ = [
    "check_gradient",
    "checkpoint",
    "cond",
    "fori_loop",
    "jacobian",
    "jvp",
    "scan",
    "shader_source",
    "vmap",
    "while_loop",
]
