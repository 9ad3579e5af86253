"""A canvas without a display, which ends up as a picture or an animation."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from PIL import Image
from tqdm import tqdm

from ..common.errors import ArgumentError, LimitError
from ..common.files import as_path, replacing
from ..common.shapes import as_int
from ..device.headless import open_context, release_context
from ..device.painter import Painter
from ..pictures.writing import picture_format
from .canvas import Canvas

_MOST_GIF_FRAMES = 100
_GIF_FRAME_MS, _GIF_LAST_FRAME_MS = 50, 1000


class Recording(Canvas):
    """Runs `frames` frames offscreen. A .png gets the last; a .gif up to 100, evenly spaced.

    The file is written when the `with` block ends without an error.
    """

    def __init__(
        self, path: str | os.PathLike[str], size: Sequence[int] = (640, 480), *, frames: int = 1
    ) -> None:
        super().__init__(size)
        self._path = as_path(path)
        self._frame_count = as_int(frames, "frames", minimum=1)
        if self._path.suffix.lower() not in (".png", ".gif"):
            raise ArgumentError(f"a recording is a .png or a .gif, not {self._path}")
        if not self._path.parent.is_dir():
            raise ArgumentError(f"cannot write {self._path}: there is no such folder")

    def _open(self, cleanup: ExitStack) -> Painter:
        context = open_context()
        context.binding.bind()
        self._earlier: list[Image.Image] = []
        self.ctx = context.gl
        cleanup.callback(release_context, context)
        if max(self.size) > (limit := context.profile.capabilities.max_side):
            raise LimitError(f"a recording's sides stop at {limit:,}, not {self.size}")
        return Painter(self.ctx, self.ctx.simple_framebuffer(self.size))

    def frames(self) -> Iterator[int]:
        count, is_gif = self._frame_count, self._path.suffix.lower() == ".gif"
        stride = math.ceil(count / _MOST_GIF_FRAMES) if is_gif else count
        for frame in tqdm(range(count), self._path.name, unit="frame", leave=False, disable=None):
            self._clear()
            yield frame
            if frame < count - 1 and (count - 1 - frame) % stride == 0:
                self._earlier.append(self.screenshot())

    def __exit__(self, *exception: Any) -> None:
        try:
            if exception[0] is None:
                self._save([*self._earlier, self.screenshot()])
        finally:
            super().__exit__(*exception)

    def _save(self, images: list[Image.Image]) -> None:
        times = [_GIF_FRAME_MS] * (len(images) - 1) + [_GIF_LAST_FRAME_MS]
        animation = {"save_all": True, "append_images": images[1:], "duration": times, "loop": 0}
        try:
            with replacing(self._path) as stream:
                kind = picture_format(self._path)
                images[0].save(stream, kind, **(animation if len(images) > 1 else {}))
        except OSError as error:
            raise ArgumentError(f"cannot write the picture {self._path}: {error}") from None
