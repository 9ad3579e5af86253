"""An OpenGL context: what it can do, and how to enter and leave it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Container
from ctypes import byref, c_int, c_uint, c_void_p
from functools import cached_property, partial
from typing import Any

import moderngl

from ..common.errors import DeviceError
from .binding import Binding, current_binding, restore, switch
from .egl import EglContext
from .families import profile_for
from .queries import RENDERER, VENDOR, query_capabilities, query_text, query_version

GL_FRAMEBUFFER = 0x8D40
GL_SCISSOR_TEST = 0x0C11
GL_TEXTURE0, GL_TEXTURE_2D = 0x84C0, 0x0DE1
_DEFAULT_SIDES = 0x9310, 0x9311  # of a framebuffer without attachments
_MOST_ERROR_FLAGS = 16  # a lost context may report errors for ever
_RESET = "the OpenGL context was lost in a reset of the GPU (a driver's crash, or a long pass)"


class Context:
    """A context that the backend owns. Create it while `binding` is current."""

    def __init__(self, gl: moderngl.Context, binding: Binding) -> None:
        self.gl = gl
        self.binding = binding
        # Not from moderngl's `info`, which asks for more than a strict driver knows.
        self.renderer = query_text(self.load, RENDERER)
        self.api = query_version(self.load)
        self.version, self.dialect = self.api.text, self.api.dialect
        capabilities = query_capabilities(self.load, self.api, gl.extensions)
        vendor = query_text(self.load, VENDOR)
        self.profile = profile_for(self.renderer, vendor, capabilities, self.version)
        self.loss: str | None = None  # why the context can never be used again
        self.has_drawn = False  # into a framebuffer, since the last memory barrier
        self._displaced: Binding | None = None
        self._blank_targets: dict[int | None, c_uint] = {}  # ours, and our twin's
        loader = gl.mglo._context
        self.egl = loader if isinstance(loader, EglContext) else None  # if it is our own
        self._handles: Container[int] = self.egl.displays if self.egl else [binding.context]

        # moderngl cannot attach the layers of an array texture, so framebuffers bypass it.
        self.gen_framebuffers = self.load("glGenFramebuffers", c_int, c_void_p)
        self.delete_framebuffers = self.load("glDeleteFramebuffers", c_int, c_void_p)
        self.attach_texture = self.load("glFramebufferTexture2D", *[c_uint] * 4, c_int)
        self.attach_layer = self.load("glFramebufferTextureLayer", *[c_uint] * 3, c_int, c_int)
        self.draw_buffers = self.load("glDrawBuffers", c_int, c_void_p)
        self.framebuffer_status = self.load("glCheckFramebufferStatus", c_uint, result=c_uint)
        # Passes call these, with plain ints and bytes. Declared types would double their cost.
        self.bind_framebuffer = self.load("glBindFramebuffer")
        self.use_program = self.load("glUseProgram")
        self.set_int = self.load("glUniform1i")
        self.set_vectors = self.load("glUniform4iv")
        self.bind_vertex_array = self.load("glBindVertexArray")
        self.draw_arrays = self.load("glDrawArrays")
        self.flush = self.load("glFlush")
        self.viewport = self.load("glViewport")
        self.scissor = self.load("glScissor")
        self.enable_scissor = partial(self.load("glEnable", c_uint), GL_SCISSOR_TEST)
        self.disable_scissor = partial(self.load("glDisable", c_uint), GL_SCISSOR_TEST)
        self._reset_status = self._find_reset_status()
        self._clear_errors()  # moderngl asks for more than a strict driver knows

    def _clear_errors(self) -> None:
        for _ in range(_MOST_ERROR_FLAGS):
            if self.gl.error == "GL_NO_ERROR":
                return

    def _find_reset_status(self) -> Callable[[], int]:
        suffixes = [
            kind for kind in ("ARB", "EXT") if f"GL_{kind}_robustness" in self.gl.extensions
        ]
        if self.api.reaches(gl=450, es=320):
            suffixes = [""]
        if not suffixes:
            return lambda: 0
        name = f"glGetGraphicsResetStatus{suffixes[0]}"
        status: Callable[[], int] = self.load(name, result=c_uint)
        return status

    def load(self, name: str, *arguments: Any, result: Any = None, is_slow: bool = False) -> Any:
        """Return a GL function, for calls that bypass moderngl.

        Only a slow one lets go of the GIL, which a busy thread would keep for milliseconds.
        """
        loader = self.gl.mglo._context
        if not (address := loader.load_opengl_function(name)):
            raise DeviceError(f"the OpenGL driver lacks {name}")
        return (ctypes.CFUNCTYPE if is_slow else ctypes.PYFUNCTYPE)(result, *arguments)(address)

    @cached_property
    def dispatch(self) -> Any:
        """Loaded late, since a driver without compute shaders may lack it."""
        return self.load("glDispatchCompute")

    def empty_vertex_array(self) -> int:
        """Our vertex shaders have no inputs, only `gl_VertexID`."""
        self.load("glGenVertexArrays", c_int, c_void_p)(1, byref(name := c_uint()))
        return name.value

    def bind_blank_target(self) -> None:
        """A vertex shader that only stores needs a complete framebuffer all the same."""
        current = self.binding.system.current_context()
        if name := self._blank_targets.get(current):
            self.bind_framebuffer(GL_FRAMEBUFFER, name)
            return
        self.gen_framebuffers(1, byref(name := c_uint()))
        self.bind_framebuffer(GL_FRAMEBUFFER, name)
        for side in _DEFAULT_SIDES:
            self.load("glFramebufferParameteri", c_uint, c_uint, c_int)(GL_FRAMEBUFFER, side, 1)
        self._blank_targets[current] = name

    def release_blank_target(self) -> None:
        if name := self._blank_targets.pop(self.binding.context, None):
            self.delete_framebuffers(1, byref(name))

    def enter(self) -> None:
        """Make the context current, in the state that draws expect."""
        if self.loss:
            raise self.loss_error()
        current = current_binding()
        # Ours is still current only if an interrupt cut `leave` short.
        if current is None or current.context not in self._handles:
            self._displaced = current
        if current is None or current.context != self.binding.context:
            switch(current, self.binding)

    def leave(self) -> None:
        """Give the thread back as it was found. Safe after an `enter` that did not finish."""
        displaced, self._displaced = self._displaced, None
        if self.binding.system.current_context() in self._handles:
            restore(self.binding, displaced)
        elif displaced is not None:
            restore(None, displaced)

    def check(self, doing: str) -> None:
        """moderngl never looks at glGetError, and failed calls look like successful ones."""
        if (error := self.gl.error) == "GL_NO_ERROR":
            return
        if error == "GL_OUT_OF_MEMORY":  # `Device` frees what it can, and tries again
            raise MemoryError(f"{error} while {doing}")
        if error == "GL_CONTEXT_LOST":
            self.loss = _RESET
            raise self.loss_error()
        raise DeviceError(f"OpenGL reported {error} while {doing}")

    def check_results(self, doing: str) -> None:
        """After waiting for the GPU. A reset drops work, and may raise no error until asked."""
        if self._reset_status():
            self.loss = _RESET
            raise self.loss_error()
        self.check(doing)

    def loss_error(self) -> DeviceError:
        return DeviceError(
            f"{self.loss}, and its tensors with it. Call detach() to compute without it"
        )
