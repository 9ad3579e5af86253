"""Captures a function's passes once, fuses them, plans their memory and replays them."""

from .function import jit

__all__ = ["jit"]
