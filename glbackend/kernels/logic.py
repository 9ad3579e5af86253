"""Comparisons, logic and selection."""

from __future__ import annotations

import numpy as np

from ..common.dtypes import ANY, BOOL, COMPLEX64, INT32, NUMERIC, STRING, promote
from ..common.errors import DTypeError
from ..common.shapes import broadcast_shapes, broadcasts_to
from ..engine import Backend, Tensor, forms, register_kernel
from .complex import imaginary_part, pairs_of, real_part
from .primitives.elementwise import (
    ElementwiseProgram,
    TexelFunction,
    elementwise,
    register_elementwise,
)

_SHADER = "elementwise/logic.glsl"
_SELECT = TexelFunction("opSelect", _SHADER)


class SelectProgram(ElementwiseProgram):
    """Takes each element from one of two tensors, as a condition says."""


def _register_equality(name: str, of_strings: np.ufunc, across_parts: str) -> None:
    function, combine = TexelFunction(f"op{name}", _SHADER), TexelFunction(across_parts, _SHADER)

    @register_kernel(name, dtypes=ANY, form=forms.Elementwise())
    def compare(backend: Backend, a: Tensor, b: Tensor) -> Tensor:
        dtype = promote(a.dtype, b.dtype)
        if dtype is STRING:  # these live on the host, so nothing is read back
            broadcast_shapes(a.shape, b.shape)
            return backend.upload(of_strings(a.numpy(), b.numpy()), BOOL)
        if dtype is COMPLEX64:
            parts = (real_part, imaginary_part)
            found = [compare(backend, part(backend, a), part(backend, b)) for part in parts]
            return elementwise(backend, combine, found, BOOL)
        return elementwise(backend, function, [a, b], BOOL, operand_dtypes=dtype)


_register_equality("Equal", np.equal, "opLogicalAnd")
_register_equality("NotEqual", np.not_equal, "opLogicalOr")

for _name in ("Less", "LessEqual", "Greater", "GreaterEqual"):
    register_elementwise(_name, "logic", ("a", "b"), least=BOOL, returns=BOOL)
for _name in ("IsNan", "IsInf", "IsFinite"):
    register_elementwise(_name, "logic", returns=BOOL)
for _name in ("LogicalAnd", "LogicalOr", "LogicalXor"):
    register_elementwise(_name, "logic", ("a", "b"), least=BOOL, dtypes=(BOOL,))
register_elementwise("LogicalNot", "logic", least=BOOL, dtypes=(BOOL,))
register_elementwise("BitwiseAnd", "logic", ("a", "b"), least=BOOL, dtypes=(INT32, BOOL))


@register_kernel("Select", dtypes=NUMERIC, form=forms.Elementwise())
def select(backend: Backend, condition: Tensor, t: Tensor, e: Tensor) -> Tensor:
    if condition.dtype is not BOOL:
        raise DTypeError(f"condition must be bool, got {condition.dtype}")
    dtype = promote(t.dtype, e.dtype)
    is_one_value = t.storage is e.storage and (t.shape, t.dtype) == (e.shape, e.dtype)
    if is_one_value and broadcasts_to(condition.shape, t.shape):  # as `cond` guards its inputs
        return t.read_as(t.shape)
    if dtype is COMPLEX64:
        shape = broadcast_shapes(condition.shape, t.shape, e.shape)
        operands = (
            condition.read_as((*condition.shape, 1)),
            pairs_of(backend, t),
            pairs_of(backend, e),
        )
        return select(backend, *operands).read_as(shape, COMPLEX64)
    return elementwise(
        backend,
        _SELECT,
        [condition, t, e],
        dtype,
        operand_dtypes=(BOOL, dtype, dtype),
        program=SelectProgram,
    )
