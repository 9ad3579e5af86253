"""GPU compute and autodiff on OpenGL: TensorFlow.js's WebGL backend, rebuilt for Python."""

import importlib as _importlib
import sys as _sys
import typing as _typing

from . import gradients, kernels, ops  # noqa: F401 - these fill the registries
from .common import dtypes as _dtypes
from .common.errors import (
    ArgumentError,
    CaptureError,
    CaptureWarning,
    DeviceError,
    DTypeError,
    GLBackendError,
    GradientError,
    LimitError,
    ModelError,
    OutOfMemoryError,
    ShaderError,
)
from .common.pickling import unpickle
from .common.trees import register_tree, tree_leaves, tree_map
from .common.version import __version__ as __version__
from .compiler import jit, trace
from .device.headless import devices
from .engine import Tensor, backend, register_gradient, register_kernel, run_kernel, tensor
from .engine.autodiff import grad, stop_gradient, value_and_grad, vjp
from .engine.backends import memory, synchronize
from .engine.custom_gradients import custom_grad
from .engine.numpy_members import numpy_namespace as _numpy_namespace
from .engine.profiler import profile
from .engine.tensors import OPS as _OPS
from .glsl import Define, GPGPUProgram, Size, Uniform
from .interop import attach, detach, from_buffer, from_texture, to_pixels
from .kernels.lrn import LRNGradProgram, LRNProgram
from .models import InferenceSession, Model, from_torch, load_model
from .models.checkpoints import load_weights, save_weights
from .ops import *
from .ops import PackedMatrix
from .transforms import (
    check_gradient,
    checkpoint,
    cond,
    fori_loop,
    jacobian,
    jvp,
    scan,
    shader_source,
    vmap,
    while_loop,
)

__all__ = [
    "ArgumentError",
    "CaptureError",
    "CaptureWarning",
    "DTypeError",
    "Define",
    "DeviceError",
    "GLBackendError",
    "GPGPUProgram",
    "GradientError",
    "InferenceSession",
    "LRNGradProgram",
    "LRNProgram",
    "LimitError",
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "PackedMatrix",
    "ShaderError",
    "Size",
    "Tensor",
    "Uniform",
    "attach",
    "backend",
    "check_gradient",
    "checkpoint",
    "cond",
    "custom_grad",
    "detach",
    "devices",
    "export_mpv",
    "export_webgl",
    "fori_loop",
    "from_buffer",
    "from_texture",
    "from_torch",
    "grad",
    "jacobian",
    "jit",
    "jvp",
    "load_model",
    "load_weights",
    "memory",
    "optimizers",
    "pictures",
    "profile",
    "register_gradient",
    "register_kernel",
    "register_layer",
    "register_tree",
    "run_kernel",
    "save_weights",
    "scan",
    "shader_source",
    "stop_gradient",
    "synchronize",
    "tensor",
    "tiled",
    "to_pixels",
    "trace",
    "tree_leaves",
    "tree_map",
    "unpickle",
    "value_and_grad",
    "vjp",
    "vmap",
    "while_loop",
]
__all__ += sorted(name for name in _OPS if hasattr(ops, name))

_sys.modules[f"{__name__}.dtypes"] = _dtypes  # where pickles of versions 1 and 2 look for a dtype

# Most programs need few of these, so each is imported when it is first used.
_LATE_MODULES = ("numpy", "optimizers", "pictures")
_LATE_NAMES = {
    "export_mpv": "export",
    "export_webgl": "export",
    "register_layer": "models.layers",
    "tiled": "tiling",
}

if _typing.TYPE_CHECKING:
    from . import numpy as numpy
    from . import optimizers, pictures
    from .export import export_mpv, export_webgl
    from .models.layers import register_layer
    from .tiling import tiled
else:  # hidden from type checkers, which would take any name to exist

    def __getattr__(name):
        """Also points to `glbackend.numpy` for the names that only it has."""
        if name in _LATE_MODULES:
            return _importlib.import_module(f".{name}", __name__)
        if name in _LATE_NAMES:
            return getattr(_importlib.import_module(f".{_LATE_NAMES[name]}", __name__), name)
        is_there = not name.startswith("_") and name in _numpy_namespace().__all__
        hint = f"; glbackend.numpy has it, as glbackend.numpy.{name}" if is_there else ""
        raise AttributeError(f"module 'glbackend' has no attribute {name!r}{hint}")

    def __dir__():
        return sorted({*globals(), *__all__})
