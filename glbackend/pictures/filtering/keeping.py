"""What a picture has beside its colours, and how much of that reaches the result's file."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from pathlib import Path

import numpy as np

from ...common.dtypes import Array
from ...common.errors import ArgumentError
from ..colours import as_floats, as_grey, as_rgb, in_srgb, joined, over_white, split_alpha
from ..reading import Picture, open_picture
from ..writing import (
    WITH_16_BITS,
    WITH_ALPHA,
    as_samples,
    picture_format,
    write_float_tiff,
    write_picture,
)

DROPPABLE = ("alpha", "depth", "greyness", "colour", "profile", "frames")


def read_kept(source: Path, drop: Collection[str]) -> tuple[Array, Picture]:
    """The picture's floats, less what is dropped, and the picture that the result is to be like."""
    picture = open_picture(source, deep_colour="depth" not in drop)
    if picture.frames > 1 and "frames" not in drop:
        raise ArgumentError(
            f"{source} has {picture.frames} frames or pages; write an animation as a video, "
            "such as an .mp4 file, or drop the frames to take only the first"
        )
    is_grey = picture.samples.shape[2] < 3
    changes_kind = ("greyness" if is_grey else "colour") in drop
    if changes_kind or "profile" in drop:
        picture = Picture(in_srgb(picture.samples, picture.profile))
    pixels = as_floats(picture.samples)
    pixels = over_white(pixels) if "alpha" in drop else pixels
    if changes_kind:
        colour, alpha = split_alpha(pixels)
        pixels = joined(as_rgb(colour) if is_grey else as_grey(colour), alpha)
    return pixels, picture


def write_kept(
    out: Path, pixels: Array, like: Picture, drop: Collection[str], quality: int
) -> None:
    kind = picture_format(out)
    if pixels.shape[2] % 2 == 0 and kind not in WITH_ALPHA:
        if pixels[..., -1].min() < 254.5 / 255:
            warnings.warn(f"{kind} holds no alpha, so clear parts are white", stacklevel=2)
        pixels = over_white(pixels.clip(0, 1))
    # A profile describes grey or colour, so it does not suit a photo's mask.
    profile = like.profile if (pixels.shape[2] < 3) == (like.samples.shape[2] < 3) else None
    dtype = np.dtype(np.uint8) if "depth" in drop else like.samples.dtype
    if dtype.kind == "f" and kind == "TIFF" and pixels.shape[2] == 1:
        write_float_tiff(out, pixels[..., 0], profile)
        return
    is_deep = dtype != np.uint8 and kind in WITH_16_BITS
    samples = as_samples(pixels, np.uint16 if is_deep else np.uint8)
    write_picture(out, samples, quality=quality, profile=profile)
