"""Makes contexts without a window through EGL.

moderngl's own maker, glcontext, can ask neither for OpenGL ES nor to be told of a GPU's reset.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_ssize_t, c_uint, c_void_p
from typing import Any, NamedTuple

from ..common.errors import DeviceError
from .binding import Binding, current_binding
from .libraries import egl_library_name, function
from .loader import Loader

_NONE, _EXTENSIONS, _PLATFORM_DEVICE = 0x3038, 0x3055, 0x313F
_SURFACE_TYPE, _RENDERABLE_TYPE = 0x3033, 0x3040
_MAJOR, _MINOR, _CORE_PROFILE = 0x3098, 0x30FB, (0x30FD, 1)
_LOSE_CONTEXT_ON_RESET = 0x31BF


class _Api(NamedTuple):
    number: int
    renderable_bit: int
    versions: tuple[int, ...]  # from the top, since NVIDIA gives exactly the one that is asked for
    attributes: tuple[int, ...]
    reset_strategy: int


GL_VERSIONS = (460, 450, 440, 430, 420, 410, 400, 330)
_APIS = {
    "gl": _Api(0x30A2, 0x08, GL_VERSIONS, _CORE_PROFILE, 0x31BD),
    "es": _Api(0x30A0, 0x40, (320, 310, 300), (), 0x3138),
}


class EglDevice(NamedTuple):
    handle: int | None  # None for the default display, where EGL cannot list devices
    is_software: bool


class Egl:
    """The EGL library. Raises OSError if there is none."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(egl_library_name())

    def devices(self) -> list[EglDevice]:
        list_devices = self._extension("eglQueryDevicesEXT", c_uint, c_int, c_void_p, c_void_p)
        describe = self._extension("eglQueryDeviceStringEXT", c_char_p, c_void_p, c_int)
        handles, count = (c_void_p * 64)(), c_int(0)
        if list_devices and describe:
            list_devices(len(handles), handles, byref(count))
        found = [
            EglDevice(handle, b"EGL_MESA_device_software" in (describe(handle, _EXTENSIONS) or b""))
            for handle in handles[: count.value]
        ]
        return found or [EglDevice(None, False)]

    def create_context(self, device: EglDevice, dialect: str) -> EglContext:
        """Return a new context, which is then current. No other may be current before."""
        display = self._display_of(device)
        handle = self.create(display, dialect)
        self.function("eglMakeCurrent", c_uint, *[c_void_p] * 4)(display, None, None, handle)
        if (binding := current_binding()) is None:
            self.destroy(display, handle)
            raise DeviceError("its contexts need a window")
        return EglContext(self, device, binding)

    def create(self, display: int, dialect: str, sharing: int | None = None) -> int:
        api, config, count = _APIS[dialect], c_void_p(), c_int()
        wanted = _attributes((_SURFACE_TYPE, 0, _RENDERABLE_TYPE, api.renderable_bit))
        choose = self.function("eglChooseConfig", c_uint, *[c_void_p] * 3, c_int, c_void_p)
        choose(display, wanted, byref(config), 1, byref(count))
        create = self.function("eglCreateContext", c_void_p, *[c_void_p] * 4)
        bind_api = self.function("eglBindAPI", c_uint, c_uint)
        earlier_api = self.function("eglQueryAPI", c_uint)()  # the thread's, so a toolkit's too
        try:
            for request in _requests(api) if count.value and bind_api(api.number) else ():
                if handle := create(display, config, sharing, request):
                    return int(handle)
        finally:
            bind_api(earlier_api)
        raise DeviceError("the driver refused")

    def second_display_of(self, device: EglDevice) -> int:
        """Mesa has a display for each list of attributes, and an empty list differs from none."""
        get = self.function("eglGetPlatformDisplay", c_void_p, c_uint, c_void_p, c_void_p)
        return self._initialised(get(_PLATFORM_DEVICE, device.handle, byref(c_ssize_t(_NONE))))

    def destroy(self, display: int, context: int) -> None:
        self.function("eglDestroyContext", c_uint, c_void_p, c_void_p)(display, context)

    def function(self, name: str, result: Any, *arguments: Any) -> Any:
        return function(self._library, name, result, *arguments)

    def _extension(self, name: str, result: Any, *arguments: Any) -> Any:
        address = self.function("eglGetProcAddress", c_void_p, c_char_p)(name.encode())
        return address and CFUNCTYPE(result, *arguments)(address)

    def _display_of(self, device: EglDevice) -> int:
        if device.handle is None:
            display = self.function("eglGetDisplay", c_void_p, c_void_p)(None)
        else:
            get = self._extension("eglGetPlatformDisplayEXT", c_void_p, c_uint, c_void_p, c_void_p)
            display = get and get(_PLATFORM_DEVICE, device.handle, None)
        return self._initialised(display)

    def _initialised(self, display: int | None) -> int:
        initialize = self.function("eglInitialize", c_uint, *[c_void_p] * 3)
        if not (display and initialize(display, None, None)):
            raise DeviceError("EGL finds no driver for it")
        return int(display)


class EglContext(Loader):
    """A context of our own, which behaves for moderngl as glcontext's standalone ones do."""

    standalone = True

    def __init__(self, egl: Egl, device: EglDevice, binding: Binding) -> None:
        super().__init__(binding)
        self._egl, self._device = egl, device
        self.displays = {binding.context: binding.surfaces[0]}  # of this context and its twins

    def make_twin(self, is_sharing: bool) -> Binding:
        """Return a context that shares this one's objects, or else is on another display."""
        system, context, (display, *surfaces) = self.binding
        if not is_sharing:
            display = self._egl.second_display_of(self._device)
        twin = self._egl.create(display, self.version.dialect, context if is_sharing else None)
        self.displays[twin] = display
        return Binding(system, twin, (display, *surfaces))

    def release(self) -> None:
        for context, display in self.displays.items():
            self._egl.destroy(display, context)

    def __enter__(self) -> None:
        self.binding.bind()

    def __exit__(self, *_: Any) -> None:
        self.binding.unbind()


def _requests(api: _Api) -> Iterator[Any]:
    for version in api.versions:
        plain = (_MAJOR, version // 100, _MINOR, version // 10 % 10, *api.attributes)
        yield _attributes((*plain, api.reset_strategy, _LOSE_CONTEXT_ON_RESET))
        yield _attributes(plain)


def _attributes(pairs: Sequence[int]) -> Any:
    return (c_int * (len(pairs) + 1))(*pairs, _NONE)
