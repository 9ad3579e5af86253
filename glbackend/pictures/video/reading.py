"""Takes a video's file apart: frames as planes of samples, and the other streams' packets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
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
_PLANAR = re.compile(r"yuv([aj]?)(420|422|444)p(\d+le)?")
_USUAL_RATE = Fraction(25)
_PROGRESSIVE = 1  # FFmpeg's higher numbers are orders of fields
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own ignore WebM's alpha


class Frame(NamedTuple):
    """Times are in the units of the reader's time base."""

    planes: list[Array]  # Y, Cb, Cr and perhaps alpha, or else one of RGB or RGBA in 0..1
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
        self.others = [stream for stream in container.streams if stream is not self.video]
        self._decoder = self.video.codec_context
        if not self._decoder:
            raise ArgumentError(f"FFmpeg has no decoder for the video in {file}")
        tags = {name.lower(): value for name, value in self.video.metadata.items()}
        if tags.get("alpha_mode") == "1" and (name := _ALPHA_DECODERS.get(self._decoder.name)):
            self._decoder = self._av.CodecContext.create(name, "r")
        self._decoder.thread_type = "AUTO"
        self.time_base = self.video.time_base
        self.rate = self.video.guessed_rate or self.video.average_rate or _USUAL_RATE
        self._fields: Any = None  # the graph that deinterlaces
        self._is_begun = False

    def frame_count(self) -> int | None:
        """An estimate, for progress."""
        seconds = (self.container.duration or 0) / self._av.time_base
        counted = self.video.frames * (2 if self._fields else 1)
        return counted or round(seconds * self.rate) or None

    def __iter__(self) -> Iterator[Frame | Any]:
        """Frames and packets, in the file's order."""
        size, last = None, None
        for packet in self.container.demux():
            if packet.stream is not self.video:
                yield from [packet] if packet.size else []
                continue
            for frame in self._frames_in(packet):
                size = size or (frame.width, frame.height)  # a stream may change its size
                pts, usual = frame.pts, max(round(1 / (self.rate * self.time_base)), 1)
                if pts is None or (last and pts <= last.pts):  # an encoder needs times that rise
                    pts = last.pts + last.duration if last else 0
                scaled = frame if (frame.width, frame.height) == size else frame.reformat(*size)
                yield (last := Frame(*_planes(scaled), pts, frame.duration or usual, frame))

    def _frames_in(self, packet: Any) -> Iterable[Any]:
        frames: list[Any] = self._decoder.decode(packet)
        if self.container.format.name == "avi":  # which stores no times, so FFmpeg guesses
            for frame in frames:
                frame.pts = frame.dts
        if frames and not self._is_begun:
            self._is_begun = True
            if frames[0].interlaced_frame or self._decoder.field_order > _PROGRESSIVE:
                self._deinterlace()
        if not self._fields:
            return frames
        fields = []
        for frame in frames if packet.size else [*frames, None]:
            self._fields.push(frame)
            with suppress(BlockingIOError, EOFError):
                while True:
                    fields.append(self._fields.pull())
        return fields

    def _deinterlace(self) -> None:
        """A model would blend the two moments in an interlaced frame, so each becomes a frame."""
        self._fields = graph = self._av.filter.Graph()
        splitter = graph.add("bwdif", "mode=send_field:deint=interlaced")
        graph.link_nodes(graph.add_buffer(self.video), splitter, graph.add("buffersink"))
        self.time_base, self.rate = self.time_base / 2, self.rate * 2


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
        is_full = is_full or planar[1] == "j"
        return planes, Coding(matrix, is_full, bits, planar[2], has_alpha=planar[1] == "a")
    # FFmpeg unpacks the rarer formats, such as those of GIFs and screen recordings.
    samples = frame.to_ndarray(format="rgba64le" if bits > 8 else "rgba")
    has_alpha = layout.has_palette or any(component.is_alpha for component in layout.components)
    pixels = np.divide(samples[..., : 3 + has_alpha], np.iinfo(samples.dtype).max, dtype=np.float32)
    return [pixels], Coding(matrix, is_full, bits, "420", has_alpha)
