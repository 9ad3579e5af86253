"""Einsum, as a chain of sums, elementwise products and matrix products."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from ..common.dtypes import NUMBER, promote
from ..common.shapes import strides_of
from ..engine import Backend, Tensor, forms, register_kernel
from ..engine.calls import Call
from .equations import distinct, parse_equation
from .matmul import batch_matmul
from .primitives.elementwise import TexelFunction, cast, elementwise
from .primitives.reduce import SUM, reduce
from .primitives.remap import Axis, remap

_MULTIPLY = TexelFunction("opMultiply", "elementwise/arithmetic.glsl")


class _Operand(NamedTuple):
    tensor: Tensor
    letters: str

    def size_of(self, letters: str) -> int:
        return math.prod(self.tensor.shape[self.letters.index(letter)] for letter in letters)


def _contraction(call: Call) -> forms.Form:
    parsed = parse_equation(call.attrs["equation"], [item.shape for item in call.tensors])
    return forms.Contraction(parsed.terms, list(map(parsed.shape_of, parsed.terms)), parsed.output)


@register_kernel("Einsum", dtypes=NUMBER, form=_contraction)
def einsum(backend: Backend, tensors: list[Tensor], *, equation: str) -> Tensor:
    parsed = parse_equation(equation, [item.shape for item in tensors])
    dtype = promote(*[item.dtype for item in tensors])
    uses = Counter(parsed.output + "".join(map(distinct, parsed.terms)))
    operands = []
    for item, letters in zip(tensors, parsed.terms, strict=True):
        whole = _Operand(cast(backend, item, dtype).read_as(parsed.shape_of(letters)), letters)
        diagonal = _Operand(_arrange(backend, whole, distinct(letters)), distinct(letters))
        operands.append(_sum_out(backend, diagonal, [c for c in letters if uses[c] > 1]))

    for first, second, kept in parsed.pairings():
        b, a = operands.pop(second), operands.pop(first)
        operands.insert(0, _contract(backend, a, b, kept))
    return _arrange(backend, operands[0], parsed.output).read_as(parsed.output_shape)


def _arrange(backend: Backend, operand: _Operand, letters: str) -> Tensor:
    """Order the axes by `letters`. A repeated letter gives its diagonal, a missing one size 1."""
    shape = operand.tensor.shape
    axes = dict.fromkeys(letters, Axis(1, 0))
    for letter, extent, stride in zip(operand.letters, shape, strides_of(shape), strict=True):
        axes[letter] = Axis(extent, axes[letter].stride + stride)
    return remap(backend, operand.tensor, list(axes.values()))


def _sum_out(backend: Backend, operand: _Operand, kept: Container[str]) -> _Operand:
    axes = [axis for axis, letter in enumerate(operand.letters) if letter not in kept]
    letters = "".join(letter for letter in operand.letters if letter in kept)
    return _Operand(reduce(backend, operand.tensor, SUM, axes), letters)


def _contract(backend: Backend, a: _Operand, b: _Operand, kept: str) -> _Operand:
    """Multiply two operands, and sum over the letters that are not `kept`."""
    batch = "".join(c for c in a.letters if c in b.letters and c in kept)
    inner = "".join(c for c in a.letters if c not in kept)
    rows = "".join(c for c in a.letters if c not in b.letters)
    columns = "".join(c for c in b.letters if c not in a.letters)
    if not inner or not (rows or columns):  # no matrices to speak of
        letters = distinct(a.letters + b.letters if rows or not columns else b.letters)
        factors = [_arrange(backend, operand, letters) for operand in (a, b)]
        product = elementwise(backend, _MULTIPLY, factors, a.tensor.dtype)
        return _sum_out(backend, _Operand(product, letters), kept)

    def matrices(operand: _Operand, *groups: str) -> Tensor:
        return _arrange(backend, operand, "".join(groups)).read_as(
            tuple(map(operand.size_of, groups))
        )

    left, right = matrices(a, batch, rows, inner), matrices(b, batch, inner, columns)
    shape = (*map(a.size_of, batch + rows), *map(b.size_of, columns))
    return _Operand(batch_matmul(backend, left, right).read_as(shape), batch + rows + columns)
