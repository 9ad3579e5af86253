"""What windows and recordings share: a context, a frame loop, and pictures, text and curves."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..common.dtypes import Array
from ..common.errors import ArgumentError, DeviceError, DTypeError, LimitError
from ..common.shapes import as_ints
from ..device.binding import current_binding, restore, switch
from ..device.host_objects import HostTexture
from ..device.hosts import HostContext
from ..device.painter import Painter, Rectangle
from ..engine import Tensor
from ..engine.backends import backend_in_use, set_backend
from ..interop import AttachedBackend, attach, detach, picture_shape

Box = tuple[float, float, float, float]  # left, top, width and height, in the canvas's units
Color = tuple[float, float, float]

_BACKGROUND = (0.08, 0.09, 0.11)
_TEXT = (0.86, 0.88, 0.92)
_ACCENT = (1.0, 0.68, 0.26)
_PIXELS_PER_POINT = 2  # of a curve, whose shader looks only at the nearest segments


class Canvas(ABC):
    """A surface of `size` (width, height) units, scaled to fit the pixels that it really has.

    Use it in a `with` block. Inside, `ctx` is current and attached, so that tensors made there
    are drawn without leaving the GPU. They are freed when the block ends.
    """

    ctx: HostContext

    def __init__(self, size: Sequence[int], attached: bool = True) -> None:
        width, height = as_ints(size, "size", 2, minimum=1)
        self.size = width, height
        self.keys: list[str] = []  # pressed since the last frame: "a", "1", " ", "up" and so on
        self.pointer: tuple[float, float] | None = None  # while the left button is down
        self._attached = attached
        self._pixels = self.size
        self._open_painter: Painter | None = None

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            previous = current_binding()
            cleanup.callback(lambda: restore(current_binding(), previous))
            switch(previous, None)
            self._open_painter = self._open(cleanup)
            cleanup.callback(setattr, self, "_open_painter", None)
            self._clear()
            if self._attached:
                if (outer := backend_in_use()) is not None:
                    cleanup.callback(set_backend, outer)
                attach(self.ctx)
                cleanup.callback(detach, self.ctx)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._cleanup.__exit__(*exception)

    @abstractmethod
    def _open(self, cleanup: ExitStack) -> Painter:
        """Make `ctx`, and leave it current."""

    @abstractmethod
    def frames(self) -> Iterator[int]:
        """Count frames. Each starts cleared, and is shown when the loop comes round."""

    def draw(
        self,
        picture: Any,
        box: Box | None = None,
        *,
        value_range: tuple[float, float] = (0.0, 1.0),
        smooth: bool = False,
    ) -> None:
        """Fit a tensor, array or texture into `box`, or into the whole canvas, keeping its shape.

        Its first row is at the top. `value_range` goes from black to white, and `smooth`
        interpolates where it is enlarged.
        """
        if value_range[0] == value_range[1]:
            raise ArgumentError(f"value_range needs two different ends, got {value_range}")
        texture, channels = self._texture_of(picture)
        x, y, room_x, room_y = box or (0, 0, *self.size)
        zoom = min(room_x / texture.width, room_y / texture.height)
        width, height = zoom * texture.width, zoom * texture.height
        box = x + (room_x - width) / 2, y + (room_y - height) / 2, width, height
        self._paint(texture, channels, self._rectangle(box), smooth, value_range, (1, 1, 1))

    def text(self, words: str, x: float, y: float, size: float = 14, color: Color = _TEXT) -> None:
        """Write a line of text with its top left corner at (x, y)."""
        height = max(1, round(size * self._scale))
        if self._painter.has(key := (words, height)):
            texture = self._painter.texture(key)
        else:
            texture = self._painter.upload(key, _lettering(words, height))
        left, top, _, _ = self._rectangle((x, y, 0, 0))
        where = left, top - texture.height, texture.width, texture.height
        self._paint(texture, texture.components, where, False, (0, 1), color)

    def plot(self, values: Sequence[float], box: Box, *, log: bool = False) -> None:
        """Draw numbers, such as the losses so far, as a curve that fills `box`."""
        rectangle = self._rectangle(box)
        room = max(2, rectangle[2] // _PIXELS_PER_POINT)
        heights = _curve_heights(values, room, log)
        row = np.pad(heights, (0, room - len(heights))).reshape(1, room, 1)
        self._painter.paint(
            "curve",
            self._painter.upload(row.shape, row),
            rectangle,
            count=len(heights),
            size=rectangle[2:],
            thickness=1.6 * self._scale,
            tint=_ACCENT,
        )

    def screenshot(self) -> Image.Image:
        """Read back what this frame has drawn so far."""
        image = Image.frombytes(
            "RGB", self._pixels, self._painter.read(self._pixels), "raw", "RGBX"
        )
        return image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)

    @property
    def _painter(self) -> Painter:
        if self._open_painter is None:
            raise DeviceError(f"a {type(self).__name__} can be used only inside its `with` block")
        return self._open_painter

    @property
    def _scale(self) -> float:
        return min(self._pixels[0] / self.size[0], self._pixels[1] / self.size[1])

    @property
    def _margins(self) -> tuple[float, float]:
        x, y = ((self._pixels[i] - self.size[i] * self._scale) / 2 for i in (0, 1))
        return x, y

    def _clear(self) -> None:
        self._painter.clear(self._pixels, _BACKGROUND)

    def _rectangle(self, box: Box) -> Rectangle:
        x, y, width, height = box
        left, right = (round(self._margins[0] + at * self._scale) for at in (x, x + width))
        top, bottom = (round(self._margins[1] + at * self._scale) for at in (y, y + height))
        return left, self._pixels[1] - bottom, right - left, bottom - top

    def _paint(
        self,
        texture: HostTexture,
        channels: int,
        where: Rectangle,
        smooth: bool,
        span: Any,
        tint: Color,
    ) -> None:
        uniforms = {"channels": channels, "range": tuple(span), "tint": tint}
        self._painter.paint("picture", texture, where, smooth, **uniforms)

    def _texture_of(self, picture: Any) -> tuple[HostTexture, int]:
        """And how many of its channels count."""
        painter = self._painter
        is_texture = isinstance(picture, HostTexture)
        shape = picture_shape(picture.size[::-1] if is_texture else np.shape(picture))
        if max(shape) > (limit := self.ctx.info["GL_MAX_TEXTURE_SIZE"]):
            raise LimitError(f"a picture's sides stop at {limit:,}, not {shape[:2]}")
        if isinstance(picture, HostTexture):
            if picture.ctx is not self.ctx:
                raise DeviceError("the texture belongs to another OpenGL context than the canvas")
            return picture, picture.components
        owner = picture.storage.backend if isinstance(picture, Tensor) else None
        if isinstance(owner, AttachedBackend) and owner.host is self.ctx:
            padded = (*shape[:2], 4) if shape[2] == 3 else shape  # ES cannot draw into RGB floats
            texture: HostTexture = picture.to_texture(painter.texture(padded, padded))
            return texture, shape[2]
        return painter.upload(shape, picture_array(picture)), shape[2]


def picture_array(picture: Any) -> Array:
    values = np.asarray(picture)
    if values.dtype.kind not in "biuf":
        raise DTypeError(f"a picture holds real numbers, not {values.dtype}")
    return values.reshape(picture_shape(values.shape))


def _lettering(words: str, height: int) -> Array:
    """White, with the letters in the alpha channel."""
    font = ImageFont.load_default(height)
    right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((0, 0), words, font)[2:]
    mask = Image.new("L", (int(right) + 1, int(bottom) + 1))
    ImageDraw.Draw(mask).text((0, 0), words, 255, font)
    alpha = np.asarray(mask) / 255
    return np.stack([np.ones_like(alpha), alpha], -1)


def _curve_heights(values: Sequence[float], room: int, log: bool) -> Array:
    """Average down to at most `room` points, and fit those between the box's margins."""
    with np.errstate(all="ignore"):
        points = np.asarray(values, np.float64).ravel()
        points = np.log(points) if log else points
    points = points[np.isfinite(points)]
    if not len(points):
        return np.full(1, -1.0)  # out of sight
    if len(points) > room:
        starts = np.arange(room + 1) * len(points) // room
        points = np.add.reduceat(points, starts[:-1]) / np.diff(starts)
    heights: Array = 0.08 + 0.84 * (points - points.min()) / (np.ptp(points) or 1)
    return heights
