"""Writes models and functions out as shaders that run without Python."""

from .mpv import export_mpv

__all__ = ["export_mpv"]
