"""`vmap`'s rules for matrix products and einsums."""

from __future__ import annotations

from string import ascii_letters
from typing import Any

from ... import ops
from ...common.errors import LimitError
from ...engine import forms
from .calls import BatchedCall, batch_rule
from .layout import aligned


@batch_rule.register
def _matrix_product(form: forms.MatrixProduct, batched: BatchedCall) -> Any:
    inputs, attrs = batched.call.inputs, batched.call.attrs
    shape = batched.example.outputs[0].shape
    if inputs["a"].ndim == 2 and not batched.has_batch("a") and shape[-1] == 1:
        # One matrix times many vectors is one product, of the vectors as rows.
        rows = inputs["b"].reshape(*inputs["b"].shape[:-2], 1, -1 if inputs["b"].size else 0)
        flipped = not attrs["transpose_a"]
        return batched.run({"a": rows, "b": inputs["a"]}, transpose_a=False, transpose_b=flipped)
    return batched.run(
        {n: aligned(x, len(shape)) for n, x in inputs.items() if batched.has_batch(n)}
    )


@batch_rule.register
def _contraction(form: forms.Contraction, batched: BatchedCall) -> Any:
    letter = next((c for c in ascii_letters if c not in "".join(form.terms)), None)
    if letter is None:
        raise LimitError(f"an einsum under vmap may have {len(ascii_letters) - 1} indices at most")
    terms, tensors = [], []
    for x, has_batch, term, shape in zip(
        batched.call.tensors, batched.flags, form.terms, form.shapes, strict=True
    ):
        terms.append(letter * has_batch + term)
        tensors.append(x.reshape((batched.size, *shape) if has_batch else shape))
    return ops.einsum(f"{','.join(terms)}->{letter}{form.output}", *tensors)
