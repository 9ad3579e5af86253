"""NumPy's names, defaults and meanings on the GPU, differentiable and fit for `jit`.

The functions take tensors, arrays, lists and scalars, and return tensors. They are composed of the
top level's ops, which keep TF.js's meanings. docs/numpy.md lists where the two differ.
"""

import types as _types
import typing as _typing

from . import fft, linalg
from .arithmetic import *
from .axes import *
from .constants import *
from .creation import *
from .floats import *
from .functions import *
from .grids import *
from .histograms import *
from .indexing import *
from .inspection import *
from .inspection import NamespaceInfo as __array_namespace_info__  # noqa: F401
from .joining import *
from .logic import *
from .matrices import *
from .missing import explain_missing as _explain_missing
from .nans import *
from .padding import *
from .products import *
from .reductions import *
from .selection import *
from .sequences import *
from .sets import *
from .sorting import *
from .statistics import *

__array_api_version__ = "2024.12"

# Type checkers follow the star imports. These two would hide names from them, or allow any name.
if not _typing.TYPE_CHECKING:
    __all__ = ["fft", "linalg"] + [
        name
        for name, value in globals().items()
        if not name.startswith("_") and not isinstance(value, _types.ModuleType)
    ]

    def __getattr__(name):
        raise AttributeError(_explain_missing(name))
