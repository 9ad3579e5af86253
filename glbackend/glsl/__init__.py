"""Programs, and their translation to complete GLSL for a target. Nothing here calls OpenGL."""

from .describing import describe
from .description import MAX_INPUTS, Description
from .program import LOOP_BUDGET, Define, ExpressionProgram, GPGPUProgram, Size, Uniform

__all__ = [
    "LOOP_BUDGET",
    "MAX_INPUTS",
    "Define",
    "Description",
    "ExpressionProgram",
    "GPGPUProgram",
    "Size",
    "Uniform",
    "describe",
]
