"""The public ops: defaults, conversion of arguments and docstrings, one module per family."""

from .activation import *
from .algebra import *
from .arithmetic import *
from .complex import *
from .convolution import *
from .creation import *
from .functions import *
from .fused import *
from .gathering import *
from .image import *
from .indexing import *
from .joining import *
from .logic import *
from .losses import *
from .matmul import *
from .normalization import *
from .padding import *
from .pooling import *
from .random import *
from .reduction import *
from .scatter import *
from .selection import *
from .shape import *
from .slicing import *
from .sorting import *
from .suppression import *
