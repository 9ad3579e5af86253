"""Arithmetic on broadcast operands."""

from __future__ import annotations

import math

from ..common.dtypes import (
    BOOL,
    COMPLEX64,
    FLOAT32,
    INT32,
    INT32_MAX,
    INT32_MIN,
    NUMERIC,
    DType,
    promote,
)
from ..common.errors import ArgumentError
from ..common.shapes import as_float, check_shape
from ..engine import Backend, Tensor, forms, register_kernel
from .complex import on_pairs
from .primitives.elementwise import (
    ElementwiseProgram,
    TexelFunction,
    cast,
    elementwise,
    register_elementwise,
)

_SHADER = "elementwise/arithmetic.glsl"
_ADD_N = TexelFunction("opAddN", _SHADER)
_CLIP = TexelFunction("opClipByValue", _SHADER)
_TERMS_PER_PASS = 4


class AddNProgram(ElementwiseProgram):
    """Sums up to four tensors."""


class ClipProgram(ElementwiseProgram):
    """Keeps x between two bounds."""


def _register_with_complex(
    name: str, inputs: tuple[str, ...], of_pairs: str | None = None, least: DType = INT32
) -> None:
    """Like `register_elementwise`. Without `of_pairs`, each part is computed on its own."""
    function = TexelFunction(f"op{name}", _SHADER)
    complex_function = (
        TexelFunction(of_pairs, "elementwise/complex.glsl", mixes_lanes=True)
        if of_pairs
        else function
    )

    @register_kernel(name, dtypes=NUMERIC, inputs=inputs, form=forms.Elementwise())
    def kernel(backend: Backend, *operands: Tensor) -> Tensor:
        dtype = promote(least, *[operand.dtype for operand in operands])
        if dtype is COMPLEX64:
            return on_pairs(backend, complex_function, operands)
        return elementwise(backend, function, operands, dtype)


_register_with_complex("Add", ("a", "b"))
_register_with_complex("Sub", ("a", "b"))
_register_with_complex("Multiply", ("a", "b"), "opComplexMultiply")
_register_with_complex("RealDiv", ("a", "b"), "opComplexDivide", FLOAT32)
_register_with_complex("Neg", ("x",))
_register_with_complex("Square", ("x",), "opComplexSquare")

register_elementwise("SquaredDifference", "arithmetic", ("a", "b"), least=INT32)
register_elementwise("Maximum", "arithmetic", ("a", "b"), least=BOOL)
register_elementwise("Minimum", "arithmetic", ("a", "b"), least=BOOL)
register_elementwise("FloorDiv", "rounding", ("a", "b"), least=INT32)
register_elementwise("Mod", "rounding", ("a", "b"), least=INT32)
register_elementwise("Gcd", "rounding", ("a", "b"), least=INT32, dtypes=(INT32, BOOL))
register_elementwise("Pow", "power", ("a", "b"), least=INT32)


_IN_PAIRS = forms.Composite(lambda tensors: sum(tensors))


@register_kernel(
    "AddN", dtypes=NUMERIC, form=forms.Elementwise(whole=("tensors",), expansion=_IN_PAIRS)
)
def add_n(backend: Backend, tensors: list[Tensor]) -> Tensor:
    if not isinstance(tensors, list) or not tensors:
        raise ArgumentError("expected a list of at least one tensor")
    for index, item in enumerate(tensors):
        check_shape(item.shape, f"tensor {index}", tensors[0].shape)
    dtype = promote(INT32, *[item.dtype for item in tensors])

    def total(terms: list[Tensor]) -> Tensor:
        if len(terms) == 1:
            return terms[0]
        if len(terms) > _TERMS_PER_PASS:  # a tree keeps rounding errors and live textures few
            size = math.ceil(len(terms) / _TERMS_PER_PASS)
            terms = [total(terms[start : start + size]) for start in range(0, len(terms), size)]
        if dtype is COMPLEX64:
            return on_pairs(backend, _ADD_N, terms)
        return elementwise(backend, _ADD_N, terms, dtype, program=AddNProgram)

    return cast(backend, total(tensors), dtype)


@register_kernel("ClipByValue", form=forms.Elementwise())
def clip_by_value(
    backend: Backend,
    x: Tensor,
    *,
    clip_value_min: float = -math.inf,
    clip_value_max: float = math.inf,
) -> Tensor:
    low = as_float(clip_value_min, "clip_value_min")
    high = as_float(clip_value_max, "clip_value_max")
    if not low <= high:
        raise ArgumentError(f"clip_value_min {low} must not exceed clip_value_max {high}")
    whole = [min(max(bound, INT32_MIN), INT32_MAX) for bound in (low, high)]
    if x.dtype.is_integer and all(bound == int(bound) for bound in whole):
        return elementwise(backend, _CLIP, [x, *map(int, whole)], INT32, program=ClipProgram)
    return elementwise(backend, _CLIP, [x, low, high], program=ClipProgram)
