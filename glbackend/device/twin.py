"""Further contexts, in which other threads compile. How a twin's work gets to us is its `kind`:

- "shares": it shares our programs, and we run them.
- "keeps": up to Mesa 26.1, llvmpipe's compiled code serves only its own context. So the twin shares
  our textures, and the passes of its programs are drawn there.
- "caches": in later versions, all contexts of a display take turns to compile. So the twin is on a
  display of its own, and we find what it has compiled in Mesa's disk cache.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from ctypes import c_int, c_uint, c_void_p
from typing import Any

from ..glsl.description import MAX_INPUTS
from ..glsl.target import Target
from .binding import Binding
from .context import Context
from .egl import EglContext

_SEAMLESS_CUBE_MAPS = 0x884F
_MOST_SHARING = 3  # with more, a model's slowest shader would be most of the wait


class Twin:
    def __init__(self, context: Context, egl: EglContext, kind: str) -> None:
        self._context, self._egl, self.kind = context, egl, kind
        self._binding: Binding | None = None
        self._bind_images = context.load("glBindImageTextures", c_uint, c_int, c_void_p)

    def takes(self, target: Target) -> bool:
        """Contexts share images, but neither framebuffers nor llvmpipe's views for samplers."""
        return self.kind != "keeps" or (target.loads_images and target.stores_to_image)

    def work(self, function: Callable[[], None]) -> None:
        """On a thread that has no context, call `function` in the twin."""
        binding = self._binding = self._binding or self._egl.make_twin(self.kind != "caches")
        binding.bind()
        try:
            # moderngl turns this on in our context, and it is part of a cached shader's key.
            self._context.gl.enable_direct(_SEAMLESS_CUBE_MAPS)
            function()
            self._tidy()
        finally:
            binding.unbind()

    def visit(self, function: Callable[..., None], *arguments: Any) -> None:
        """From our own context, call `function` in the twin. Each waits for the other's draws."""
        assert self._binding
        self._context.gl.finish()
        try:
            self._binding.bind()
            function(*arguments)
            self._tidy()
        finally:
            self._context.binding.bind()

    def _tidy(self) -> None:
        """A texture that stayed bound here would outlive its release."""
        self._bind_images(0, 1 + MAX_INPUTS, None)
        self._context.gl.finish()  # other contexts see only finished work
        self._context.check("working in a second context")


def twins_of(context: Context) -> list[Twin]:
    """None is opened until there is work for it. The host's contexts get none."""
    if not (kind := context.profile.costs.twin) or not context.api.reaches(gl=440):
        return []
    count = min((os.cpu_count() or 1) - 1, _MOST_SHARING) if kind == "shares" else 1
    return [Twin(context, context.egl, kind) for _ in range(count)] if context.egl else []
