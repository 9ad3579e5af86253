"""The caller's contexts: wrapping the current one, and finding which one a wrapper stands for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_ubyte, c_uint, c_void_p
from typing import Any, TypeAlias

import moderngl

from ..common.errors import DeviceError, DTypeError
from .binding import Binding, current_binding, switch
from .host_state import FRAMEBUFFER_QUERIES
from .interrupts import uninterrupted
from .loader import Loader

HostContext: TypeAlias = moderngl.Context

_BLEND_FACTORS = (0x80C9, 0x80C8, 0x80CB, 0x80CA)  # in the order of glBlendFuncSeparate
_CUBE_MAP_SEAMLESS, _PRIMITIVE_RESTART, _RESTART_INDEX = 0x884F, 0x8F9D, 0x8F9E


def require_current_binding() -> Binding:
    if (binding := current_binding()) is None:
        raise DeviceError(
            "no OpenGL context is current on this thread. Open your window and make its context "
            "current before attach(), or pass a moderngl context"
        )
    return binding


def wrap_current_context() -> HostContext:
    """Return a moderngl wrapper of the current context, which is left as it was found."""
    loader = Loader(require_current_binding())
    loader.version.require_usable()
    with keeping_default_context(), _keeping_what_moderngl_sets(loader):
        uninterrupted(moderngl.init_context, loader)
        return moderngl.get_context()


@contextmanager
def keeping_default_context() -> Iterator[None]:
    """moderngl remembers the newest context, and hands it to whoever asks for "the" context."""
    store = moderngl._store  # type: ignore[attr-defined]
    default = store.default_context
    try:
        yield
    finally:
        store.default_context = default


@contextmanager
def _keeping_what_moderngl_sets(loader: Loader) -> Iterator[None]:
    """Wrapping a context gives it moderngl's defaults, which its owner does not expect."""

    def ask(name: int) -> int:
        loader.load("glGetIntegerv", c_uint, c_void_p)(name, byref(answer := c_int()))
        return answer.value

    is_enabled = loader.load("glIsEnabled", c_uint, result=c_ubyte)
    is_desktop = loader.version.dialect == "gl"
    switches = (_CUBE_MAP_SEAMLESS, _PRIMITIVE_RESTART) if is_desktop else ()
    disabled = [name for name in switches if not is_enabled(name)]
    blend_factors = list(map(ask, _BLEND_FACTORS))
    restart_index = ask(_RESTART_INDEX) if is_desktop else 0
    framebuffers = {target: ask(query) for target, query in FRAMEBUFFER_QUERIES.items()}
    bind_framebuffer = loader.load("glBindFramebuffer", c_uint, c_uint)
    try:
        for target in framebuffers:  # or moderngl would bind their attachments, to measure them
            bind_framebuffer(target, 0)
        yield
    finally:
        for name in disabled:
            loader.load("glDisable", c_uint)(name)
        loader.load("glBlendFuncSeparate", *[c_uint] * 4)(*blend_factors)
        loader.load("glPrimitiveRestartIndex", c_uint)(restart_index)
        for target, name in framebuffers.items():
            bind_framebuffer(target, name)


def is_released(wrapper: Any) -> bool:
    """Whether `release()` has been called on a moderngl object."""
    return isinstance(wrapper.mglo, moderngl.InvalidObject)


def is_our_wrapper(host: HostContext) -> bool:
    return type(host.mglo._context) is Loader


def check_host(host: Any) -> None:
    if not isinstance(host, moderngl.Context):
        raise DTypeError(
            f"expected a moderngl.Context, got {type(host).__name__}. "
            "With any other toolkit, make its context current and call attach() with no argument"
        )
    if is_released(host):
        raise DeviceError("cannot attach a context that has been released")


def keeps_handle(host: HostContext) -> bool:
    """Whether the wrapper holds its context. Others act on whichever context is current."""
    return hasattr(host.mglo._context, "standalone")


def make_current(host: HostContext, previous: Binding | None) -> Binding:
    """moderngl does not show a context's handle, so enter the context and see what is current."""
    binding: Binding | None
    if is_our_wrapper(host):
        if (binding := host.mglo._context.binding) != previous:
            switch(previous, binding)
    elif keeps_handle(host):
        switch(previous, None)
        host.__enter__()  # type: ignore[no-untyped-call]
        binding = current_binding()
    else:
        # It is taken to be the current context, unless that is plainly another: one without a
        # window, where this had one.
        is_another = previous and all(host.screen.size) and not previous.has_window
        binding = None if is_another else previous
    if binding is None:
        raise DeviceError(
            "cannot make this context current. Do so before attach(), on this thread: "
            "for a glfw window, with glfw.make_context_current(window)"
        )
    return binding
