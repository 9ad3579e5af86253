"""Puts a video's file together from new frames and the source's other streams."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...common.dtypes import Array
from ...common.errors import ArgumentError
from ...common.shapes import as_float
from ..pyav import import_av, samples_in
from .conversion import SUBSAMPLINGS, Coding
from .reading import FULL_RANGE, LIMITED_RANGE, UNSPECIFIED, Frame, Reader, assumed_matrix

_HIGHEST_CRF = 63


class Encoding(NamedTuple):
    codec: str | None
    crf: float
    keeps_depth: bool

    @classmethod
    def of(cls, codec: str | None, crf: float, *, keeps_depth: bool) -> Encoding:
        if not 0 <= (crf := as_float(crf, "crf")) <= _HIGHEST_CRF:
            raise ArgumentError(f"crf runs from 0, the best, to {_HIGHEST_CRF}, got {crf:g}")
        return cls(codec, crf, keeps_depth)


class Writer:
    """`start` adds the video once its size is known. Until then, packets wait."""

    def __init__(self, container: Any, reader: Reader, encoding: Encoding) -> None:
        self._av, self._container = import_av("a video"), container
        self._reader, self._encoding = reader, encoding
        self._is_webm = container.format.name == "webm"
        name = encoding.codec or ("libvpx-vp9" if self._is_webm else "libx264")
        try:
            self._codec = self._av.Codec(name, "w")
            self._video = container.add_stream(self._codec.name, reader.rate)
        except ValueError as error:
            raise ArgumentError(f"cannot write a video with the codec {name!r}: {error}") from None
        if self._codec.type != "video":
            raise ArgumentError(f"the codec {name!r} is not for video")
        self._durations: dict[int, int] = {}
        self._copies: dict[int, Any] = {}  # by the source's index of the stream
        self._recoded: dict[int, Any] = {}
        self._waiting: list[Any] | None = []
        for stream in reader.others:
            self._add_other(stream)
        container.metadata.update(reader.container.metadata)
        container.set_chapters(reader.container.chapters())

    def start(self, first: Frame, height: int, width: int) -> Coding:
        """Returns the coding that frames must have: the source's, or the codec's nearest."""
        video, source, decoded = self._video, self._reader.video, first.decoded
        coding, context = self._nearest(first.coding, height, width), video.codec_context
        context.width, context.height, context.pix_fmt = width, height, coding.pixel_format
        context.time_base = video.time_base = source.time_base
        context.thread_type = "AUTO"
        context.bit_rate, context.options = 0, {"crf": f"{self._encoding.crf:g}"}
        if source.average_rate != source.base_rate:
            context.max_b_frames = 0  # with uneven times, they give an MP4 the wrong length
        if source.sample_aspect_ratio:
            context.sample_aspect_ratio = source.sample_aspect_ratio
        # Players choose a matrix that is not named by the size, which may now suggest another.
        is_implied = decoded.colorspace == UNSPECIFIED and len(first.planes) == 3
        is_implied = is_implied and coding.matrix == assumed_matrix(height, width)
        context.colorspace = UNSPECIFIED if is_implied else coding.matrix
        limited = decoded.color_range and LIMITED_RANGE
        context.color_range = FULL_RANGE if coding.is_full_range else limited
        context.color_primaries, context.color_trc = decoded.color_primaries, decoded.color_trc
        if matrix := decoded.side_data.get("DISPLAYMATRIX"):
            video.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
        _copy_tags(source, video)
        return coding

    def add_frame(self, planes: Sequence[Array], pts: int, duration: int) -> None:
        context = self._video.codec_context
        frame = self._av.VideoFrame(context.width, context.height, context.pix_fmt)
        dtype = "<u2" if frame.format.components[0].bits > 8 else "u1"
        for plane, samples in zip(frame.planes, planes, strict=True):
            samples_in(plane, dtype)[..., 0] = samples
        frame.colorspace, frame.color_range = context.colorspace, context.color_range
        frame.pts, frame.time_base = pts, self._reader.video.time_base
        self._durations[pts] = duration
        self._encode(frame)
        waiting, self._waiting = self._waiting, None
        for packet in waiting or ():
            self.add_packet(packet)

    def add_packet(self, packet: Any) -> None:
        if self._waiting is not None:
            self._waiting.append(packet)
        elif stream := self._copies.get(packet.stream.index):
            packet.stream = stream
            self._container.mux(packet)
        elif stream := self._recoded.get(packet.stream.index):
            for sound in packet.decode():
                self._container.mux(stream.encode(sound))

    def finish(self) -> None:
        self._encode(None)
        for stream in self._recoded.values():
            self._container.mux(stream.encode(None))

    def _encode(self, frame: Any) -> None:
        for packet in self._video.encode(frame):
            packet.duration = self._durations.pop(packet.pts, 0)  # or the last frame has none
            self._container.mux(packet)

    def _add_other(self, source: Any) -> None:
        """A stream is copied. Sound that this kind of file cannot hold is encoded again."""
        try:
            stream = self._copies[source.index] = self._container.add_stream_from_template(source)
        except ValueError:
            if source.type != "audio":
                warnings.warn("this kind of file cannot hold the subtitles; .mkv can", stacklevel=2)
                return
            codec, rate = ("libopus", 48000) if self._is_webm else ("aac", source.rate)
            layout = f"{source.layout.nb_channels}c"  # the usual order for that many
            stream = self._container.add_stream(codec, rate, layout=layout)
            stream.bit_rate = 96_000 * source.layout.nb_channels
            self._recoded[source.index] = stream
        _copy_tags(source, stream)

    def _nearest(self, coding: Coding, height: int, width: int) -> Coding:
        offered = {layout.name for layout in self._codec.video_formats or ()}
        depths = (
            (coding.bits, 16, 12, 10) if coding.bits > 8 and self._encoding.keeps_depth else (8,)
        )
        for bits in depths:
            for subsampling in (coding.subsampling, "444", "422", "420"):
                choice = coding._replace(bits=bits, subsampling=subsampling)
                down, across = SUBSAMPLINGS[subsampling]
                if choice.pixel_format in offered and height % down == width % across == 0:
                    return choice
        raise ArgumentError(
            f"the codec {self._codec.name} cannot hold {height} x {width} pixels of {depths[0]} "
            "bits; choose another codec" + ", or drop the depth" * (depths[0] > 8)
        )


def _copy_tags(source: Any, target: Any) -> None:
    target.disposition = source.disposition
    kept = ("language", "title")  # others describe the old encoding
    target.metadata.update({k: v for k, v in source.metadata.items() if k.lower() in kept})
