"""An OpenGL context: what it can do, and how to enter and leave it."""

from __future__ import annotations

import ctypes
from ctypes import c_int, c_uint, c_void_p
from functools import partial
from typing import Any

import moderngl

from ..common.errors import DeviceError
from .binding import Binding, current_binding, restore, switch
from .families import profile_for
from .queries import query_capabilities

GL_FRAMEBUFFER = 0x8D40
GL_SCISSOR_TEST = 0x0C11
_RESET = "the OpenGL context was lost in a reset of the GPU (a driver's crash, or a long pass)"


class Context:
    """A context that the backend owns. Create it while `binding` is current."""

    def __init__(self, gl: moderngl.Context, binding: Binding) -> None:
        self.gl = gl
        self.binding = binding
        self.renderer: str = gl.info["GL_RENDERER"]
        self.version: str = gl.info["GL_VERSION"]
        capabilities = query_capabilities(self.load, gl.version_code)
        self.dialect = capabilities.dialect
        self.profile = profile_for(self.renderer, gl.info["GL_VENDOR"], capabilities)
        self.loss: str | None = None  # why the context can never be used again
        self.has_drawn = False  # into a framebuffer, since the last memory barrier
        self._displaced: Binding | None = None

        # moderngl cannot attach the layers of an array texture, so framebuffers bypass it.
        self.gen_framebuffers = self.load("glGenFramebuffers", c_int, c_void_p)
        self.delete_framebuffers = self.load("glDeleteFramebuffers", c_int, c_void_p)
        self.bind_framebuffer = self.load("glBindFramebuffer", c_uint, c_uint)
        self.attach_texture = self.load("glFramebufferTexture", c_uint, c_uint, c_uint, c_int)
        self.attach_layer = self.load("glFramebufferTextureLayer", *[c_uint] * 3, c_int, c_int)
        self.draw_buffers = self.load("glDrawBuffers", c_int, c_void_p)
        self.flush = self.load("glFlush")
        self.viewport = self.load("glViewport", c_int, c_int, c_int, c_int)
        self.scissor = self.load("glScissor", c_int, c_int, c_int, c_int)
        self.enable_scissor = partial(self.load("glEnable", c_uint), GL_SCISSOR_TEST)
        self.disable_scissor = partial(self.load("glDisable", c_uint), GL_SCISSOR_TEST)

    def load(self, name: str, *arguments: Any, result: Any = None) -> Any:
        """Return a GL function that moderngl does not wrap."""
        loader = self.gl.mglo._context
        if not (address := loader.load_opengl_function(name)):
            raise DeviceError(f"the OpenGL driver lacks {name}")
        return ctypes.CFUNCTYPE(result, *arguments)(address)

    def enter(self) -> None:
        """Make the context current, in the state that draws expect."""
        if self.loss:
            raise self.loss_error()
        current = current_binding()
        # Ours is still current only if an interrupt cut `leave` short.
        if current is None or current.context != self.binding.context:
            self._displaced = current
            switch(current, self.binding)

    def leave(self) -> None:
        """Give the thread back as it was found. Safe after an `enter` that did not finish."""
        displaced, self._displaced = self._displaced, None
        if self.binding.system.current_context() == self.binding.context:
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

    def loss_error(self) -> DeviceError:
        return DeviceError(
            f"{self.loss}, and its tensors with it. Call detach() to compute without it"
        )
