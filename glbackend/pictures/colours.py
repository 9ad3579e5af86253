"""Work on pictures whose last axis is grey or RGB, with or without alpha.

Unless it says otherwise, each function takes floats in 0..1: an array, which stays on the host,
or a tensor, which stays on the GPU.
"""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from .. import ops
from ..common.dtypes import Array
from ..common.errors import DTypeError
from ..engine import Tensor

Pixels = Any  # an array or a tensor

LUMA = (0.299, 0.587, 0.114)  # the shares of red, green and blue in brightness, as in JPEG
OPAQUE = 254.5 / 255  # the least alpha that 8 bits do not tell from 1


def white_of(samples: Array) -> int:
    if samples.dtype.kind not in "biuf":
        raise DTypeError(f"values of dtype {samples.dtype} are not a picture")
    if samples.dtype.kind in "bf":
        return 1
    return 65535 if (samples.dtype.kind, samples.itemsize) == ("u", 2) else 255


def as_floats(samples: Array) -> Array:
    """From floats, uint16, or other integers that run to 255."""
    values: Array = np.divide(samples, white_of(samples), dtype=np.float32)
    return values


def split_alpha(pixels: Pixels) -> tuple[Pixels, Pixels | None]:
    return (pixels, None) if pixels.shape[-1] % 2 else (pixels[..., :-1], pixels[..., -1:])


def joined(*parts: Pixels | None) -> Pixels:
    """The channels of all the parts that are there."""
    present = [part for part in parts if part is not None]
    if len(present) == 1:
        return present[0]
    return (ops.concat if isinstance(present[0], Tensor) else np.concatenate)(present, -1)


def over_white(pixels: Pixels) -> Pixels:
    colour, alpha = split_alpha(pixels)
    return colour if alpha is None else colour * alpha + (1 - alpha)


def as_grey(colour: Pixels, weights: Sequence[float] = LUMA) -> Pixels:
    if colour.shape[-1] == 1:
        return colour
    red, green, blue = (colour[..., n : n + 1] * weight for n, weight in enumerate(weights))
    return red + green + blue


def as_rgb(colour: Pixels) -> Pixels:
    return colour if colour.shape[-1] == 3 else joined(colour, colour, colour)


def with_channels(pixels: Pixels, channels: int, weights: Sequence[float] = LUMA) -> Pixels:
    """Grey, RGB or RGBA. Alpha that has no place is left out."""
    colour, alpha = split_alpha(pixels)
    if channels == 4:
        return joined(as_rgb(colour), colour[..., :1] * 0 + 1 if alpha is None else alpha)
    return as_rgb(colour) if channels == 3 else as_grey(colour, weights)


def resized(pixels: Pixels, size: Sequence[int]) -> Pixels:
    """One picture of [1, height, width, channels] at another height and width."""
    height, width = size
    if pixels.shape[1:3] == (height, width):
        return pixels
    if isinstance(pixels, Tensor):
        return ops.resize_bicubic(pixels, size, convention="pillow")
    result = np.empty((1, height, width, pixels.shape[3]), np.float32)
    for channel in range(pixels.shape[3]):
        plane = Image.fromarray(pixels[0, ..., channel].astype(np.float32))
        result[0, ..., channel] = plane.resize((width, height), Image.Resampling.BICUBIC)
    return result


def image_in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An 8-bit image with no alpha, as RGB. As in browsers, a damaged profile is ignored."""
    if profile:
        from PIL import ImageCms

        try:
            spaces = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, *spaces, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            pass
    return image.convert("RGB")


def image_of(samples: Array) -> Image.Image:
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def in_srgb(samples: Array, profile: bytes | None) -> Array:
    """The same kind of samples, of [height, width, channels], without need of their profile."""
    if not profile:
        return samples
    (colour, alpha), step = split_alpha(samples), white_of(samples) / 255
    is_deep = samples.dtype != np.uint8
    coarse = (
        (colour / np.float32(step)).round().clip(0, 255).astype(np.uint8) if is_deep else colour
    )
    image = image_in_srgb(image_of(coarse), profile)
    result = np.asarray(image)[..., : colour.shape[2]]
    if is_deep:  # Pillow converts 8 bits, so the finer ones are carried over as they are
        result = colour + (result.astype(np.float32) - coarse) * step
        result = result.round().clip(0, 65535) if samples.dtype.kind == "u" else result
    whole: Array = joined(result.astype(samples.dtype, copy=False), alpha)
    return whole
