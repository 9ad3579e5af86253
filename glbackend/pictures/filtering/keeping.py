"""What a picture has beside its colours, and how much of that reaches the result's file."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from pathlib import Path

import numpy as np

from ...common.dtypes import Array
from ...common.errors import ArgumentError
from ..colours import OPAQUE, as_floats, as_grey, as_rgb, in_srgb, joined, over_white, split_alpha
from ..reading import Picture, open_picture
from ..writing import WITH_ALPHA, as_samples, deepest_dtype, picture_format, write_samples

DROPPABLE = ("alpha", "depth", "greyness", "colour", "profile", "metadata", "frames", "extras")


def read_kept(source: Path, drop: Collection[str]) -> tuple[Array, Picture]:
    """The picture's floats, less what is dropped, and the picture that the result is to be like."""
    picture = open_picture(source, deep_colour="depth" not in drop, metadata="metadata" not in drop)
    if picture.is_cut and "depth" not in drop:
        raise ArgumentError(
            f"{source} has more than 8 bits a channel, which are read only from PNG and from TIFF "
            "in RGB or grey; convert it to one of those, or drop the depth (--drop depth)"
        )
    if picture.frames > 1 and "frames" not in drop:
        raise ArgumentError(
            f"{source} has {picture.frames} frames or pages; write an animation as a video, "
            "such as an .mp4 file, or take only the first (--drop frames)"
        )
    is_grey = picture.samples.shape[2] < 3
    changes_kind = ("greyness" if is_grey else "colour") in drop
    if picture.profile and (changes_kind or "profile" in drop):
        samples = in_srgb(picture.samples, picture.profile)
        metadata = picture.metadata._replace(colour_chunks=())
        picture = picture._replace(samples=samples, profile=None, metadata=metadata)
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
        if pixels[..., -1].min() < OPAQUE:
            warnings.warn(f"{kind} holds no alpha, so clear parts are white", stacklevel=2)
        pixels = over_white(pixels.clip(0, 1))
    # A profile describes grey or colour, so it does not suit a photo's mask.
    profile, metadata = like.profile, like.metadata
    if (pixels.shape[2] < 3) != (like.samples.shape[2] < 3):
        profile, metadata = None, metadata._replace(colour_chunks=())
    wanted = np.dtype(np.uint8) if "depth" in drop else like.samples.dtype
    dtype = deepest_dtype(out, pixels.shape[2], wanted)
    samples = pixels if dtype.kind == "f" else as_samples(pixels, dtype)
    write_samples(out, samples, quality, profile, metadata)
