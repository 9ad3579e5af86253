"""The gradient of attention's causal mask."""

from __future__ import annotations

from ..engine import Tensor
from ..ops.base import run
from .base import Gradients, register_gradient


@register_gradient("CausalMask")
def causal_mask_grad(dy: Tensor, first_query: int) -> Gradients:
    return {"x": lambda: run("CausalMask", [dy], first_query=first_query, hidden=0.0)}
