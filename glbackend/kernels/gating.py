"""GELU and SiLU: activations that multiply x by a smooth gate."""

from __future__ import annotations

from .primitives.elementwise import register_elementwise

for _name in ("Gelu", "GeluApproximate", "Silu"):
    register_elementwise(_name, "gating")
