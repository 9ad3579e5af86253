"""Video files, through PyAV: `transcoding` joins `reading`, `conversion` and `writing`."""

from __future__ import annotations

from pathlib import Path

from ...common.errors import ArgumentError

# FFmpeg's name for each kind of file that can be written.
CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_ONLY_READ = {".3gp", ".avi", ".dv", ".flv", ".m2ts", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv"}
_ONLY_READ |= {".ts", ".vob", ".wmv", ".y4m"}


def is_video(file: Path) -> bool:
    return file.suffix.lower() in (*CONTAINERS, *_ONLY_READ)


def check_video_format(file: Path) -> None:
    if file.suffix.lower() not in CONTAINERS:
        raise ArgumentError(f"cannot write a video to {file}: use one of {', '.join(CONTAINERS)}")
