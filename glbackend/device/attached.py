"""A context that belongs to the caller, and is only borrowed for each batch of work."""

from __future__ import annotations

import copy
import threading
import weakref
from contextlib import suppress
from ctypes import c_float, c_int, c_ubyte, c_uint, c_void_p
from functools import partial
from typing import NoReturn

from ..common.errors import DeviceError
from .binding import Binding, current_binding, restore, switch
from .context import GL_SCISSOR_TEST, Context
from .host_state import HostState
from .hosts import HostContext, is_our_wrapper, is_released, make_current
from .marker import Marker
from .process import note_driver_use
from .queries import is_compatibility

_ARRAY_BUFFER, _FLOAT = 0x8892, 0x1406
_GONE = "the attached context has gone, with its window or in a reset of the GPU"


class AttachedContext(Context):
    """Leaves the host's state, and which context is current, as it found them."""

    def __init__(self, host: HostContext, binding: Binding) -> None:
        # A copy of the host's wrapper, so that its gc_mode does not apply to our objects:
        # "auto" would delete them by number in whichever context was current at the time.
        wrapper = copy.copy(host)
        wrapper.gc_mode = None  # type: ignore[assignment]
        super().__init__(wrapper, binding)
        self.host = host
        # Reading through images would take more of the host's image units than are saved.
        self.profile = self.profile.with_capabilities(has_image_inputs=False)
        if self.api.reaches(gl=410):  # there are many viewports, and the plain calls set them all
            self.viewport = partial(self.load("glViewportIndexedf", c_uint, *[c_float] * 4), 0)
            self.scissor = partial(self.load("glScissorIndexed", c_uint, *[c_int] * 4), 0)
            self.enable_scissor, self.disable_scissor = (
                partial(self.load(name, c_uint, c_uint), GL_SCISSOR_TEST, 0)
                for name in ("glEnablei", "glDisablei")
            )
        self.is_compatibility = is_compatibility(self.load, self.api)
        self._state = HostState(self, self.is_compatibility)
        self._wrappers = weakref.WeakSet([host])
        self._has_switched = False
        self._thread = threading.current_thread()  # where it was last seen to be current
        self._has_window = binding.has_window
        self._is_safe_to_bind = binding.watch()
        self.marker = Marker(self)
        self._clear_errors()

    def enter(self) -> None:
        self.loss = None  # found out afresh: a toolkit may give its context a new window
        if is_released(self.host):
            self._report_loss("the attached context has been released")
        current = current_binding()
        if current is not None and current.context == self.binding.context:
            self._check_identity()
            if current != self.binding:
                self.binding, self._has_window = current, current.has_window
            self._thread = threading.current_thread()
        else:
            self._switch_in()
            self._check_identity()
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

    def empty_vertex_array(self) -> int:
        """In a compatibility context, AMD's driver has drawn nothing while attribute 0 was off."""
        array, load = super().empty_vertex_array(), self.load
        if self.is_compatibility:
            dummy = self.gl.buffer(bytes(4))
            self.bind_vertex_array(array)
            load("glBindBuffer", c_uint, c_uint)(_ARRAY_BUFFER, dummy.glo)
            point_at = load("glVertexAttribPointer", *[c_uint] * 3, c_ubyte, c_int, c_void_p)
            point_at(0, 1, _FLOAT, False, 0, None)
            load("glVertexAttribDivisor", c_uint, c_uint)(0, 1)  # one value serves every vertex
            load("glEnableVertexAttribArray", c_uint)(0)
            self.bind_vertex_array(0)
            dummy.release()  # an array that is not bound keeps it alive
        return array

    def is_wrapped_by(self, wrapper: HostContext) -> bool:
        """Call it with the context current. After `attach()`, the host may have a wrapper too."""
        if wrapper not in self._wrappers and is_our_wrapper(self.host) and not is_released(wrapper):
            try:
                with suppress(DeviceError):
                    if make_current(wrapper, self.binding).context == self.binding.context:
                        self._wrappers.add(wrapper)
            finally:
                switch(current_binding(), self.binding)
        return wrapper in self._wrappers

    def order_memory(self) -> None:
        """Keep later work from overtaking earlier work, around a transfer.

        OpenGL orders everything but the stores of shaders. Without this, a transfer could miss the
        host's stores, and our next pass could overwrite a texture that it is still reading.
        """
        if self.profile.capabilities.has_compute:
            self.gl.memory_barrier()

    def _switch_in(self) -> None:
        if not self._is_safe_to_bind():
            self._report_loss(_GONE)
        thread = self._thread
        is_elsewhere = thread is not threading.current_thread() and thread in threading.enumerate()
        if is_elsewhere and self._has_window:  # toolkits are not safe to call from two threads
            raise DeviceError(
                "the attached context is a window's, and belongs to another thread. "
                "Compute on that thread, or make the context current on this one"
            )
        self._has_switched = True
        try:
            super().enter()
        except DeviceError:
            if is_elsewhere:
                raise
            self._report_loss(f"{_GONE} (unless it is now current on another thread)")

    def _check_identity(self) -> None:
        if not self.marker.is_present():
            self._report_loss(_GONE)

    def _report_loss(self, cause: str) -> NoReturn:
        self.loss = cause
        raise self.loss_error() from None


def borrow_context(host: HostContext) -> AttachedContext:
    """Wrap the caller's context, and leave current whichever one is current now."""
    note_driver_use()
    previous = current_binding()
    try:
        return AttachedContext(host, make_current(host, previous))
    finally:
        if (current := current_binding()) != previous:
            restore(current, previous)
