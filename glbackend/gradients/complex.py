"""Gradients of casts and of complex parts. A complex gradient is dL/dRe + i dL/dIm."""

from __future__ import annotations

from .. import ops
from ..common.dtypes import COMPLEX64
from ..engine import Tensor
from .base import Gradients, register_gradient


def conjugate(x: Tensor) -> Tensor:
    return ops.complex(ops.real(x), -ops.imag(x)) if x.dtype is COMPLEX64 else x


@register_gradient("Cast", inputs_to_save=("x",))
def cast_grad(dy: Tensor, x: Tensor) -> Gradients:
    return {"x": lambda: ops.cast(dy, x.dtype)}


@register_gradient("Complex")
def complex_grad(dy: Tensor) -> Gradients:
    return {"real": lambda: ops.real(dy), "imag": lambda: ops.imag(dy)}


@register_gradient("Real", inputs_to_save=("input",))
def real_grad(dy: Tensor, input: Tensor) -> Gradients:
    return {"input": lambda: ops.cast(dy, input.dtype)}


@register_gradient("Imag", inputs_to_save=("input",))
def imag_grad(dy: Tensor, input: Tensor) -> Gradients:
    return {"input": lambda: ops.complex(0.0, dy) if input.dtype is COMPLEX64 else None}


@register_gradient("ComplexAbs", inputs_to_save=("x",), outputs_to_save=("y",))
def complex_abs_grad(dy: Tensor, x: Tensor, y: Tensor) -> Gradients:
    def along(part: Tensor) -> Tensor:
        return dy * ops.div_no_nan(part, y)

    return {"x": lambda: ops.complex(along(ops.real(x)), along(ops.imag(x)))}
