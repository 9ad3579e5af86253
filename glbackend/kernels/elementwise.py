"""Kernels that compute each element from the matching elements of their inputs."""

from __future__ import annotations

from typing import Any

from ..dtypes import INT32, as_dtype
from ..engine import Backend, Tensor, register_kernel
from .drivers.elementwise import cast, register_elementwise

for _name in ("Add", "Sub", "Multiply", "SquaredDifference"):
    register_elementwise(_name, "arithmetic", ("a", "b"), least=INT32)
register_elementwise("RealDiv", "arithmetic", ("a", "b"))

for _name in ("Neg", "Square"):
    register_elementwise(_name, "arithmetic", least=INT32)
for _name in ("Exp", "Expm1"):
    register_elementwise(_name, "exponential")


@register_kernel("Cast")
def cast_kernel(backend: Backend, x: Tensor, *, dtype: Any) -> Tensor:
    return cast(backend, x, as_dtype(dtype))
