"""Writes picture files."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ..common.dtypes import Array
from ..common.errors import ArgumentError
from ..common.files import as_path, replacing
from ..common.shapes import as_int
from . import pyav
from .colours import as_rgb, image_of, in_srgb, joined, split_alpha, white_of
from .metadata import Metadata

# What each of Pillow's formats can hold.
WITH_ALPHA = ("AVIF", "DDS", "GIF", "ICO", "JPEG2000", "PNG", "QOI", "TGA", "TIFF", "WEBP")
_WITH_DEEP_GREY = (*pyav.DEEP_FORMATS, "JPEG2000", "PPM")
_WITH_GREY_PROFILE = ("JPEG", "PNG", "TIFF")
_WITH_PROFILE = (*_WITH_GREY_PROFILE, "AVIF", "WEBP")

_BAND_ROWS = 64
_PNG_HEADER_BYTES = 33  # the signature and the IHDR chunk


def to_image(values: ArrayLike) -> Image.Image:
    """Turn [height, width], or that with 1 to 4 channels, into an 8-bit Pillow image.

    Floats run from 0 to 1, uint16 from 0 to 65535, and other integers from 0 to 255.
    """
    return image_of(as_samples(values, np.uint8))


def write_picture(
    path: str | os.PathLike[str],
    values: ArrayLike,
    *,
    quality: int = 95,
    profile: bytes | None = None,
) -> None:
    """Write values as `to_image` takes them, in the format that the suffix names.

    uint16 keeps its 16 bits in PNG and TIFF. For a PNG with colour or alpha, that needs the `video`
    extra. `quality`, from 1 to 100, is for JPEG, WebP and AVIF. `profile` is an ICC profile: where
    the format cannot hold one, the picture is converted to sRGB. A failure keeps the old file.
    """
    file, array, quality = as_path(path), np.asarray(values), as_quality(quality)
    is_deep = white_of(array) == 65535 and picture_format(file) in pyav.DEEP_FORMATS
    samples = as_samples(array, np.uint16 if is_deep else np.uint8)
    write_samples(file, samples, quality, profile, Metadata())


def write_samples(
    file: Path, samples: Array, quality: int, profile: bytes | None, metadata: Metadata
) -> None:
    """`samples` are [height, width, channels], of a dtype that the file holds."""
    kind = picture_format(file)
    if kind not in (_WITH_GREY_PROFILE if samples.shape[2] < 3 else _WITH_PROFILE):
        samples, profile = in_srgb(samples, profile), None
    options = _options(kind, quality) | metadata.options(kind)
    options |= {"icc_profile": profile} if profile else {}
    try:
        with replacing(file) as stream:
            if samples.dtype == np.uint16 and samples.shape[2] > 1:
                (_write_deep_png if kind == "PNG" else _write_deep_tiff)(stream, samples, options)
            else:
                image = image_of(_for_gif(samples) if kind == "GIF" else samples)
                image.save(stream, kind, **options)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ArgumentError(f"cannot write the picture {file}: {reason}") from None


def deepest_dtype(file: Path, channels: int, wanted: np.dtype[Any]) -> np.dtype[Any]:
    """`wanted`, or the nearest that the file can hold."""
    kind, is_grey = picture_format(file), channels == 1
    if wanted.kind == "f" and is_grey and (kind == "TIFF" or file.suffix.lower() == ".pfm"):
        return wanted
    is_deep = wanted != np.uint8 and kind in (_WITH_DEEP_GREY if is_grey else pyav.DEEP_FORMATS)
    return np.dtype(np.uint16 if is_deep else np.uint8)


def picture_format(file: Path) -> str:
    """Pillow's name for the format that `file` would be written in."""
    kind = Image.registered_extensions().get(file.suffix.lower())
    if kind is None or kind not in Image.SAVE:
        raise ArgumentError(
            f"cannot write the picture {file}: use a suffix such as .png, .jpg, .webp or .tif"
        )
    return kind


def as_quality(quality: int) -> int:
    if (quality := as_int(quality, "quality", minimum=1)) > 100:
        raise ArgumentError(f"quality runs from 1 to 100, got {quality}")
    return quality


def as_samples(values: ArrayLike, dtype: Any) -> Array:
    """Unsigned integers of [height, width, channels]. Values outside are clamped, and NaN is 0."""
    array = np.asarray(values)
    white = white_of(array)
    if array.ndim not in (2, 3) or array.shape[2:] > (4,) or not array.size:
        raise ArgumentError(f"values of shape {array.shape} are not a picture")
    array = np.atleast_3d(array)
    if array.dtype == dtype:
        return array
    samples, scale = np.empty(array.shape, dtype), np.float32(np.iinfo(dtype).max / white)
    for top in range(0, len(array), _BAND_ROWS):  # in bands, to make no float copy of the whole
        band = slice(top, top + _BAND_ROWS)
        samples[band] = np.round(
            np.nan_to_num(array[band].astype(np.float32)).clip(0, white) * scale
        )
    return samples


def _for_gif(samples: Array) -> Array:
    """A GIF has one clear colour, and Pillow finds it only among pixels that are all zeros."""
    colour, alpha = split_alpha(samples)
    if alpha is None:
        return samples
    return np.where(alpha < 128, 0, joined(as_rgb(colour), alpha | 255))


def _options(kind: str, quality: int) -> dict[str, Any]:
    if kind == "WEBP":
        return {"quality": quality, "lossless": quality == 100}
    if kind in ("JPEG", "AVIF"):  # colour at half the resolution would undo a high quality
        return {"quality": quality, "subsampling": "4:4:4" if quality >= 90 else "4:2:0"}
    return {}


def _write_deep_png(stream: BinaryIO, samples: Array, options: dict[str, Any]) -> None:
    """PyAV writes the samples. The chunks before them are those that Pillow gives one pixel."""
    data, small = pyav.encode_deep_png(samples), io.BytesIO()
    Image.new("L", (1, 1)).save(small, "PNG", **options)
    chunks = small.getvalue()[_PNG_HEADER_BYTES:].rpartition(b"IDAT")[0][:-4]
    start = data.index(b"IDAT", _PNG_HEADER_BYTES) - 4  # a chunk's length precedes its name
    stream.writelines([data[:_PNG_HEADER_BYTES], chunks, data[start:]])


def _write_deep_tiff(stream: BinaryIO, samples: Array, options: dict[str, Any]) -> None:
    """Uncompressed, as Pillow's are: its tags, and then the samples."""
    from PIL import TiffImagePlugin as tiff

    height, width, channels = samples.shape
    tags = tiff.ImageFileDirectory_v2()
    tags.update(options.get("tiffinfo", {}))
    tags[tiff.IMAGEWIDTH], tags[tiff.IMAGELENGTH], tags[tiff.ROWSPERSTRIP] = width, height, height
    tags[tiff.SAMPLESPERPIXEL], tags[tiff.BITSPERSAMPLE] = channels, (16,) * channels
    tags[tiff.PHOTOMETRIC_INTERPRETATION] = 1 if channels < 3 else 2  # grey or RGB
    tags[tiff.COMPRESSION], tags[tiff.STRIPBYTECOUNTS] = 1, samples.nbytes
    tags[tiff.STRIPOFFSETS] = 0  # from the end of the tags
    if channels % 2 == 0:
        tags[tiff.EXTRASAMPLES] = 2  # alpha, not premultiplied
    if profile := options.get("icc_profile"):
        tags[tiff.ICCPROFILE] = profile
    if dpi := options.get("dpi"):
        tags[tiff.X_RESOLUTION], tags[tiff.Y_RESOLUTION] = dpi
    tags.save(stream)
    stream.write(np.ascontiguousarray(samples, "<u2").data)
