"""Lists the machine's devices, and opens a context without a window on one of them."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import CFUNCTYPE, c_char_p, c_int, c_uint, c_void_p
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import moderngl

from ..common.errors import DeviceError
from .binding import Binding, current_binding, restore, switch
from .context import Context
from .hosts import keeping_default_context
from .interrupts import uninterrupted
from .libraries import egl_library_name, function, gl_library_name
from .owner_thread import on_owner_thread
from .process import note_driver_use
from .workers import driver_threads, pin_new_workers

_EGL_EXTENSIONS = 0x3055
_USES_EGL = sys.platform not in ("darwin", "win32")

_INSTALL_ADVICE = (
    """Install an OpenGL driver with EGL. Mesa's needs neither a GPU nor a display:
  Debian, Ubuntu:  sudo apt-get install libegl1 libgl1 libgl1-mesa-dri
  Fedora:          sudo dnf install mesa-libEGL mesa-libGL mesa-dri-drivers
  Arch:            sudo pacman -S mesa libglvnd
For an NVIDIA GPU in a container, also set NVIDIA_DRIVER_CAPABILITIES=graphics,utility."""
    if _USES_EGL
    else "Install your GPU vendor's graphics driver; OpenGL 3.3 is the least that works."
)


@dataclass(frozen=True)
class DeviceInfo:
    """A device that `GLBACKEND_DEVICE` can name, by index or by part of its renderer's name."""

    index: int
    renderer: str
    version: str
    is_software: bool

    def __str__(self) -> str:
        kind = "software" if self.is_software else "hardware"
        return f"{self.index}: {self.renderer} ({kind}, OpenGL {self.version})"


def devices() -> list[DeviceInfo]:
    """List the devices that can give an OpenGL 3.3 context."""
    note_driver_use()
    return list(_probe_devices())


def open_context() -> Context:
    """Open the device that `GLBACKEND_DEVICE` names, or else hardware before software."""
    if wanted := os.environ.get("GLBACKEND_DEVICE", "").strip():
        return _open(_find_device(wanted).index)
    failures = []
    software = _software_flags()
    for index in sorted(range(len(software)), key=software.__getitem__):
        try:
            return _open(index)
        except DeviceError as error:
            failures.append(str(error))
    raise _no_driver("; ".join(failures))


def release_context(context: Context) -> None:
    """Destroy a context from `open_context`. If another one is current, it stays so."""
    previous = current_binding()
    switch(previous, None)
    on_owner_thread(context.gl.release)
    if previous is not None and previous.context != context.binding.context:
        restore(None, previous)


def _find_device(wanted: str) -> DeviceInfo:
    for device in (found := devices()):
        by_index = wanted.lstrip("-").isdigit()
        if wanted == str(device.index) if by_index else wanted.lower() in device.renderer.lower():
            return device
    listing = "".join(f"\n  {device}" for device in found)
    raise DeviceError(f"GLBACKEND_DEVICE={wanted!r} names no device. There are:{listing}")


@cache
def _probe_devices() -> tuple[DeviceInfo, ...]:
    found, failures = [], []
    for index in range(len(_software_flags())):
        try:
            context = _open(index)
        except DeviceError as error:
            failures.append(str(error))
            continue
        found.append(
            DeviceInfo(index, context.renderer, context.version, context.profile.is_software)
        )
        release_context(context)
    if not found:
        raise _no_driver("; ".join(failures))
    return tuple(found)


def _open(index: int) -> Context:
    return on_owner_thread(partial(_open_here, index))


def _open_here(index: int) -> Context:
    settings: dict[str, Any] = {}
    if _USES_EGL:
        libraries = {"libegl": egl_library_name(), "libgl": gl_library_name()}
        settings = {"backend": "egl", "device_index": index, **libraries}
    previous = current_binding()
    switch(previous, None)
    earlier_workers = driver_threads()  # those are someone else's, or have been placed already
    try:
        with keeping_default_context():
            context = Context(*_create(index, settings))
        pin_new_workers(earlier_workers)
        return context
    finally:
        restore(current_binding(), previous)


def _create(index: int, settings: dict[str, Any]) -> tuple[moderngl.Context, Binding]:
    failure = "no context became current"
    for version in _versions_to_ask():
        try:
            gl = uninterrupted(moderngl.create_context, version, standalone=True, **settings)
        except Exception as error:  # glcontext raises nothing more specific
            failure = str(error)  # the error itself would keep every caller's frame alive
            continue
        if gl.version_code < 330:
            failure = f"it has OpenGL {gl.info['GL_VERSION']}"
        elif binding := current_binding():
            return gl, binding
        gl.release()
    raise DeviceError(f"device {index} gives no OpenGL 3.3 context ({failure})")


def _versions_to_ask() -> tuple[int, ...]:
    if sys.platform == "darwin":
        # It gives its best whatever is asked, and moderngl would refuse a lesser context without
        # releasing it. So ask once, for anything.
        return (0,)
    # NVIDIA gives exactly the version that is asked for, so ask from the top.
    return (460, 450, 440, 430, 420, 410, 400, 330)


def _software_flags() -> list[bool]:
    """Whether each EGL device is a software renderer, found without creating a context."""
    note_driver_use()
    if not _USES_EGL:
        return [False]
    try:
        ctypes.CDLL(gl_library_name())
        address = function(ctypes.CDLL(egl_library_name()), "eglGetProcAddress", c_void_p, c_char_p)
    except OSError as error:
        raise _no_driver(str(error)) from None
    list_devices, describe = address(b"eglQueryDevicesEXT"), address(b"eglQueryDeviceStringEXT")
    handles, count = (c_void_p * 64)(), c_int(0)
    if list_devices and describe:
        query = CFUNCTYPE(c_uint, c_int, c_void_p, c_void_p)(list_devices)
        query(len(handles), handles, ctypes.byref(count))
    if not count.value:
        raise _no_driver("EGL lists no devices")
    extensions = CFUNCTYPE(c_char_p, c_void_p, c_int)(describe)
    return [
        b"EGL_MESA_device_software" in (extensions(handle, _EGL_EXTENSIONS) or b"")
        for handle in handles[: count.value]
    ]


def _no_driver(cause: str) -> DeviceError:
    return DeviceError(f"no usable OpenGL driver: {cause}.\n{_INSTALL_ADVICE}")
