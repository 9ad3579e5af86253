"""Reads picture files: with all that they hold, or as plain floats of a given size."""

from __future__ import annotations

import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from ..common.dtypes import Array
from ..common.errors import ArgumentError, LimitError
from ..common.files import as_path
from ..common.picture_axes import CHANNEL_COUNTS
from ..common.shapes import as_int, as_ints
from . import pyav
from .colours import as_floats, image_in_srgb, in_srgb, over_white, with_channels

Source = str | os.PathLike[str] | BinaryIO

DEFAULT_PICTURE = Path(__file__).with_name("default_picture.png")
MAX_RESIZED_PIXELS = 1 << 26  # 8192 x 8192
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_ANIMATIONS = ("AVIF", "GIF", "PNG", "TIFF", "WEBP")  # in other files, further frames are previews


class Picture(NamedTuple):
    """A file's first frame, upright."""

    samples: Array  # [height, width, grey or RGB and perhaps alpha], of uint8, uint16 or float32
    profile: bytes | None = None  # ICC
    frames: int = 1


def read_picture(
    path: Source = DEFAULT_PICTURE,
    channels: int = 3,
    size: tuple[int, int] | None = None,
    longest_side: int | None = None,
    *,
    crop: bool = False,
) -> Array:
    """Read a picture upright and in sRGB, as floats in 0..1 of [height, width, channels].

    Unless `channels` is 4, transparent parts are shown over white. Colour of 16 bits keeps them
    all if the `video` extra is installed, and otherwise has 8.

    `size` (height, width) stretches it, or with `crop` cuts it to that shape around its centre
    first. `longest_side` shrinks it if need be, keeping its shape. `DEFAULT_PICTURE` is the path of
    a small picture that comes with the package. `path` may also be an open file.
    """
    if channels not in CHANNEL_COUNTS:
        raise ArgumentError(f"a picture gives 1, 3 or 4 channels, not {channels}")
    pixels = None if size is None else as_size(size)[::-1]
    longest = longest_side and as_int(longest_side, "longest_side", minimum=1)

    def fitted(image: Image.Image) -> Array:
        if pixels:
            how = Image.Resampling.BILINEAR
            image = ImageOps.fit(image, pixels, how) if crop else image.resize(pixels, how)
        if longest and max(image.size) > longest:
            image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
        return np.atleast_3d(np.asarray(image))

    picture = open_picture(path, deep_colour=pyav.is_installed())
    samples = in_srgb(picture.samples, picture.profile)
    if samples.dtype == np.uint8:  # resized as bytes, which takes a quarter of the memory
        return as_floats(fitted(_eight_bit(samples, channels)))
    values = as_floats(samples)
    values = with_channels(values if channels == 4 else over_white(values), channels)
    return np.dstack([fitted(Image.fromarray(plane)) for plane in np.moveaxis(values, 2, 0)])


def open_picture(path: Source, *, deep_colour: bool = True) -> Picture:
    """Without `deep_colour`, colour of 16 bits is cut to 8, and PyAV is not needed."""
    file = path if hasattr(path, "read") else as_path(path)
    try:
        with Image.open(file) as image:
            frames = getattr(image, "n_frames", 1) if image.format in _ANIMATIONS else 1
            profile = image.info.get("icc_profile") or None
            if deep_colour and _has_deep_colour(image):
                return Picture(_deep_colour(image), profile, frames)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode[0] in "IF":
                return Picture(_deep_grey(image), profile, frames)
            if image.mode in ("CMYK", "LAB"):
                return Picture(np.asarray(image_in_srgb(image, profile)), None, frames)
            mode = ("L" if image.mode[0] in "1L" else "RGB") + "A" * image.has_transparency_data
            return Picture(np.atleast_3d(np.asarray(image.convert(mode))), profile, frames)
    except UnidentifiedImageError:
        reason = "it is damaged, or in no format that Pillow knows"
    except (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    raise ArgumentError(f"cannot read the picture {path}: {reason}")


def as_size(size: tuple[int, int]) -> tuple[int, int]:
    if len(sides := as_ints(size, "size", minimum=1)) != 2:
        raise ArgumentError(f"size must be (height, width), got {size}")
    height, width = sides
    if height * width > MAX_RESIZED_PIXELS:
        raise LimitError(
            f"a picture of {height} x {width} is past the limit of {MAX_RESIZED_PIXELS:,} pixels"
        )
    return height, width


def _eight_bit(samples: Array, channels: int) -> Image.Image:
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    if image.has_transparency_data and channels != 4:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert(_MODES[channels])


def _has_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow's mode hides this, but the settings for its decoder show it, as in "RGB;16B"."""
    is_colour = image.format in ("PNG", "TIFF") and image.mode in ("RGB", "RGBA")
    return is_colour and any(";16" in str(tile[3]) for tile in image.tile[:1])


def _deep_colour(image: ImageFile.ImageFile) -> Array:
    assert image.fp and image.format
    image.fp.seek(0)
    samples = pyav.decode_deep(image.fp.read(), image.format)
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    samples = samples.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else samples
    samples = samples[::-1] if orientation in (3, 4, 7, 8) else samples
    return samples[:, ::-1] if orientation in (2, 3, 6, 7) else samples


def _deep_grey(image: Image.Image) -> Array:
    """Grey of 16 bits or of floats, which Pillow's own conversion would clip."""
    values = np.asarray(image)[..., None]
    white = 1 if image.mode == "F" else 65535
    least, most = values.min(), values.max()
    # Filtered floats overshoot a little. 32-bit integers that stay under 256 may mean either.
    is_ambiguous = image.mode == "I" and 0 < most < 256
    if is_ambiguous or not -white / 4 <= least <= most <= white * 5 / 4:
        raise ValueError(
            f"its values run from {least:g} to {most:g}, so white is unknown; "
            f"scale them to 0..{white}, or save them as an array"
        )
    return values if image.mode == "F" else values.clip(0, white).astype(np.uint16)
