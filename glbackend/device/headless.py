"""Lists the machine's devices, and opens a context without a window on one of them."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import moderngl

from ..common.errors import DeviceError
from ..common.shapes import as_choice
from .binding import current_binding, restore, switch
from .context import Context
from .egl import GL_VERSIONS, Egl, EglDevice
from .hosts import keeping_default_context
from .interrupts import uninterrupted
from .owner_thread import on_owner_thread
from .process import note_driver_use
from .workers import driver_threads, pin_new_workers

_USES_EGL = sys.platform not in ("darwin", "win32")
_LEAST_VERSIONS = {"gl": "OpenGL 3.3", "es": "OpenGL ES 3.0"}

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
    api: str = "gl"  # or "es"

    def __str__(self) -> str:
        kind = "software" if self.is_software else "hardware"
        return f"{self.index}: {self.renderer} ({kind}, OpenGL {self.version})"


def devices() -> list[DeviceInfo]:
    """List the devices that can give a context of OpenGL 3.3, or else of OpenGL ES 3.0."""
    note_driver_use()
    return list(_probe_devices(allowed_dialects()))


def allowed_dialects() -> tuple[str, ...]:
    """Those that `GLBACKEND_API` allows, in the order in which to try them."""
    choice = os.environ.get("GLBACKEND_API") or "auto"
    choice = as_choice(choice, "GLBACKEND_API", ("auto", "gl", "es"))
    if choice == "es" and not _USES_EGL:
        raise DeviceError("GLBACKEND_API=es needs EGL, which this system lacks; set it to auto")
    return ("gl", "es") if choice == "auto" and _USES_EGL else ("es" if choice == "es" else "gl",)


def open_context() -> Context:
    """Open the device that `GLBACKEND_DEVICE` names, or else hardware before software."""
    dialects = allowed_dialects()
    if wanted := os.environ.get("GLBACKEND_DEVICE", "").strip():
        return _open(_find_device(wanted).index, dialects)
    failures = []
    found = _egl_devices()
    for index in sorted(range(len(found)), key=lambda index: found[index].is_software):
        try:
            return _open(index, dialects)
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
def _probe_devices(dialects: tuple[str, ...]) -> tuple[DeviceInfo, ...]:
    found, failures = [], []
    for index in range(len(_egl_devices())):
        try:
            context = _open(index, dialects)
        except DeviceError as error:
            failures.append(str(error))
            continue
        is_software = context.profile.is_software
        found.append(
            DeviceInfo(index, context.renderer, context.version, is_software, context.dialect)
        )
        release_context(context)
    if not found:
        raise _no_driver("; ".join(failures))
    return tuple(found)


def _open(index: int, dialects: tuple[str, ...]) -> Context:
    failures = []
    for dialect in dialects:
        try:
            return on_owner_thread(partial(_open_here, index, dialect))
        except DeviceError as error:
            failures.append(f"no {_LEAST_VERSIONS[dialect]} context ({error})")
    raise DeviceError(f"device {index} gives {' and '.join(failures)}")


def _open_here(index: int, dialect: str) -> Context:
    previous = current_binding()
    switch(previous, None)
    earlier_workers = driver_threads()  # those are someone else's, or have been placed already
    try:
        with keeping_default_context():
            gl = _create_through_egl(index, dialect) if _USES_EGL else _create_natively()
        try:
            if (binding := current_binding()) is None:
                raise DeviceError("no context became current")
            context = Context(gl, binding)
        except DeviceError:
            gl.release()
            raise
        pin_new_workers(earlier_workers)
        return context
    finally:
        restore(current_binding(), previous)


def _create_through_egl(index: int, dialect: str) -> moderngl.Context:
    settings: dict[str, Any] = {"context": Egl().create_context(_egl_devices()[index], dialect)}
    return uninterrupted(moderngl.create_context, 0, standalone=True, **settings)


def _create_natively() -> moderngl.Context:
    for version in _versions_to_ask():
        try:
            gl = uninterrupted(moderngl.create_context, version, standalone=True)
        except Exception as error:  # glcontext raises nothing more specific
            failure = str(error)  # the error itself would keep every caller's frame alive
            continue
        if gl.version_code >= 330:
            return gl
        failure = f"it has OpenGL {gl.info['GL_VERSION']}"
        gl.release()
    raise DeviceError(failure)


def _versions_to_ask() -> tuple[int, ...]:
    if sys.platform == "darwin":
        # It gives its best whatever is asked, and moderngl would refuse a lesser context without
        # releasing it. So ask once, for anything.
        return (0,)
    # NVIDIA gives exactly the version that is asked for, so ask from the top.
    return GL_VERSIONS


def _egl_devices() -> list[EglDevice]:
    """Found without creating a context. Without EGL there is one device, the system's choice."""
    note_driver_use()
    try:
        return Egl().devices() if _USES_EGL else [EglDevice(None, False)]
    except OSError as error:
        raise _no_driver(str(error)) from None


def _no_driver(cause: str) -> DeviceError:
    return DeviceError(f"no usable OpenGL driver: {cause}.\n{_INSTALL_ADVICE}")
