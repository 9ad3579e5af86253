"""Einsum's gradient: another einsum, in which `dy` and one operand trade places."""

from __future__ import annotations

from functools import partial

from .. import ops
from ..engine import Tensor
from ..engine.autodiff import vjp
from ..kernels.equations import Equation, distinct, parse_equation
from .base import Gradients, register_gradient


@register_gradient("Einsum", inputs_to_save=("tensors",))
def einsum_grad(dy: Tensor, tensors: list[Tensor], equation: str) -> Gradients:
    parsed = parse_equation(equation, [item.shape for item in tensors])
    if len(tensors) > 2:
        # Retracing the forward pass's pairs keeps to its cost; a fresh choice of pairs may not.
        floats = [ops.cast(item, dy.dtype) for item in tensors]
        (gradients,) = vjp(partial(_in_pairs, parsed), floats)[1](dy)
        return {"tensors": gradients}

    def for_operand(index: int) -> Tensor:
        others = [*zip(parsed.terms, tensors, strict=True), (parsed.output, dy)]
        letters, operand = others.pop(index)
        left = ",".join(term for term, _ in others)
        # Along an index that nothing else has, the gradient is constant.
        shared = "".join(letter for letter in distinct(letters) if letter in left)
        factors = [item.reshape(parsed.shape_of(term)) for term, item in others]
        product = ops.einsum(f"{left}->{shared}", *factors)
        return _spread(product, shared, letters, parsed).reshape(operand.shape)

    return {"tensors": [partial(for_operand, index) for index in range(len(tensors))]}


def _in_pairs(parsed: Equation, tensors: list[Tensor]) -> Tensor:
    """The same einsum, as a chain of einsums of two operands."""
    terms = parsed.terms.copy()
    operands = [x.reshape(parsed.shape_of(term)) for x, term in zip(tensors, terms, strict=True)]
    for first, second, kept in parsed.pairings():
        equation = f"{terms.pop(second)},{terms.pop(first)}->{kept}"
        operands.insert(0, ops.einsum(equation, operands.pop(second), operands.pop(first)))
        terms.insert(0, kept)
    return ops.einsum(f"{terms[0]}->{parsed.output}", *operands).reshape(parsed.output_shape)


def _spread(x: Tensor, shared: str, letters: str, parsed: Equation) -> Tensor:
    """Give `x` an axis for each of `letters`, with zeros off the diagonals of repeated ones."""
    shape = parsed.shape_of(letters)

    def with_only(axes: list[int]) -> list[int]:
        return [extent if axis in axes else 1 for axis, extent in enumerate(shape)]

    x = ops.broadcast_to(x.reshape(with_only([letters.index(c) for c in shared])), shape)
    for axis, letter in enumerate(letters):
        if (first := letters.index(letter)) < axis:
            diagonal = ops.eye(shape[axis], dtype="bool").reshape(with_only([first, axis]))
            x = ops.where(ops.broadcast_to(diagonal, shape), x, 0.0)
    return x
