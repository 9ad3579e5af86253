"""Tensors, the backend that runs programs, the registries and the tape."""

from .backends import Backend, backend
from .convert import as_tensor, tensor
from .dispatch import run_kernel
from .registry import register_gradient, register_kernel
from .tensors import Tensor, TensorLike

__all__ = [
    "Backend",
    "Tensor",
    "TensorLike",
    "as_tensor",
    "backend",
    "register_gradient",
    "register_kernel",
    "run_kernel",
    "tensor",
]
