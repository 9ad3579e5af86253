"""Takes sound, subtitles, covers and attachments into a new file: copied, or else converted."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from ..pyav import import_av

_SUBTITLE_CODECS = {"mp4": "mov_text", "mov": "mov_text", "matroska": "ass", "webm": "webvtt"}
_KEPT_TAGS = ("language", "title", "timecode")  # others describe the old encoding


class Tracks:
    def __init__(self, container: Any) -> None:
        self._av, self._container = import_av("a video"), container
        self._kind: str = container.format.name
        self._copies: dict[int, Any] = {}  # by the source's index of the stream
        self._converted: dict[int, Any] = {}

    def add(self, sources: Iterable[Any], first_packets: Sequence[Any]) -> list[str]:
        """Returns the names of those that this kind of file cannot hold."""
        return [name for source in sources if (name := self._add(source, first_packets))]

    def add_packet(self, packet: Any) -> None:
        if stream := self._copies.get(packet.stream.index):
            packet.stream = stream
            self._container.mux(packet)
        elif not (stream := self._converted.get(packet.stream.index)):
            return
        elif stream.type == "audio":
            for sound in packet.decode():
                self._container.mux(stream.encode(sound))
        elif subtitle := packet.stream.codec_context.decode2(packet):
            made = stream.codec_context.encode_subtitle(subtitle)
            made.stream, made.time_base = stream, packet.time_base
            made.pts, made.dts, made.duration = packet.pts, packet.pts, packet.duration
            self._container.mux(made)

    def finish(self) -> None:
        for stream in self._converted.values():
            if stream.type == "audio":
                self._container.mux(stream.encode(None))

    def _add(self, source: Any, first_packets: Sequence[Any]) -> str | None:
        container, decoder = self._container, source.codec_context
        is_cover = source.disposition & self._av.stream.Disposition.attached_pic
        if source.type == "video" and not is_cover:
            return "a second video track"
        if source.type == "data":  # a camera's sensors; the muxer remakes timecodes and chapters
            return None
        if source.type == "attachment":
            if self._kind != "matroska":
                return "attachments such as fonts (.mkv keeps them)"
            container.add_stream_from_template(source)
            return None
        if is_cover and self._kind != "mp4":
            if self._kind != "matroska":
                return "a cover (.mkv and .mp4 keep it)"
            data = next(bytes(packet) for packet in first_packets if packet.stream is source)
            kind = decoder.name.removeprefix("m")  # FFmpeg calls JPEG mjpeg
            name = source.metadata.get("filename", f"cover.{kind}")
            container.add_attachment(name, f"image/{kind}", data)
            return None
        if decoder and self._can_copy(source):
            stream = self._copies[source.index] = container.add_stream_from_template(source)
            if source.type == "audio" and source.layout.name.endswith("channels"):
                stream.layout = _usual_layout(source)  # MP4 refuses PCM that names none
        elif decoder and (source.type == "audio" or decoder.codec.text_sub):
            stream = self._converted[source.index] = self._encoder_for(source)
        else:
            return f"a track of {decoder.codec.long_name if decoder else 'an unknown kind'}"
        copy_tags(source, stream)
        return None

    def _encoder_for(self, source: Any) -> Any:
        if source.type == "audio":
            codec, rate = ("libopus", 48000) if self._kind == "webm" else ("aac", source.rate)
            stream = self._container.add_stream(codec, rate, layout=_usual_layout(source))
            stream.bit_rate = 96_000 * source.layout.nb_channels
            return stream
        stream = self._container.add_stream(_SUBTITLE_CODECS[self._kind])
        source.codec_context.open(strict=False)
        stream.codec_context.subtitle_header = source.codec_context.subtitle_header
        stream.time_base = stream.codec_context.time_base = source.time_base
        return stream

    def _can_copy(self, source: Any) -> bool:
        """By trial, since a muxer refuses some codecs only as it writes the header."""
        trial = self._av.open(io.BytesIO(), "w", self._kind)
        try:
            trial.add_stream_from_template(source)
            trial.start_encoding()
        except (ValueError, self._av.FFmpegError):
            return False
        finally:
            with suppress(self._av.FFmpegError):  # it has had no packets
                trial.close()
        return True


def _usual_layout(sound: Any) -> str:
    return f"{sound.layout.nb_channels}c"


def copy_tags(source: Any, target: Any) -> None:
    target.disposition = source.disposition
    target.metadata.update({k: v for k, v in source.metadata.items() if k.lower() in _KEPT_TAGS})
