"""The causal mask of attention."""

from __future__ import annotations

import numpy as np

from ..common.dtypes import FLOAT, FLOAT32, INT32
from ..common.errors import ArgumentError
from ..common.shapes import as_float, as_int
from ..engine import Backend, Tensor, forms, register_kernel
from .primitives.elementwise import TexelFunction, elementwise

_CAUSAL_MASK = TexelFunction("opCausalMask", "elementwise/causal.glsl")


@register_kernel("CausalMask", dtypes=FLOAT, form=forms.LastAxes(2))
def causal_mask(backend: Backend, x: Tensor, *, first_query: int, hidden: float) -> Tensor:
    """In x [..., queries, keys], put `hidden` where a key comes after its query.

    The mask is never stored: `jit` would keep it as a constant, of the length squared.
    """
    if x.ndim < 2:
        raise ArgumentError(f"x must be [..., queries, keys], got shape {x.shape}")
    (queries, keys), first = x.shape[-2:], as_int(first_query, "first_query")
    positions = [
        backend.upload_computed(np.arange, (first, first + queries), (queries, 1), INT32),
        backend.upload_computed(np.arange, (keys,), (keys,), INT32),
    ]
    operands: list[Tensor | float] = [x, *positions, as_float(hidden, "hidden")]
    dtypes = (FLOAT32, INT32, INT32, FLOAT32)
    return elementwise(backend, _CAUSAL_MASK, operands, operand_dtypes=dtypes)
