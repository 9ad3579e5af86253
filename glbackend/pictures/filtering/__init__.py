"""`Filter`: a model that gives a picture for a picture, run on users' pictures and videos.

file -> floats -> the model's channels -> any size (padding, tiles) -> network -> and back
"""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...common.dtypes import FLOAT32, Array
from ...common.errors import ArgumentError, GLBackendError
from ...common.files import as_path
from ...common.levels import PixelRange, as_levels, as_pixel_range
from ...common.shapes import as_choice
from ...engine import Tensor
from ..colours import (
    LUMA,
    OPAQUE,
    Pixels,
    as_floats,
    as_grey,
    joined,
    over_white,
    resized,
    split_alpha,
    with_channels,
)
from ..progress import progress_bar
from ..reading import as_size, read_picture
from ..video import check_video_format, is_video
from ..video.transcoding import Encoding, transcode
from ..writing import as_quality, picture_format
from .inputs import in_unit_range, lies_outside, rearranged, stretched_range, usual_range
from .jobs import check_inputs_survive, plan_jobs
from .keeping import DROPPABLE, read_kept, write_kept
from .network import Network
from .sizes import AnySize

FilePath = str | os.PathLike[str]

PICTURE_ERRORS = (GLBackendError, OSError, MemoryError)  # which spoil one file, and not the next


class Filter:
    """Runs a model that gives a picture for a picture on arrays, files, folders and videos.

    `model` is a `Model`, or a function of [1, height, width, 3]. A result has the picture's size
    times the model's scale, and the picture's alpha, bits, greyness and colour profile, unless
    `drop` names them. The options are those of `glbackend run`, which docs/pictures.md describes.
    """

    def __init__(
        self,
        model: Any,
        *,
        output: str | None = None,
        pixel_range: Sequence[float] | None = None,
        out_range: Sequence[float] | None = None,
        mean: float | Sequence[float] = 0.0,
        std: float | Sequence[float] = 1.0,
        channels_first: bool | None = None,
        size: tuple[int, int] | None = None,
        tile: int = 512,
        overlap: int | None = None,
        drop: str | Collection[str] = (),
        quality: int = 95,
        codec: str | None = None,
        crf: float = 18,
        progress: bool = False,
    ) -> None:
        names = [drop] if isinstance(drop, str) else drop
        self._drop = {as_choice(name, "drop", DROPPABLE) for name in names}
        self._size = None if size is None else as_size(size)
        self._quality, self._progress = as_quality(quality), progress
        self._encoding = Encoding.of(codec, crf, self._drop)
        self._out_range = as_pixel_range(out_range, "out_range")
        self._network = Network(model, output, as_levels(pixel_range, mean, std), channels_first)
        self._any_size = AnySize(self._network, tile=tile, overlap=overlap, progress=progress)

    def __call__(self, picture: ArrayLike) -> Array:
        """Take values as `to_image` does, and give floats, of which 0 is black and 1 is white."""
        array = np.asarray(picture)
        if array.ndim not in (2, 3) or array.shape[2:] > (4,) or not array.size:
            raise ArgumentError(f"expected [height, width, 1 to 4 channels], got {array.shape}")
        result: Array = self._apply(as_floats(np.atleast_3d(array))[None])[0]
        return result[..., 0] if array.ndim == 2 and result.shape[2] == 1 else result

    def write(self, source: FilePath, out: FilePath) -> Path:
        """Filter a picture's or a video's file, and return `out`, whose suffix names the format.

        `out` is replaced only once the new file is whole, and never if it is `source`.
        """
        source, out = as_path(source), as_path(out)
        check_inputs_survive([source], [out])
        if not out.parent.is_dir():
            raise ArgumentError(f"cannot write {out}: there is no such folder")
        if is_video(source) or is_video(out):
            check_video_format(out)
            transcode(source, out, self._video_filter(), self._encoding, progress=self._progress)
        else:
            picture_format(out)
            pixels, picture = read_kept(source, self._drop)
            write_kept(out, self._apply(pixels[None])[0], picture, self._drop, self._quality)
        return out

    def write_all(
        self,
        sources: FilePath | Iterable[FilePath],
        folder: FilePath,
        *,
        suffix: str | None = None,
        on_error: Callable[[Path, Exception], None] | None = None,
    ) -> list[Path]:
        """Filter files, and the pictures within folders, into `folder`. Return what was written.

        Results keep their names, and their formats unless `suffix` gives one, such as ".png".
        Files that are no pictures are passed over. One that fails does not stop the rest: it is
        passed to `on_error`, or else all such are named in an `ArgumentError` at the end.
        """
        if suffix is not None:
            suffix = "." + suffix.lstrip(".")
            picture_format(Path(f"*{suffix}"))
        paths = [sources] if isinstance(sources, (str, os.PathLike)) else sources
        jobs = plan_jobs(map(as_path, paths), folder := as_path(folder), suffix)
        folder.mkdir(parents=True, exist_ok=True)
        written, failures = [], []
        with progress_bar(jobs.items(), "file", self._progress) as bar:
            for source, out in bar:
                try:
                    out.parent.mkdir(parents=True, exist_ok=True)
                    written.append(self.write(source, out))
                except PICTURE_ERRORS as error:
                    failures.append(f"{source}: {error}")
                    if on_error:
                        on_error(source, error)
        if failures and not on_error:
            raise ArgumentError("\n".join([f"{len(failures)} of {len(jobs)} failed:", *failures]))
        return written

    def _values_for(self, file: Path) -> Array | None:
        """For the command's arrays: the model's own values and layout, at the picture's size.

        It is None if that would take resizing, which would only blur them.
        """
        network = self._network
        pixels = read_picture(file, network.input.channels)[None]
        if reason := self._any_size.why_resized(pixels.shape[1:3]):
            warnings.warn(reason, stacklevel=2)
            return None
        return np.asarray(rearranged(self._any_size(pixels), "nhwc", network.layout))

    def _apply(
        self,
        pixels: Pixels,
        luma: Sequence[float] = LUMA,
        range_of: Callable[[Pixels], PixelRange] | None = None,
    ) -> Pixels:
        """Both pictures are [1, height, width, channels], with 0 for black and 1 for white."""
        pixels = resized(pixels, self._size) if self._size else pixels
        (colour, alpha), takes = split_alpha(pixels), self._network.input.channels
        given = with_channels(pixels, takes, luma).clip(0, 1)
        values = self._any_size(given)
        if math.isnan(values.max()):
            raise ArgumentError(
                "the model's result holds NaN; check the range that it takes, and its precision"
            )
        result, made_alpha = split_alpha(in_unit_range(values, (range_of or self._range)(values)))
        size = result.shape[1:3]
        if takes == result.shape[3] == 1 < colour.shape[3]:  # a model of luma keeps the colour
            result = resized(colour - given, size) + result
        elif takes > 1 == colour.shape[3]:
            result = as_grey(result, luma)

        if made_alpha is None:
            return joined(result, None if alpha is None else resized(alpha, size))
        if alpha is None:
            is_opaque = takes == 4 and float(made_alpha.min()) > OPAQUE
            return result if is_opaque else joined(result, made_alpha)
        return joined(result, made_alpha if takes == 4 else made_alpha * resized(alpha, size))

    def _range(self, values: Array) -> PixelRange:
        return self._out_range or stretched_range(values, self._usual_range)

    @cached_property
    def _usual_range(self) -> PixelRange:
        network = self._network
        taken = network.input
        if taken.dtype.kind == "i" and network.dtype is FLOAT32 and not taken.levels.range:
            # Such a model may give 0..1 or 0..255, and a dark picture would not show which.
            grey = np.full(network.shape_for(network.sides_near(8)), 0.5, np.float32)
            return 0, 255 if network.channels > 1 and self._any_size(grey).max() > 2 else 1
        return usual_range(network.dtype.numpy, network.channels, taken.levels)

    def _video_filter(self) -> Callable[[Tensor, Sequence[float]], Tensor]:
        def range_of(values: Tensor) -> PixelRange:
            """A range of each frame's own would flicker, so all must suit the usual one."""
            if not self._out_range and lies_outside(values, self._usual_range):
                low, high = self._range(values.numpy())
                raise ArgumentError(
                    f"the model's result runs from {low:g} to {high:g}; give its values of "
                    "black and white as the out range (--out-range)"
                )
            return self._out_range or self._usual_range

        def apply(frame: Tensor, luma: Sequence[float]) -> Tensor:
            frame = over_white(frame) if "alpha" in self._drop else frame
            if "colour" in self._drop:
                colour, alpha = split_alpha(frame)
                frame = joined(as_grey(colour, luma), alpha)
            result: Tensor = self._apply(frame, luma, range_of)
            return result

        return apply
