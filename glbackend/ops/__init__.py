"""The public ops: defaults, conversion of arguments and docstrings, one module per family."""

from .convolution import *
from .creation import *
from .elementwise import *
from .image import *
from .matmul import *
from .normalization import *
from .reduction import *
from .shape import *
