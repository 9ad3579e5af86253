"""A context that belongs to the caller, and is only borrowed for each batch of work."""

from __future__ import annotations

import copy
import threading
from ctypes import c_float, c_int, c_uint
from functools import partial
from typing import Any, TypeAlias

import moderngl

from ..errors import DeviceError, DTypeError
from .binding import Binding, current_binding, restore, switch
from .context import GL_SCISSOR_TEST, Context
from .host_state import HostState
from .process import note_driver_use

HostContext: TypeAlias = moderngl.Context

_MOST_ERROR_FLAGS = 16  # a lost context may report errors for ever
_LEGACY_ADVICE = """Ask for a core profile before creating the window. With glfw:
  glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
  glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
  glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
  glfw.window_hint(glfw.OPENGL_FORWARD_COMPAT, True)"""


class AttachedContext(Context):
    """Leaves the host's state, and which context is current, as it found them."""

    def __init__(self, host: HostContext, binding: Binding) -> None:
        # A twin of the host's wrapper, so that its gc_mode does not apply to our objects:
        # "auto" would delete them by number in whichever context was current at the time.
        twin = copy.copy(host)
        twin.gc_mode = None  # type: ignore[assignment]
        super().__init__(twin, binding)
        self.host = host
        if twin.version_code >= 410:  # there are many viewports, and the plain calls set them all
            self.viewport = partial(self.load("glViewportIndexedf", c_uint, *[c_float] * 4), 0)
            self.scissor = partial(self.load("glScissorIndexed", c_uint, *[c_int] * 4), 0)
            self.enable_scissor, self.disable_scissor = (
                partial(self.load(name, c_uint, c_uint), GL_SCISSOR_TEST, 0)
                for name in ("glEnablei", "glDisablei")
            )
        self._state = HostState(self)
        self._has_switched = False
        self._thread = threading.get_ident()
        self._clear_errors()

    def enter(self) -> None:
        if is_released(self.host):
            raise DeviceError(
                "the attached context has been released, and its tensors with it. "
                "Call detach() to compute without it, or attach() another"
            )
        current = current_binding()
        if current is not None and current.context == self.binding.context:
            self.binding, self._thread = current, threading.get_ident()
        elif self._thread != threading.get_ident() and _has_surface(self.binding):
            # Not worth a try: if it is current over there, Xlib ends the process.
            raise DeviceError(
                "the attached context is a window's, and belongs to another thread. "
                "Compute on that thread, or make the context current on this one"
            )
        else:
            self._has_switched = True
            super().enter()
        self._clear_errors()  # or the host's errors would be taken for ours
        self._state.take()
        self.disable_scissor()

    def leave(self) -> None:
        try:
            self._state.give_back()
        except KeyboardInterrupt:
            self._state.give_back()
            raise
        finally:
            if self._has_switched:
                self._has_switched = False
                super().leave()

    def _clear_errors(self) -> None:
        for _ in range(_MOST_ERROR_FLAGS):
            if self.gl.error == "GL_NO_ERROR":
                return


def is_released(wrapper: Any) -> bool:
    """Whether `release()` has been called on a moderngl object."""
    return isinstance(wrapper.mglo, moderngl.InvalidObject)


def check_host(host: Any) -> None:
    if not isinstance(host, moderngl.Context):
        raise DTypeError(f"expected a moderngl.Context, got {type(host).__name__}")
    if is_released(host):
        raise DeviceError("cannot attach a context that has been released")
    if host.version_code < 330:
        major, minor = divmod(host.version_code // 10, 10)
        found = f"OpenGL {major}.{minor}" if major else "older than OpenGL 3"
        raise DeviceError(
            f"this is a legacy context ({found}), and 3.3 is the least that works. {_LEGACY_ADVICE}"
        )


def borrow_context(host: HostContext) -> AttachedContext:
    """Wrap the caller's context, and leave current whichever one is current now."""
    note_driver_use()
    previous = current_binding()
    try:
        return AttachedContext(host, _make_current(host, previous))
    finally:
        if (current := current_binding()) != previous:
            restore(current, previous)


def _make_current(host: HostContext, previous: Binding | None) -> Binding:
    """moderngl does not show a context's handle, so enter the context and see what is current."""
    if hasattr(host.mglo._context, "standalone"):  # made by glcontext, which keeps the handle
        switch(previous, None)
        host.__enter__()  # type: ignore[no-untyped-call]
        binding = current_binding()
    else:
        # moderngl merely found this one, and kept nothing of it. It is taken to be the current
        # context, unless that is plainly another: one without a window, where this had one.
        had_window = all(host.screen.size)
        is_another = previous and previous.surfaces and had_window and not _has_surface(previous)
        binding = None if is_another else previous
    if binding is None:
        raise DeviceError(
            "cannot make this context current. Do so before attach(), on this thread: "
            "for a glfw window, with glfw.make_context_current(window)"
        )
    return binding


def _has_surface(binding: Binding) -> bool:
    return bool(binding.surfaces and binding.surfaces[-1])
