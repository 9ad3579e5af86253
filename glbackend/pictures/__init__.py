"""Picture files, as float arrays of [height, width, channels] in 0..1."""

from __future__ import annotations

import os
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from ..common.dtypes import Array
from ..common.errors import ArgumentError, DTypeError, LimitError
from ..common.files import as_path, replacing
from ..common.shapes import as_int, as_ints

__all__ = ["DEFAULT_PICTURE", "read_picture", "to_image", "write_picture"]

DEFAULT_PICTURE = Path(__file__).with_name("default_picture.png")
MAX_RESIZED_PIXELS = 1 << 26  # 8192 x 8192
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_BAND_ROWS = 64


def read_picture(
    path: str | os.PathLike[str] | BinaryIO = DEFAULT_PICTURE,
    channels: int = 3,
    size: tuple[int, int] | None = None,
    longest_side: int | None = None,
    *,
    crop: bool = False,
) -> Array:
    """Read a picture upright. Unless `channels` is 4, transparent parts are shown over white.

    `size` (height, width) stretches it, or with `crop` cuts it to that shape around its centre
    first. `longest_side` shrinks it if need be, keeping its shape. `DEFAULT_PICTURE` is the path of
    a small picture that comes with the package. `path` may also be an open file.
    """
    if channels not in _MODES:
        raise ArgumentError(f"a picture gives 1, 3 or 4 channels, not {channels}")
    pixels = None if size is None else _width_and_height(size)
    file = path if hasattr(path, "read") else as_path(path)
    try:
        with Image.open(file) as opened:
            image = ImageOps.exif_transpose(opened)
        is_deep = image.mode[0] in "IF"
        image = _deep_grey(image) if is_deep else _eight_bit(image, channels)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ArgumentError(f"cannot read the picture {path}: {error}") from None
    if pixels:
        bilinear = Image.Resampling.BILINEAR
        image = ImageOps.fit(image, pixels, bilinear) if crop else image.resize(pixels, bilinear)
    if longest_side and max(image.size) > as_int(longest_side, "longest_side", minimum=1):
        image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    values = np.array(image, np.float32).reshape(image.height, image.width, -1)
    if is_deep:
        return np.dstack([values, values, values, np.ones_like(values)][:channels])
    values /= 255
    return values


def to_image(values: ArrayLike) -> Image.Image:
    """Turn [height, width], or that with 1 to 4 channels, into an 8-bit Pillow image.

    Floats run from 0 to 1, and integers from 0 to 255, as in `to_pixels`.
    """
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise DTypeError(f"values of dtype {array.dtype} are not a picture")
    scale = np.float32(1 if array.dtype.kind in "iu" else 255)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim not in (2, 3) or array.shape[2:] > (4,) or not array.size:
        raise ArgumentError(f"values of shape {array.shape} are not a picture")
    pixels = np.empty(array.shape, np.uint8)
    for top in range(0, len(array), _BAND_ROWS):  # in bands, to make no float copy of the whole
        band = slice(top, top + _BAND_ROWS)
        pixels[band] = np.round(np.nan_to_num(array[band]).clip(0, 255 / scale) * scale)
    return Image.fromarray(pixels)


def write_picture(path: str | os.PathLike[str], values: ArrayLike) -> None:
    """Write floats in 0..1 or integers in 0..255, in the format that the suffix names.

    A failure keeps the old file.
    """
    file, image = as_path(path), to_image(values)
    kind = picture_format(file)
    try:
        with replacing(file) as stream:
            image.save(stream, kind)
    except (OSError, ValueError) as error:
        raise ArgumentError(f"cannot write the picture {path}: {error}") from None


def picture_format(file: Path) -> str:
    """Pillow's name for the format that `file` would be written in."""
    kind = Image.registered_extensions().get(file.suffix.lower())
    if kind is None or kind not in Image.SAVE:
        raise ArgumentError(
            f"cannot write the picture {file}: use a suffix such as .png, .jpg, .webp or .tif"
        )
    return kind


def _width_and_height(size: tuple[int, int]) -> tuple[int, int]:
    if len(sides := as_ints(size, "size", minimum=1)) != 2:
        raise ArgumentError(f"size must be (height, width), got {size}")
    height, width = sides
    if height * width > MAX_RESIZED_PIXELS:
        raise LimitError(
            f"a picture of {height} x {width} is past the limit of {MAX_RESIZED_PIXELS:,} pixels"
        )
    return width, height


def _eight_bit(image: Image.Image, channels: int) -> Image.Image:
    if image.has_transparency_data and channels != 4:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert(_MODES[channels])


def _deep_grey(image: Image.Image) -> Image.Image:
    """Scale 16-bit or float grey to floats in 0..1. Pillow's own conversion would clip it."""
    values = np.asarray(image, np.float32)
    white = 1 if image.mode == "F" else 65535
    least, most = values.min(), values.max()
    # Filtered floats overshoot a little. 32-bit integers that stay under 256 may mean either.
    is_ambiguous = image.mode == "I" and 0 < most < 256
    if is_ambiguous or not -white / 4 <= least <= most <= white * 5 / 4:
        raise ValueError(
            f"its values run from {least:g} to {most:g}, so white is unknown; "
            f"scale them to 0..{white}, or save them as an array"
        )
    return Image.fromarray(values / white)
