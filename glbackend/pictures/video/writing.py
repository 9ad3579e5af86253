"""Puts a video's file together from new frames and the source's other streams."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...common.dtypes import Array
from ...common.errors import ArgumentError
from ...common.shapes import as_float
from ..pyav import import_av, samples_in
from .conversion import SUBSAMPLINGS, Coding
from .hdr import hdr_options
from .reading import FULL_RANGE, LIMITED_RANGE, UNSPECIFIED, Frame, Reader, assumed_matrix
from .tracks import Tracks, copy_tags

_HIGHEST_CRF = 63
_WITH_SHAPE = ("ffv1", "libx264", "libx265")
_CODECS = {"webm": "libvpx-vp9"}  # by the kind of file; others get libx264
_ALPHA_CODECS = _CODECS | {"mov": "prores_ks", "matroska": "ffv1"}


class Encoding(NamedTuple):
    codec: str | None
    crf: float
    drop: Collection[str]

    @classmethod
    def of(cls, codec: str | None, crf: float, drop: Collection[str]) -> Encoding:
        if not 0 <= (crf := as_float(crf, "crf")) <= _HIGHEST_CRF:
            raise ArgumentError(f"crf runs from 0, the best, to {_HIGHEST_CRF}, got {crf:g}")
        return cls(codec, crf, drop)


class Writer:
    """`start` adds the streams once the video's size is known. Until then, packets wait."""

    def __init__(self, container: Any, reader: Reader, encoding: Encoding) -> None:
        self._av, self._container = import_av("a video"), container
        self._reader, self._encoding = reader, encoding
        self._durations: dict[int, int] = {}
        self._tracks = Tracks(container)
        self._waiting: list[Any] | None = []

    def start(self, first: Frame, height: int, width: int, channels: int) -> Coding:
        """Returns the coding that frames must have: the source's, or the codec's nearest."""
        reader, decoded, has_alpha = self._reader, first.decoded, channels % 2 == 0
        source, video = reader.video, self._add_video(has_alpha)
        coding = self._nearest(first.coding._replace(has_alpha=has_alpha), height, width)
        context = video.codec_context
        context.width, context.height, context.pix_fmt = width, height, coding.pixel_format
        context.time_base = video.time_base = reader.time_base
        context.thread_type = "AUTO"
        options, lost = hdr_options(decoded, self.codec_name)
        context.bit_rate, context.options = 0, {"crf": f"{self._encoding.crf:g}", **options}
        if source.average_rate != source.base_rate:
            context.max_b_frames = 0  # with uneven times, they give an MP4 the wrong length
        if source.sample_aspect_ratio not in (None, 1):
            # PyAV cannot tell Matroska the shape, so there the codec must hold it.
            is_matroska = self._container.format.name in ("matroska", "webm")
            if is_matroska and self.codec_name not in _WITH_SHAPE:
                lost.append("pixels that are not square (.mp4 and .mov keep them)")
            context.sample_aspect_ratio = source.sample_aspect_ratio
        # Players choose a matrix that is not named by the size, which may now suggest another.
        is_implied = decoded.colorspace == UNSPECIFIED and len(first.planes) > 1
        is_implied = is_implied and coding.matrix == assumed_matrix(height, width)
        context.colorspace = UNSPECIFIED if is_implied else coding.matrix
        limited = decoded.color_range and LIMITED_RANGE
        context.color_range = FULL_RANGE if coding.is_full_range else limited
        context.color_primaries, context.color_trc = decoded.color_primaries, decoded.color_trc
        if matrix := decoded.side_data.get("DISPLAYMATRIX"):
            video.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
        copy_tags(source, video)

        lost += self._tracks.add(reader.others, self._waiting or ())
        if lost and "extras" not in self._encoding.drop:
            raise ArgumentError(
                f"the new video would lose {' and '.join(dict.fromkeys(lost))}; "
                "drop the extras to accept that (--drop extras)"
            )
        self._describe_file(reader.container)
        return coding

    def add_frame(self, planes: Sequence[Array], pts: int, duration: int) -> None:
        context = self._video.codec_context
        frame = self._av.VideoFrame(context.width, context.height, context.pix_fmt)
        dtype = "<u2" if frame.format.components[0].bits > 8 else "u1"
        for plane, samples in zip(frame.planes, planes, strict=True):
            samples_in(plane, dtype)[..., 0] = samples
        frame.colorspace, frame.color_range = context.colorspace, context.color_range
        frame.pts, frame.time_base = pts, self._reader.time_base
        self._durations[pts] = duration
        self._encode(frame)
        waiting, self._waiting = self._waiting, None
        for packet in waiting or ():
            self.add_packet(packet)

    def add_packet(self, packet: Any) -> None:
        if self._waiting is not None:
            self._waiting.append(packet)
        else:
            self._tracks.add_packet(packet)

    def finish(self) -> None:
        self._encode(None)
        self._tracks.finish()

    def _encode(self, frame: Any) -> None:
        for packet in self._video.encode(frame):
            packet.duration = self._durations.pop(packet.pts, 0)  # or the last frame has none
            self._container.mux(packet)

    def _describe_file(self, source: Any) -> None:
        container = self._container
        container.set_chapters(source.chapters())
        if "metadata" not in self._encoding.drop:
            tags = source.metadata.items()  # less the place, as for pictures
            container.metadata.update({k: v for k, v in tags if "location" not in k.lower()})
        if source.format.flags & self._av.format.Flags.ts_discont.value:
            # A broadcast's clock does not start with the recording.
            container.container_options["output_ts_offset"] = f"{-(source.start_time or 0)}us"

    def _add_video(self, has_alpha: bool) -> Any:
        usual = (_ALPHA_CODECS if has_alpha else _CODECS).get(self._container.format.name)
        name = self._encoding.codec or usual or "libx264"
        try:
            if self._av.Codec(name, "w").type != "video":
                raise ValueError("it is not for video")
            self._video = self._container.add_stream(name, self._reader.rate)
        except ValueError as error:
            raise ArgumentError(f"cannot write a video with the codec {name!r}: {error}") from None
        self.codec_name: str = self._video.codec_context.name
        return self._video

    def _nearest(self, coding: Coding, height: int, width: int) -> Coding:
        offered = {layout.name for layout in self._video.codec.video_formats or ()}
        bits = 8 if "depth" in self._encoding.drop else coding.bits
        takes_any_size = self.codec_name.startswith("libvpx")
        for has_alpha, depth, subsampling in itertools.product(
            (coding.has_alpha, False),
            (bits, 16, 12, 10) if bits > 8 else (8, 10),
            (coding.subsampling, "444", "422", "420"),
        ):
            choice = coding._replace(bits=depth, subsampling=subsampling, has_alpha=has_alpha)
            down, across = SUBSAMPLINGS[subsampling]
            fits = takes_any_size or height % down == width % across == 0
            if fits and choice.pixel_format in offered:
                return choice
        raise ArgumentError(
            f"the codec {self.codec_name} cannot hold {height} x {width} pixels of {bits} bits; "
            "choose another codec" + ", or drop the depth (--drop depth)" * (bits > 8)
        )
