"""The public ops: defaults, conversion of arguments and docstrings, one module per family."""

from .activation import *
from .arithmetic import *
from .complex import *
from .convolution import *
from .creation import *
from .functions import *
from .image import *
from .logic import *
from .matmul import *
from .normalization import *
from .random import *
from .reduction import *
from .selection import *
from .shape import *
from .suppression import *
