"""Writes models and functions out as shaders that run without Python."""

from .mpv import export_mpv
from .webgl import export_webgl

__all__ = ["export_mpv", "export_webgl"]
