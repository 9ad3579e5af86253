"""Textures that hold tensors, and the pool that recycles them."""

from __future__ import annotations

import ctypes
from collections import OrderedDict, deque
from collections.abc import Container
from typing import Any, NamedTuple

import moderngl
import numpy as np

from ..common.dtypes import Array
from ..common.errors import DeviceError
from ..glsl.layout import Layout
from . import es
from .context import GL_FRAMEBUFFER, GL_TEXTURE_2D, Context
from .memory import require_headroom
from .queries import COLOR_ATTACHMENT0, FRAMEBUFFER_COMPLETE


class Inline(NamedTuple):
    """One texel that stays on the host and reaches shaders as a uniform."""

    layout: Layout
    data: bytes


class Texture:
    """An RGBA texture of floats or integers. Use it with its context current."""

    __slots__ = ("_context", "_framebuffer", "failure", "gl", "is_new", "layout", "nbytes")

    def __init__(self, context: Context, layout: Layout) -> None:
        """Raises MemoryError if the driver cannot allocate it."""
        self._context = context
        self._framebuffer = 0
        self.layout, self.nbytes = layout, layout.nbytes
        self.is_new = True  # nothing has written it, so a lazy driver has yet to find its memory
        self.failure: str | None = None  # why the pass that should have written it did not
        width, height, planes, is_integer, is_half = layout
        dtype = "i4" if is_integer else "f2" if is_half else "f4"
        if is_es := context.dialect == "es":  # moderngl only names it, and the storage comes below
            width = height = 1
        self.gl: Any
        if planes == 1:
            self.gl = context.gl.texture((width, height), 4, dtype=dtype)
        else:
            self.gl = context.gl.texture_array((width, height, planes), 4, dtype=dtype)
        if is_es:
            es.fix_storage(context.load, layout)
        try:
            context.check("making a texture")
            require_headroom(layout.nbytes)
        except (DeviceError, MemoryError) as error:
            if context.loss:
                raise
            self.gl.release()
            raise MemoryError(str(error)) from None
        self.gl.filter = (moderngl.NEAREST, moderngl.NEAREST)
        self.gl.repeat_x = self.gl.repeat_y = False

    def bind_as_target(self) -> None:
        context = self._context
        if self._framebuffer:
            context.bind_framebuffer(GL_FRAMEBUFFER, self._framebuffer)
            return
        name, planes = ctypes.c_uint(), self.layout.planes
        context.gen_framebuffers(1, ctypes.byref(name))
        context.bind_framebuffer(GL_FRAMEBUFFER, name)
        attachments = range(COLOR_ATTACHMENT0, COLOR_ATTACHMENT0 + planes)
        if planes == 1:
            context.attach_texture(GL_FRAMEBUFFER, attachments[0], GL_TEXTURE_2D, self.gl.glo, 0)
        else:
            for plane, attachment in enumerate(attachments):
                context.attach_layer(GL_FRAMEBUFFER, attachment, self.gl.glo, 0, plane)
        context.draw_buffers(planes, (ctypes.c_uint * planes)(*attachments))
        if context.framebuffer_status(GL_FRAMEBUFFER) != FRAMEBUFFER_COMPLETE:
            context.delete_framebuffers(1, ctypes.byref(name))
            context.check("making a framebuffer")  # memory may have run out
            raise DeviceError(
                f"{context.renderer} cannot draw into {planes} {self.layout.image_format} "
                f"targets of {self.layout.width} by {self.layout.height}"
            )
        self._framebuffer = name.value

    def write(self, words: Array) -> None:
        """Upload a flat array of 32-bit values."""
        width = self.layout.width
        rows, rest = divmod(len(words), 4 * width)
        if rows:
            self.gl.write(words[: len(words) - rest], viewport=(0, 0, width, rows))
        if rest:
            last_row = np.zeros(4 * width, words.dtype)
            last_row[:rest] = words[-rest:]
            self.gl.write(last_row, viewport=(0, rows, width, 1))
        self._context.check("uploading a tensor")
        self.mark_written()

    def mark_written(self) -> None:
        self.is_new, self.failure = False, None

    def check_written(self) -> None:
        if self.failure:
            raise DeviceError(f"this tensor was never computed: {self.failure}")

    def read(self, count: int) -> Array:
        """Download the first `count` values."""
        self.check_written()
        context, (width, height, planes, *_) = self._context, self.layout
        # A read waits anyway, but llvmpipe's misses a write that follows a pending read.
        context.gl.finish()
        if context.dialect == "es":
            self.bind_as_target()
            words = es.read_target(context.load, self.layout, count).astype(
                self.gl.dtype, copy=False
            )
        else:
            self.gl.read_into(words := np.empty((planes, height * width, 4), self.gl.dtype))
        context.check_results("reading a tensor")
        return words.swapaxes(0, 1).reshape(-1)[:count]

    def release(self) -> None:
        if self._framebuffer:
            self._context.delete_framebuffers(1, ctypes.byref(ctypes.c_uint(self._framebuffer)))
            self._framebuffer = 0
        self.gl.release()


Buffer = Texture | Inline


class TexturePool:
    """Free textures by layout. Only `returned` may be touched without the device's lock."""

    def __init__(self, max_bytes: int = 512 << 20, max_textures: int = 2048) -> None:
        self.max_bytes = max_bytes
        self.max_textures = max_textures
        self.returned: deque[Texture] = deque()  # finalizers append here, on any thread
        self.bytes_allocated = 0
        self.bytes_pooled = 0
        self.peak_bytes = 0
        self._by_layout: dict[Layout, dict[Texture, None]] = {}
        self._by_age: OrderedDict[Texture, None] = OrderedDict()
        self._allocated: set[Texture] = set()

    def collect(self) -> None:
        while self.returned:
            texture = self.returned.popleft()
            self._by_age[texture] = None
            self._by_layout.setdefault(texture.layout, {})[texture] = None
            self.bytes_pooled += texture.nbytes

    def take(self, layout: Layout) -> Texture | None:
        """Return the most recently freed texture of this layout, which is likeliest in cache."""
        if self.returned and self.returned[-1].layout == layout:  # as in a loop of one op
            texture = self.returned.pop()
            if texture.layout == layout:  # another thread may have returned one meanwhile
                return texture
            self.returned.append(texture)
        self.collect()
        if not (free := self._by_layout.get(layout)):
            return None
        texture, _ = free.popitem()
        del self._by_age[texture]
        self.bytes_pooled -= texture.nbytes
        return texture

    def create(self, context: Context, layout: Layout) -> Texture:
        texture = Texture(context, layout)
        self._allocated.add(texture)
        self.bytes_allocated += layout.nbytes
        self.peak_bytes = max(self.peak_bytes, self.bytes_allocated)
        return texture

    @property
    def is_overfull(self) -> bool:
        # Work on huge tensors may keep as much again, or each op would allocate afresh.
        limit = max(self.max_bytes, self.bytes_allocated - self.bytes_pooled)
        return self.bytes_pooled > limit or len(self._by_age) > self.max_textures

    def trim(self) -> None:
        """Delete the longest-unused textures. No queued draw may still refer to them."""
        while self._by_age and self.is_overfull:
            self._delete(next(iter(self._by_age)))

    def empty(self, keep: Container[Buffer]) -> None:
        """Delete every free texture but those in `keep`."""
        self.collect()
        for texture in [texture for texture in self._by_age if texture not in keep]:
            self._delete(texture)

    def _delete(self, texture: Texture) -> None:
        del self._by_age[texture]
        self._by_layout.get(texture.layout, {}).pop(texture, None)
        self.bytes_pooled -= texture.nbytes
        self.bytes_allocated -= texture.nbytes
        self._allocated.discard(texture)
        texture.release()

    def close(self) -> None:
        """Delete the textures that tensors still hold: a borrowed context lives on without us."""
        while self._allocated:
            self._allocated.pop().release()
