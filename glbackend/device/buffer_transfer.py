"""Copies between the host's buffers and our textures, as pixel transfers that stay on the GPU.

Whole rows of a texture go straight to or from the buffer. The last row may end inside a texel,
and a transfer cannot, so that one goes by way of a spare buffer.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_ssize_t, c_uint, c_void_p
from typing import NamedTuple

from ..common.errors import ArgumentError, DeviceError
from ..glsl.layout import TEXEL_BYTES
from .attached import AttachedContext
from .context import GL_TEXTURE_2D
from .es import PIXEL_FORMATS
from .host_objects import HostBuffer
from .host_state import GL_PIXEL_PACK_BUFFER, GL_PIXEL_UNPACK_BUFFER
from .textures import Texture

_STREAM_COPY = 0x88E2


class Span(NamedTuple):
    """Some bytes of a host's buffer."""

    buffer: int
    start: int
    nbytes: int


class BufferTransfers:
    """Create and use it inside `Device.call`."""

    def __init__(self, context: AttachedContext) -> None:
        self._context, load = context, context.load
        box, pixels = [c_int] * 4, (c_uint, c_uint, c_void_p)
        self._bind = load("glBindBuffer", c_uint, c_uint)
        self._allocate = load("glBufferData", c_uint, c_ssize_t, c_void_p, c_uint)
        self._copy = load("glCopyBufferSubData", c_uint, c_uint, *[c_ssize_t] * 3)
        self._upload = load("glTexSubImage2D", c_uint, c_int, *box, *pixels)
        self._download = load("glReadPixels", *box, *pixels, is_slow=True)
        self._spare = c_uint()
        load("glGenBuffers", c_int, c_void_p)(1, byref(self._spare))

    def release(self) -> None:
        self._context.load("glDeleteBuffers", c_int, c_void_p)(1, byref(self._spare))

    def create(self, nbytes: int) -> HostBuffer:
        """Return a buffer of the host's own, as if it had made it itself."""
        buffer = self._context.host.buffer(reserve=nbytes, dynamic=True)
        if (error := self._context.gl.error) != "GL_NO_ERROR":
            buffer.release()
            raise MemoryError(f"could not allocate a buffer of {nbytes:,} bytes ({error})")
        return buffer

    def read(self, source: Span, target: Texture) -> None:
        width, texels = target.layout.width, PIXEL_FORMATS[target.layout.is_integer]
        rows, rest = divmod(source.nbytes, width * TEXEL_BYTES)
        target.gl.use(0)
        with self._copying():
            self._bind(GL_PIXEL_UNPACK_BUFFER, source.buffer)
            if rows:
                self._upload(GL_TEXTURE_2D, 0, 0, 0, width, rows, *texels, source.start)
            if rest:
                self._bind_spare_row(width)
                last_row = source.start + source.nbytes - rest
                self._copy(GL_PIXEL_UNPACK_BUFFER, GL_PIXEL_PACK_BUFFER, last_row, 0, rest)
                self._bind(GL_PIXEL_UNPACK_BUFFER, self._spare)
                self._upload(GL_TEXTURE_2D, 0, 0, rows, width, 1, *texels, 0)
        target.mark_written()

    def write(self, source: Texture, target: Span) -> None:
        """`source` has one plane."""
        source.check_written()
        width, texels = source.layout.width, PIXEL_FORMATS[source.layout.is_integer]
        rows, rest = divmod(target.nbytes, width * TEXEL_BYTES)
        source.bind_as_target()
        with self._copying():
            if rows:
                self._bind(GL_PIXEL_PACK_BUFFER, target.buffer)
                self._download(0, 0, width, rows, *texels, target.start)
            if rest:
                self._bind_spare_row(width)
                self._download(0, rows, width, 1, *texels, 0)
                self._bind(GL_PIXEL_UNPACK_BUFFER, target.buffer)
                last_row = target.start + target.nbytes - rest
                self._copy(GL_PIXEL_PACK_BUFFER, GL_PIXEL_UNPACK_BUFFER, 0, last_row, rest)

    def _bind_spare_row(self, width: int) -> None:
        """Give it fresh storage, so that no copy waits for the one before."""
        self._bind(GL_PIXEL_PACK_BUFFER, self._spare)
        self._allocate(GL_PIXEL_PACK_BUFFER, width * TEXEL_BYTES, None, _STREAM_COPY)

    @contextmanager
    def _copying(self) -> Iterator[None]:
        context = self._context
        if context.profile.bugs.transfers_overtake_draws:
            context.gl.finish()
        context.order_memory()
        try:
            yield
        finally:
            self._bind(GL_PIXEL_PACK_BUFFER, 0)
            self._bind(GL_PIXEL_UNPACK_BUFFER, 0)
        context.order_memory()
        try:
            context.check("copying a buffer")
        except DeviceError as error:
            if context.loss:
                raise
            raise ArgumentError(f"{error}; is the buffer mapped?") from None
