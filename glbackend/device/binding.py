"""Which OpenGL context is current on this thread, asked of the window system itself.

moderngl neither tells nor restores this, and a GL call under the wrong context fails silently.
"""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import c_void_p
from functools import cache
from typing import Any, NamedTuple

from ..errors import DeviceError

_EGL_DRAW, _EGL_READ = 0x3059, 0x305A


def egl_library_name() -> str:
    return os.environ.get("GLCONTEXT_LINUX_LIBEGL") or "libEGL.so.1"


def gl_library_name() -> str:
    return os.environ.get("GLCONTEXT_LINUX_LIBGL") or "libGL.so.1"


def function(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    entry = library[name]
    entry.restype, entry.argtypes = result, arguments
    return entry


class _WindowSystem(NamedTuple):
    current_context: Callable[[], int | None]
    current_surfaces: Callable[[], tuple[Any, ...]]
    bind: Callable[..., Any]  # (context, *surfaces); true on success
    unbind: Callable[..., Any]  # (*surfaces)


class Binding(NamedTuple):
    """A context together with the display and surfaces that it was current on."""

    system: _WindowSystem
    context: int
    surfaces: tuple[Any, ...]

    def bind(self) -> None:
        if not self.system.bind(self.context, *self.surfaces):
            raise DeviceError(
                "cannot make the OpenGL context current: it is current on another thread, "
                "or it has been destroyed"
            )

    def unbind(self) -> None:
        self.system.unbind(*self.surfaces)


def current_binding() -> Binding | None:
    for system in _window_systems():
        if context := system.current_context():
            return Binding(system, context, system.current_surfaces())
    return None


def switch(old: Binding | None, new: Binding | None) -> None:
    """Replace the current context. GLX and EGL each need the other to be unbound first."""
    if old is not None and (new is None or new.system is not old.system):
        old.unbind()
    if new is not None:
        new.bind()


def restore(current: Binding | None, previous: Binding | None) -> None:
    """Switch back. A context that was released while current dies once unbound: leave none then."""
    try:
        switch(current, previous)
    except DeviceError:
        switch(current_binding(), None)


@cache
def _window_systems() -> list[_WindowSystem]:
    loaders = {"darwin": [_cgl], "win32": [_wgl]}.get(sys.platform, [_egl, _glx])
    systems = []
    for loader in loaders:
        try:
            systems.append(loader())
        except (OSError, AttributeError):  # without its library, it has no current context
            continue
    return systems


def _egl() -> _WindowSystem:
    egl = ctypes.CDLL(egl_library_name())
    display = function(egl, "eglGetCurrentDisplay", c_void_p)
    surface = function(egl, "eglGetCurrentSurface", c_void_p, ctypes.c_int)
    make_current = function(egl, "eglMakeCurrent", ctypes.c_uint, *[c_void_p] * 4)
    return _WindowSystem(
        function(egl, "eglGetCurrentContext", c_void_p),
        lambda: (display(), surface(_EGL_DRAW), surface(_EGL_READ)),
        lambda context, *surfaces: make_current(*surfaces, context),
        lambda *surfaces: make_current(surfaces[0], None, None, None),
    )


def _glx() -> _WindowSystem:
    glx = ctypes.CDLL(gl_library_name())
    parts = ("Display", "Drawable", "ReadDrawable")
    getters = [function(glx, f"glXGetCurrent{part}", c_void_p) for part in parts]
    make_current = function(glx, "glXMakeContextCurrent", ctypes.c_int, *[c_void_p] * 4)
    return _WindowSystem(
        function(glx, "glXGetCurrentContext", c_void_p),
        lambda: tuple(get() for get in getters),
        lambda context, *surfaces: make_current(*surfaces, context),
        lambda *surfaces: make_current(surfaces[0], None, None, None),
    )


def _cgl() -> _WindowSystem:
    cgl = ctypes.CDLL("/System/Library/Frameworks/OpenGL.framework/OpenGL")
    set_current = function(cgl, "CGLSetCurrentContext", ctypes.c_int, c_void_p)
    return _WindowSystem(
        function(cgl, "CGLGetCurrentContext", c_void_p),
        tuple,
        lambda context: set_current(context) == 0,
        lambda: set_current(None),
    )


def _wgl() -> _WindowSystem:
    wgl = ctypes.CDLL("opengl32.dll")
    device_context = function(wgl, "wglGetCurrentDC", c_void_p)
    make_current = function(wgl, "wglMakeCurrent", ctypes.c_int, c_void_p, c_void_p)
    return _WindowSystem(
        function(wgl, "wglGetCurrentContext", c_void_p),
        lambda: (device_context(),),
        lambda context, surface: make_current(surface, context),
        lambda surface: make_current(None, None),
    )
