"""Attaching and detaching the caller's contexts."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

from ..common.dtypes import DType
from ..common.errors import CaptureError, DeviceError
from ..device.attached import borrow_context
from ..device.buffer_transfer import BufferTransfers
from ..device.host_objects import HostObjects
from ..device.hosts import (
    HostContext,
    check_host,
    is_released,
    keeps_handle,
    require_current_binding,
    wrap_current_context,
)
from ..device.textures import Texture
from ..device.transfer import TextureTransfers
from ..engine import Backend, Tensor
from ..engine.backends import backend_in_use, set_backend
from ..engine.state import current_tracer
from ..kernels.primitives.elementwise import IDENTITY, elementwise


class AttachedBackend(Backend):
    def __init__(self, host: HostContext) -> None:
        self.context = borrow_context(host)
        super().__init__(self.context)
        self.host = host
        self.device.call(self._prepare_transfers)

    def _prepare_transfers(self) -> None:
        self.objects = HostObjects(self.context, self.device.programs)
        self.textures = TextureTransfers(self.context, self.device.programs, self.objects)
        self.buffers = BufferTransfers(self.context)

    def close(self) -> None:
        self.device.close(self.textures.release, self.buffers.release, self.context.marker.release)

    def in_one_texture(self, x: Tensor, dtype: DType) -> Tensor:
        """Return `x` as transfers need it: as `dtype`, and neither in planes nor in a uniform."""
        x.storage.settle()
        layout = x.storage.require_buffer().layout
        if layout.is_integer == dtype.is_integer and layout.planes == 1 and layout.width:
            return x
        return elementwise(self, IDENTITY, [x], dtype)

    def fill(self, target: Any, copy: Callable[[Any], None], create: Callable[[], Any]) -> Any:
        """Copy into the host's texture or buffer, or else into a new one, and return that."""
        filled = self.device.call(create) if target is None else target
        try:
            self.device.call(copy, filled)
        except BaseException:
            if target is None:
                self.device.call(filled.release)
            raise
        return filled


def texture_of(x: Tensor) -> Texture:
    """For a result of `in_one_texture`. Keep `x` alive, or the pool may hand the texture out."""
    assert isinstance(x.storage.buffer, Texture)
    return x.storage.buffer


class _Backends:
    attached: ClassVar[dict[HostContext, AttachedBackend]] = {}
    # Wrappers that hold the handles of a context that has gone. Entering one would crash.
    dangling: ClassVar[weakref.WeakSet[HostContext]] = weakref.WeakSet()
    headless: Backend | None = None
    lock = threading.Lock()


def attach(ctx: HostContext | None = None) -> None:
    """Compute in your own context, of OpenGL 3.3 or OpenGL ES 3.0 or later, from now on.

    That is `ctx`, a `moderngl.Context`, or by default the context that is current, whichever
    toolkit made it. Every call gives the context's state back as it found it. Tensors belong to
    the context that they were made in, so make them, and load models, after this. Attaching a
    context again brings its tensors back into use.
    """
    if ctx is not None:
        check_host(ctx)
    refuse_capture("attach")
    with _Backends.lock:
        attached = _Backends.attached
        handle = require_current_binding().context if ctx is None else None
        found = None
        for host, known in list(attached.items()):
            is_meant = host is ctx or known.context.binding.context == handle
            if (is_meant or is_released(host)) and known.device.has_gone():
                _forget(known)
            elif is_meant and (found is None or known is backend_in_use()):
                found = known
        if found is None:
            if ctx in _Backends.dangling:
                raise DeviceError("cannot attach a context that has gone, with its window")
            found = AttachedBackend(wrap_current_context() if ctx is None else ctx)
            attached[found.host] = found
        if not isinstance(replaced := set_backend(found), AttachedBackend):
            _Backends.headless = replaced


def detach(ctx: HostContext | None = None) -> None:
    """Free all that the backend holds in `ctx` (by default the one in use), tensors included.

    If `ctx` was in use, work goes back to the headless context. Textures from `to_texture` are
    the caller's, and stay. A context whose window has gone is simply forgotten. So is the
    headless one, if it was lost in a reset of the GPU: the next op opens another.
    """
    refuse_capture("detach")
    with _Backends.lock:
        current = backend_in_use()
        leaving = current if ctx is None else _Backends.attached.get(ctx)
        if isinstance(leaving, AttachedBackend):
            leaving.close()
            _forget(leaving)
            if leaving is current:
                set_backend(_Backends.headless)
        elif leaving is not None and leaving.device.context.loss:
            set_backend(None)


def _forget(gone: AttachedBackend) -> None:
    _Backends.attached.pop(host := gone.host, None)
    if gone.context.loss and not is_released(host) and keeps_handle(host):
        _Backends.dangling.add(host)


def attached_backend(name: str) -> AttachedBackend:
    refuse_capture(name)
    if not isinstance(current := backend_in_use(), AttachedBackend):
        raise DeviceError(
            f"{name} works in your own OpenGL context: call attach() or attach(ctx) first, "
            "and create the tensors after that"
        )
    return current


def refuse_capture(name: str) -> None:
    if current_tracer() is not None:
        raise CaptureError(
            f"{name} cannot be replayed, so it cannot run inside a jit function. "
            "Call it outside, and pass tensors in and out"
        )
