"""EGL, GLX, CGL and WGL behind one interface."""

from __future__ import annotations

import ctypes
import sys
import weakref
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from functools import cache
from typing import Any, NamedTuple

from .libraries import (
    egl_library_name,
    exported_address,
    function,
    gl_library_name,
    wgl_library_name,
)
from .x11 import Xlib

_EGL_DRAW, _EGL_READ = 0x3059, 0x305A
_CGL_HAS_DRAWABLE = 314


class WindowSystem(NamedTuple):
    """`surfaces` are whatever the system needs, besides a context, to make that current."""

    current_context: Callable[[], int | None]
    current_surfaces: Callable[[], tuple[Any, ...]]
    bind: Callable[..., Any]  # (context, *surfaces); true on success
    unbind: Callable[..., Any]  # (*surfaces)
    has_window: Callable[..., Any]  # (context, *surfaces)
    address_of: Callable[[str], int | None]  # of a GL function
    # (context, *surfaces), while they exist. Returns a test of whether it is still safe to try
    # binding them. It always is under EGL and WGL, which check the handles that they are given.
    watch: Callable[..., Callable[[], bool]] = lambda *handles: lambda: True


@cache
def window_systems() -> list[WindowSystem]:
    loaders = {"darwin": [_cgl], "win32": [_wgl]}.get(sys.platform, [_egl, _glx])
    systems = []
    for loader in loaders:
        try:
            systems.append(loader())
        except (OSError, AttributeError):  # without its library, it has no current context
            continue
    return systems


def _egl() -> WindowSystem:
    egl = ctypes.CDLL(egl_library_name())
    display = function(egl, "eglGetCurrentDisplay", c_void_p)
    surface = function(egl, "eglGetCurrentSurface", c_void_p, c_int)
    make_current = function(egl, "eglMakeCurrent", c_uint, *[c_void_p] * 4)
    address = function(egl, "eglGetProcAddress", c_void_p, c_char_p)
    return WindowSystem(
        current_context=function(egl, "eglGetCurrentContext", c_void_p),
        current_surfaces=lambda: (display(), surface(_EGL_DRAW), surface(_EGL_READ)),
        bind=lambda context, *surfaces: make_current(*surfaces, context),
        unbind=lambda display, *_: make_current(display, None, None, None),
        has_window=lambda context, display, draw, read: draw,
        address_of=lambda name: address(name.encode()),
    )


def _glx() -> WindowSystem:
    glx, xlib = ctypes.CDLL(gl_library_name()), Xlib()
    parts = ("Display", "Drawable", "ReadDrawable")
    getters = [function(glx, f"glXGetCurrent{part}", c_void_p) for part in parts]
    make_current = function(glx, "glXMakeContextCurrent", c_int, *[c_void_p] * 4)
    address = function(glx, "glXGetProcAddressARB", c_void_p, c_char_p)
    return WindowSystem(
        current_context=function(glx, "glXGetCurrentContext", c_void_p),
        current_surfaces=lambda: tuple(get() for get in getters),
        bind=lambda context, *surfaces: xlib.attempt(make_current, *surfaces, context),
        unbind=lambda display, *_: xlib.attempt(make_current, display, None, None, None),
        has_window=lambda context, display, draw, read: draw,
        address_of=lambda name: address(name.encode()),
        watch=lambda context, display, *_: xlib.watch(display),
    )


def _cgl() -> WindowSystem:
    cgl = ctypes.CDLL("/System/Library/Frameworks/OpenGL.framework/OpenGL")
    set_current = function(cgl, "CGLSetCurrentContext", c_int, c_void_p)
    get_parameter = function(cgl, "CGLGetParameter", c_int, c_void_p, c_int, c_void_p)
    retain = function(cgl, "CGLRetainContext", c_void_p, c_void_p)
    release = function(cgl, "CGLReleaseContext", None, c_void_p)
    count_owners = function(cgl, "CGLGetContextRetainCount", c_uint, c_void_p)

    def has_window(context: int) -> int:
        get_parameter(context, _CGL_HAS_DRAWABLE, byref(answer := c_int()))
        return answer.value

    def watch(context: int) -> Callable[[], bool]:
        """A CGL context is a bare pointer, so own a share of it for as long as the test lives."""

        def has_other_owner() -> bool:
            return bool(count_owners(context) > 1)

        weakref.finalize(has_other_owner, release, retain(context)).atexit = False
        return has_other_owner

    return WindowSystem(
        current_context=function(cgl, "CGLGetCurrentContext", c_void_p),
        current_surfaces=tuple,
        bind=lambda context: set_current(context) == 0,
        unbind=lambda: set_current(None),
        has_window=has_window,
        address_of=lambda name: exported_address(cgl, name),
        watch=watch,
    )


def _wgl() -> WindowSystem:
    wgl, user = ctypes.CDLL(wgl_library_name()), ctypes.CDLL("user32")
    device_context = function(wgl, "wglGetCurrentDC", c_void_p)
    make_current = function(wgl, "wglMakeCurrent", c_int, c_void_p, c_void_p)
    address = function(wgl, "wglGetProcAddress", c_void_p, c_char_p)
    window_of = function(user, "WindowFromDC", c_void_p, c_void_p)
    get_class = function(user, "GetClassNameA", c_int, c_void_p, c_char_p, c_int)

    def has_window(context: int, surface: int) -> bool:
        """A standalone context has a window too: a hidden one, of glcontext's own class."""
        name = ctypes.create_string_buffer(16)
        return bool(get_class(window_of(surface), name, len(name))) and name.value != b"glcontext"

    return WindowSystem(
        current_context=function(wgl, "wglGetCurrentContext", c_void_p),
        current_surfaces=lambda: (device_context(),),
        bind=lambda context, surface: make_current(surface, context),
        unbind=lambda surface: make_current(None, None),
        has_window=has_window,
        # The library exports OpenGL 1.1, and the driver gives the rest.
        address_of=lambda name: exported_address(wgl, name) or address(name.encode()),
    )
