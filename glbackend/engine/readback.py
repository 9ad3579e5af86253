"""Explains why a value cannot be read while `jit` captures, and what to write instead."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..common.errors import CaptureError
from .callers import calling_op
from .registry import KERNELS
from .state import state

if TYPE_CHECKING:
    from .tensors import Tensor

CANNOT_READ_BACK = ", but a jit function cannot read tensors back. "  # between cause and advice
_RETURN_IT = "Return the tensor, and read it outside"
_ADVICE = {
    "bool()": "For `if`, `while`, `and` or `or` on a tensor, compute both sides and choose with "
    "`where`, or pass the condition as a Python value",
    "an index": "Pass sizes and counts as Python ints, and index tensors rather than lists",
    "NumPy": "Use glbackend.numpy or glbackend's ops in place of NumPy's functions",
    "float()": f"Use glbackend's ops in place of `math`. {_RETURN_IT} if you need the number",
}


def is_captured(tensor: Tensor) -> bool:
    """Whether `tensor` stands for a value that `jit` has yet to compute."""
    return not (tensor.storage.has_value or tensor.storage.is_donated)


def readback_error(how: str) -> CaptureError:
    """`how` names the conversion that asked for the value."""
    kernel = KERNELS.get(state.kernel or "")
    if kernel and kernel.host:
        cause = f"{kernel.name} is a host kernel, which computes on the CPU"
        advice = "Call it outside, between two jit functions"
    elif caller := calling_op() or state.kernel:
        cause = f"{caller} needs a tensor's value on the CPU, for a size or another setting"
        advice = "Give it a Python number or list there, or call it outside"
    else:
        cause, advice = f"a tensor's value is needed for {how}", _ADVICE.get(how, _RETURN_IT)
    return CaptureError(f"{cause}{CANNOT_READ_BACK}{advice}")
