"""Reads picture files: with all that they hold, or as plain floats of a given size."""

from __future__ import annotations

import os
import struct
import warnings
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
from .colours import as_floats, image_in_srgb, image_of, in_srgb, over_white, with_channels
from .metadata import Metadata, colour_chunks_in

Source = str | os.PathLike[str] | BinaryIO

DEFAULT_PICTURE = Path(__file__).with_name("default_picture.png")
MAX_RESIZED_PIXELS = 1 << 26  # 8192 x 8192
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_ANIMATIONS = ("AVIF", "GIF", "PNG", "TIFF", "WEBP")  # in other files, further frames are previews
_PREVIEW = 1  # TIFF's mark for a small copy of another picture in the file


class Picture(NamedTuple):
    """A file's first frame, upright."""

    samples: Array  # [height, width, grey or RGB and perhaps alpha], of uint8, uint16 or float32
    profile: bytes | None = None  # ICC
    frames: int = 1
    metadata: Metadata = Metadata()
    is_cut: bool = False  # whether the file has more bits than the samples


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

    picture = open_picture(path, deep_colour=pyav.is_installed(), metadata=False)
    samples = in_srgb(picture.samples, picture.profile)
    if samples.dtype == np.uint8:  # resized as bytes, which takes a quarter of the memory
        return as_floats(fitted(_eight_bit(samples, channels)))
    values = as_floats(samples)
    values = with_channels(values if channels == 4 else over_white(values), channels)
    return np.dstack([fitted(Image.fromarray(plane)) for plane in np.moveaxis(values, 2, 0)])


def open_picture(path: Source, *, deep_colour: bool = True, metadata: bool = True) -> Picture:
    """Without `deep_colour`, colour of 16 bits is cut to 8, and PyAV is not needed."""
    file = path if hasattr(path, "read") else as_path(path)
    try:
        with Image.open(file) as image:
            assert image.fp
            place, _ = image.fp.tell(), image.fp.seek(0)
            data, kind = image.fp.read(), image.format
            image.fp.seek(place)
            if kind == "TIFF" and image.getexif().get(ExifTags.Base.NewSubfileType) == _PREVIEW:
                raise ValueError("only its preview can be read; develop a raw photo first")
            frames = getattr(image, "n_frames", 1) if kind in _ANIMATIONS else 1
            profile = image.info.get("icc_profile") or None
            is_deep = _has_deep_colour(image, data)
            notes = _metadata(image) if metadata else Metadata()
            if kind == "PNG":
                notes = notes._replace(colour_chunks=tuple(colour_chunks_in(data)))
            if is_deep and deep_colour and kind in pyav.DEEP_FORMATS and "RGB" in image.mode:
                return Picture(_deep_colour(image, data), profile, frames, notes)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode[0] in "IF":
                return Picture(_deep_grey(image), profile, frames, notes)
            if image.mode in ("CMYK", "LAB"):
                plain, profile = image_in_srgb(image, profile), None
            else:
                colour = "L" if image.mode[0] in "1L" else "RGB"
                plain = image.convert(colour + "A" * image.has_transparency_data)
            return Picture(np.atleast_3d(np.asarray(plain)), profile, frames, notes, is_deep)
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
    image = image_of(samples)
    if image.has_transparency_data and channels != 4:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert(_MODES[channels])


def _metadata(image: ImageFile.ImageFile) -> Metadata:
    try:
        metadata = Metadata.of(image)
        metadata.options("JPEG")  # Pillow reads some tags that it cannot write
    except (struct.error, AttributeError, KeyError, SyntaxError, TypeError) as error:
        warnings.warn(f"its Exif data is damaged ({error}), and is left out", stacklevel=2)
        return Metadata()
    return metadata


def _has_deep_colour(image: ImageFile.ImageFile, data: bytes) -> bool:
    """Pillow's mode hides this. Its decoder's settings show it, or else the file's header."""
    settings = image.tile[0][3] if image.tile else None
    if image.format == "AVIF":
        return bool(data[data.find(b"av1C") + 6] & 0x40)  # high_bitdepth
    if image.format == "JPEG2000":
        return data[data.find(b"\xff\x4f\xff\x51") + 42] & 0x7F > 7  # Ssiz, the bits less one
    if image.format == "PPM":
        return isinstance(settings, tuple) and settings[-1] > 255  # white
    return image.format in ("PNG", "TIFF") and ";16" in str(settings)


def _deep_colour(image: ImageFile.ImageFile, data: bytes) -> Array:
    samples = pyav.decode_deep(data, str(image.format))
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
    if image.mode == "F":
        return values
    if (clear := image.info.get("transparency")) is not None:
        values = np.dstack([values, np.where(values == clear, 0, white)])
    return values.clip(0, white).astype(np.uint16)
