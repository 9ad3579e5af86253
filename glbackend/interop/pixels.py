"""Pictures out, as bytes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..common.dtypes import INT32, REAL, Array
from ..common.errors import DTypeError
from ..common.shapes import Shape, ceil_div
from ..engine import backend
from ..engine.tensors import TensorLike
from ..engine.watching import check_leaving
from ..glsl import GPGPUProgram, Uniform
from .contexts import refuse_capture


@dataclass(frozen=True)
class ToPixelsProgram(GPGPUProgram):
    shader = "interop/to_pixels.glsl"
    variable_names = ("x",)
    output_shape: Shape
    scale: Uniform[float]


def to_pixels(x: TensorLike) -> Array:
    """Read a picture back as a uint8 array of the same shape. It needs no attached context.

    Floats go from 0..1 to 0..255, and are rounded. int32 is from 0 to 255 already, as from
    `from_pixels`. Values outside are clamped, and NaN is 0. The GPU does the conversion, so a
    quarter as many bytes cross as for `numpy()`.
    """
    refuse_capture("to_pixels")
    x = backend().adopt(x)
    if x.dtype not in REAL:
        raise DTypeError(f"to_pixels takes float32, int32 or bool, not {x.dtype}")
    check_leaving(x, "to_pixels")
    program = ToPixelsProgram((ceil_div(x.size, 4),), 1.0 if x.dtype is INT32 else 255.0)
    words = backend().run_webgl_program(program, [x], INT32).numpy()
    return words.astype("<i4", copy=False).view(np.uint8)[: x.size].reshape(x.shape)
