"""Takes a video's file apart: frames as planes of samples, and the other streams' packets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...common.dtypes import Array
from ...common.errors import ArgumentError
from ..pyav import import_av, samples_in
from .conversion import BT601, BT709, MATRICES, Coding

UNSPECIFIED, LIMITED_RANGE, FULL_RANGE = 2, 1, 2  # FFmpeg's numbers for a matrix and for ranges
_RGB = 0
_PLANAR = re.compile(r"yuv(j?)(420|422|444)p(\d+le)?")
_USUAL_RATE = Fraction(25)


class Frame(NamedTuple):
    """Times are in the units of the stream's time base."""

    planes: list[Array]  # Y, Cb and Cr, or else one of RGB or RGBA in 0..1
    coding: Coding
    pts: int
    duration: int
    decoded: Any  # PyAV's frame


def assumed_matrix(height: int, width: int) -> int:
    """As players do for a video that names none."""
    return BT709 if width >= 1280 or height > 576 else BT601


class Reader:
    def __init__(self, container: Any, file: Path) -> None:
        self._av, self.container = import_av("a video"), container
        is_cover = self._av.stream.Disposition.attached_pic
        videos = [stream for stream in container.streams.video if not stream.disposition & is_cover]
        if not videos:
            raise ArgumentError(f"{file} holds no video")
        self.video = videos[0]
        self.video.thread_type = "AUTO"
        self.others = [*container.streams.audio, *container.streams.subtitles]
        self.rate = self.video.guessed_rate or self.video.average_rate or _USUAL_RATE

    def frame_count(self) -> int | None:
        """An estimate, for progress."""
        seconds = (self.container.duration or 0) / self._av.time_base
        return self.video.frames or round(seconds * self.rate) or None

    def __iter__(self) -> Iterator[Frame | Any]:
        """Frames and packets, in the file's order."""
        usual = max(round(1 / (self.rate * self.video.time_base)), 1)
        size, last = None, None
        for packet in self.container.demux(self.video, *self.others):
            if packet.stream is not self.video:
                yield from [packet] if packet.size else []
                continue
            for frame in packet.decode():
                size = size or (frame.width, frame.height)  # a stream may change its size
                pts = frame.pts
                if pts is None or (last and pts <= last.pts):  # an encoder needs times that rise
                    pts = last.pts + last.duration if last else 0
                scaled = frame if (frame.width, frame.height) == size else frame.reformat(*size)
                yield (last := Frame(*_planes(scaled), pts, frame.duration or usual, frame))


def _planes(frame: Any) -> tuple[list[Array], Coding]:
    layout, matrix = frame.format, frame.colorspace
    bits = max(8, *(component.bits for component in layout.components))
    is_full = frame.color_range == FULL_RANGE and not (layout.is_rgb or layout.has_palette)
    if matrix in (_RGB, UNSPECIFIED):
        matrix = assumed_matrix(frame.height, frame.width)
    if matrix not in MATRICES:
        raise ArgumentError(
            f"the video's colour matrix, number {matrix} of H.273, is not supported"
        )
    if planar := _PLANAR.fullmatch(layout.name):
        dtype = "<u2" if planar[3] else "u1"
        planes = [samples_in(plane, dtype).astype(np.float32) for plane in frame.planes]
        return planes, Coding(matrix, is_full or bool(planar[1]), bits, planar[2])
    # FFmpeg unpacks the rarer formats, such as those of GIFs and screen recordings.
    samples = frame.to_ndarray(format="rgba64le" if bits > 8 else "rgba")
    white = np.iinfo(samples.dtype).max
    samples = samples[..., :3] if samples[..., 3].min() == white else samples
    return [np.divide(samples, white, dtype=np.float32)], Coding(matrix, is_full, bits, "420")
