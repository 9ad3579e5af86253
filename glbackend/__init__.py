"""GPU compute and autodiff on OpenGL: TensorFlow.js's WebGL backend, rebuilt for Python."""

import sys as _sys
import typing as _typing

from . import gradients, kernels, ops, optimizers, pictures  # noqa: F401 - these fill the registries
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
from .export import export_mpv, export_webgl
from .glsl import Define, GPGPUProgram, Size, Uniform
from .interop import attach, detach, from_buffer, from_texture, to_pixels
from .kernels.lrn import LRNGradProgram, LRNProgram
from .models import InferenceSession, Model, from_torch, load_model, register_layer
from .models.checkpoints import load_weights, save_weights
from .ops import *
from .ops import PackedMatrix
from .tiling import tiled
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

if _typing.TYPE_CHECKING:
    from . import numpy as numpy
else:  # hidden from type checkers, which would take any name to exist

    def __getattr__(name):
        """Imports `glbackend.numpy` when it is first used, and points to it for its names."""
        namespace = None if name.startswith("_") else _numpy_namespace()
        if name == "numpy":
            return namespace
        is_there = namespace is not None and name in namespace.__all__
        hint = f"; glbackend.numpy has it, as glbackend.numpy.{name}" if is_there else ""
        raise AttributeError(f"module 'glbackend' has no attribute {name!r}{hint}")
