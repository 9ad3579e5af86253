"""PyAV, which the `video` extra installs, and pictures of 16-bit colour, which Pillow lacks."""

from __future__ import annotations

import importlib.util
from typing import Any

import numpy as np

from ..common.dtypes import Array
from ..common.errors import ArgumentError

DEEP_FORMATS = ("PNG", "TIFF")  # Pillow's names for those that keep 16-bit colour here
_PNG_FORMATS = {2: "ya16be", 3: "rgb48be", 4: "rgba64be"}


def is_installed() -> bool:
    return importlib.util.find_spec("av") is not None


def import_av(purpose: str) -> Any:
    try:
        import av
    except ImportError:
        raise ArgumentError(f"{purpose} needs PyAV: pip install 'glbackend[video]'") from None
    return av


def samples_in(plane: Any, dtype: Any, channels: int = 1) -> Array:
    """A frame's plane as [height, width, channels]. It shares the frame's memory."""
    size = np.dtype(dtype).itemsize
    strides = plane.line_size, channels * size, size
    return np.ndarray((plane.height, plane.width, channels), dtype, plane, strides=strides)


def decode_deep(data: bytes, kind: str) -> Array:
    """The uint16 samples of a PNG or TIFF file."""
    av = import_av("a picture of 16-bit colour")
    try:
        (frame,) = av.CodecContext.create(kind.lower(), "r").decode(av.Packet(data))
    except av.FFmpegError as error:
        raise ValueError(error.strerror) from None
    if frame.format.is_planar:
        return np.asarray(frame.to_ndarray(channel_last=True))
    order = ">" if frame.format.is_big_endian else "<"
    return samples_in(frame.planes[0], f"{order}u2", len(frame.format.components)).astype(np.uint16)


def encode_deep_png(samples: Array) -> bytes:
    av = import_av("a picture of 16-bit colour")
    height, width, channels = samples.shape
    frame = av.VideoFrame(width, height, _PNG_FORMATS[channels])
    samples_in(frame.planes[0], ">u2", channels)[:] = samples
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = width, height, frame.format.name
    return b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))
