"""FromPixels: pictures in, as int32 tensors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common.dtypes import INT32
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_int, check_rank
from ..engine import Backend, Tensor, forms, register_kernel
from ..glsl import GPGPUProgram, Size

_PLAIN_MODES = ("L", "LA", "RGB", "RGBA")


@dataclass(frozen=True)
class FromPixelsProgram(GPGPUProgram):
    shader = "image/from_pixels.glsl"
    variable_names = ("pixels",)
    output_shape: Shape
    channels: Size[int]
    source_channels: Size[int]


def _decode(pixels: Any) -> Any:
    """Give a Pillow image's colours. Its raw values may be palette indices, inks or 16 bits."""
    from PIL import Image  # slow to import, and few programs need it

    if not isinstance(pixels, Image.Image):
        return pixels
    try:
        if pixels.mode.startswith("I;16"):  # which Pillow would clip instead of scaling
            return np.round(np.asarray(pixels) / 257).astype(np.uint8)
        if pixels.mode in _PLAIN_MODES and "transparency" not in pixels.info:
            return np.asarray(pixels)
        return np.asarray(pixels.convert("LA" if pixels.mode == "La" else "RGBA"))
    except (OSError, ValueError) as error:
        raise ArgumentError(f"cannot decode the {pixels.mode} image: {error}") from None


@register_kernel("FromPixels", dtypes=(INT32,), convert=_decode, form=forms.LeadingBatch())
def from_pixels(backend: Backend, pixels: Tensor, *, num_channels: int = 3) -> Tensor:
    check_rank(pixels.shape, "pixels", 2, 3)
    height, width, found = (*pixels.shape, 1)[:3]
    if not 1 <= found <= 4:
        raise ArgumentError(f"pixels must have 1 to 4 channels, got shape {pixels.shape}")
    if not 1 <= (wanted := as_int(num_channels, "num_channels")) <= 4:
        raise ArgumentError(f"num_channels must be from 1 to 4, got {num_channels}")
    shape = (height, width, wanted)
    if wanted == found != 2:  # of two channels given, the second is alpha; of two wanted, green
        return pixels.read_as(shape)
    return backend.run_webgl_program(FromPixelsProgram(shape, wanted, found), [pixels])
