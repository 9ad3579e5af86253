"""Filters every frame of a video. One thread decodes and one encodes while the GPU works."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ...common.errors import ArgumentError
from ...common.files import real_path, replacing
from ...engine import Tensor, tensor
from ...interop import to_pixels
from ..colours import OPAQUE
from ..progress import progress_bar
from ..pyav import import_av
from . import CONTAINERS
from .conversion import Coding, decoder, encoder, turned
from .reading import Frame, Reader
from .writing import Encoding, Writer

__all__ = ["Encoding", "transcode"]

# It takes [1, height, width, channels] upright, and the shares of red, green and blue in luma.
FrameFilter = Callable[[Tensor, Sequence[float]], Tensor]

_QUEUED = 4  # the most frames and packets that wait on each side of the GPU


def transcode(
    source: Path, out: Path, apply: FrameFilter, encoding: Encoding, *, progress: bool
) -> None:
    av = import_av("a video")
    try:
        with ExitStack() as stack:
            enter = stack.enter_context
            # Only the file itself is read, even if it is a playlist that names an address.
            only_files = {"protocol_whitelist": "file"}
            opened = av.open(str(real_path(source)), options=only_files, metadata_errors="replace")
            reader = Reader(enter(opened), source)
            container = av.open(enter(replacing(out)), "w", CONTAINERS[out.suffix.lower()])
            writer = Writer(enter(container), reader, encoding)
            bar = enter(progress_bar(None, "frame", progress))
            # These end first, so no thread is at work when the files close.
            decoding, writing = enter(ThreadPoolExecutor(1)), enter(ThreadPoolExecutor(1))
            if not _run(reader, apply, writer, (decoding, writing), bar):
                raise ArgumentError(f"{source} holds no frames")
            writer.finish()
    except av.FFmpegError as error:
        raise ArgumentError(
            f"cannot turn the video {source} into {out}: {error.strerror}"
        ) from None


def _run(
    reader: Reader, apply: FrameFilter, writer: Writer, threads: tuple[Executor, Executor], bar: Any
) -> bool:
    """Returns whether there was a frame."""
    coding: Coding | None = None
    queued: deque[Future[None]] = deque()
    decoding, writing = threads
    for item in _read_ahead(reader, decoding):
        if not isinstance(item, Frame):
            queued.append(writing.submit(writer.add_packet, item))
        else:
            if coding is None:
                quarters = round(item.decoded.rotation / 90)
                bar.reset(reader.frame_count())
            result = turned(apply(turned(_picture(item), quarters), item.coding.luma), -quarters)
            if coding is None:
                for work in queued:  # the writer needs the packets that came first
                    work.result()
                coding = writer.start(item, *result.shape[1:])
            has_spare_alpha = result.shape[3] % 2 == 0 and not coding.has_alpha
            if has_spare_alpha and float(result[..., -1].min()) < OPAQUE:
                raise ArgumentError(
                    f"the video has clear parts, which {writer.codec_name} cannot hold; use the "
                    "default codec of .mov, .mkv or 8-bit .webm, or drop the alpha (--drop alpha)"
                )
            read_back = to_pixels if coding.bits == 8 else Tensor.numpy
            planes = list(map(read_back, encoder(coding)(result)))
            queued.append(writing.submit(writer.add_frame, planes, item.pts, item.duration))
            bar.update()
        if len(queued) > _QUEUED:
            queued.popleft().result()
    for work in queued:
        work.result()
    return coding is not None


def _picture(frame: Frame) -> Tensor:
    planes = [tensor(plane) for plane in frame.planes]
    return planes[0][None] if len(planes) == 1 else decoder(frame.coding)(planes)


def _read_ahead(items: Iterable[Any], thread: Executor) -> Iterator[Any]:
    iterator = iter(items)
    queued = deque(thread.submit(next, iterator, None) for _ in range(_QUEUED))
    while (item := queued.popleft().result()) is not None:
        queued.append(thread.submit(next, iterator, None))
        yield item
