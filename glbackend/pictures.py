"""Picture files, as float arrays of [height, width, channels] in 0..1."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from .dtypes import Array
from .errors import ArgumentError

DEFAULT_PICTURE = Path(__file__).with_name("default_picture.png")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def read_picture(
    path: str | os.PathLike[str] = DEFAULT_PICTURE,
    channels: int = 3,
    size: tuple[int, int] | None = None,
    longest_side: int | None = None,
) -> Array:
    """Read a picture upright. Unless `channels` is 4, transparent parts are shown over white.

    `size` (height, width) resizes it; `longest_side` shrinks it if need be, keeping its shape.
    """
    if channels not in _MODES:
        raise ArgumentError(f"a picture gives 1, 3 or 4 channels, not {channels}")
    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ArgumentError(f"cannot read the picture {path}: {error}") from None
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scaling
        image = Image.fromarray(np.round(np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
    image = image.convert("RGBA")
    if channels != 4:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    image = image.convert(_MODES[channels])
    if size:
        image = image.resize(size[::-1], Image.Resampling.BILINEAR)
    if longest_side:
        image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    return np.asarray(image, np.float32).reshape(image.height, image.width, channels) / 255


def to_image(values: ArrayLike) -> Image.Image:
    """Turn [height, width], or that with 1 to 4 channels, into an 8-bit Pillow image."""
    array = np.asarray(values, np.float32)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim not in (2, 3) or array.shape[2:] > (4,) or not array.size:
        raise ArgumentError(f"values of shape {array.shape} are not a picture")
    return Image.fromarray(np.round(np.nan_to_num(array).clip(0, 1) * 255).astype(np.uint8))


def write_picture(path: str | os.PathLike[str], values: ArrayLike) -> None:
    image = to_image(values)
    try:
        image.save(path)
    except (OSError, ValueError) as error:
        raise ArgumentError(f"cannot write the picture {path}: {error}") from None
