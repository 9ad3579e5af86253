"""Computing inside the caller's own OpenGL context, with textures in and out."""

from __future__ import annotations

import math
import threading
import weakref
from typing import ClassVar

from .device.attached import borrow_context
from .device.hosts import (
    HostContext,
    check_host,
    is_released,
    keeps_handle,
    require_current_binding,
    wrap_current_context,
)
from .device.textures import Texture
from .device.transfer import HostTexture, Transfers
from .dtypes import FLOAT32, REAL
from .engine import Backend, Tensor
from .engine.backends import backend_in_use, set_backend
from .engine.state import state
from .engine.storage import Storage
from .engine.tensors import OPS
from .errors import ArgumentError, CaptureError, DeviceError, DTypeError
from .kernels.primitives.elementwise import IDENTITY, elementwise
from .shapes import Shape


class AttachedBackend(Backend):
    def __init__(self, host: HostContext) -> None:
        self.context = context = borrow_context(host)
        super().__init__(context)
        self.host = host
        self.transfers = self.device.call(Transfers, context, self.device.programs)

    def close(self) -> None:
        self.device.close(self.transfers.release, self.context.marker.release)


class _Backends:
    attached: ClassVar[dict[HostContext, AttachedBackend]] = {}
    # Wrappers that hold the handles of a context that has gone. Entering one would crash.
    dangling: ClassVar[weakref.WeakSet[HostContext]] = weakref.WeakSet()
    headless: Backend | None = None
    lock = threading.Lock()


def attach(ctx: HostContext | None = None) -> None:
    """Compute in your own context, of OpenGL 3.3 or later, from now on.

    That is `ctx`, a `moderngl.Context`, or by default the context that is current, whichever
    toolkit made it. Every call gives the context's state back as it found it. Tensors belong to
    the context that they were made in, so make them, and load models, after this. Attaching a
    context again brings its tensors back into use.
    """
    if ctx is not None:
        check_host(ctx)
    _refuse_capture("attach")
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
    _refuse_capture("detach")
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


def from_texture(texture: HostTexture) -> Tensor:
    """Copy a `moderngl.Texture`, on the GPU, to a float32 tensor of [height, width, channels].

    The values and the order of rows are those of `texture.read()`, with 8 bits scaled to 0..1.
    Later changes to the texture do not reach the tensor.
    """
    current = _attached_backend("from_texture")
    shape = current.transfers.check(texture)
    packed = current.device.acquire(current.layout_for(math.prod(shape), FLOAT32))
    storage = Storage(current, packed)
    current.device.call(current.transfers.read, texture, packed)
    return Tensor(storage, shape, FLOAT32)


def to_texture(x: Tensor, texture: HostTexture | None = None) -> HostTexture:
    """The body of `Tensor.to_texture`."""
    current = _attached_backend("to_texture")
    device, transfers = current.device, current.transfers
    shape = picture_shape(current.adopt(x).shape)
    if x.dtype not in REAL:
        raise DTypeError(f"a texture cannot hold a {x.dtype} tensor")
    if texture is not None:
        if (found := transfers.check(texture)) != shape:
            raise ArgumentError(
                f"a tensor of shape {x.shape} does not fit a texture whose height, width and "
                f"channels are {found}"
            )
        if texture.depth:
            raise ArgumentError("cannot write into a depth texture")

    layout = x.storage.require_buffer().layout
    if layout.is_integer or layout.planes > 1 or not layout.width:
        x = elementwise(current, IDENTITY, [x], FLOAT32)  # any pass writes plain float texels
    packed = x.storage.buffer
    assert isinstance(packed, Texture)
    target = device.call(transfers.create, *shape) if texture is None else texture
    try:
        device.call(transfers.write, packed, target)
    except BaseException:
        if texture is None:
            device.call(target.release)
        raise
    return target


def picture_shape(shape: Shape) -> tuple[int, int, int]:
    """Return the height, width and channels of a shape that is a picture's."""
    found = (*shape, 1) if len(shape) == 2 else shape
    found = found[1:] if len(found) == 4 and found[0] == 1 else found
    if len(found) != 3 or found[2] > 4 or 0 in found:
        raise ArgumentError(
            "a picture is [height, width], [height, width, channels] or a batch of one, with 1 to "
            f"4 channels and no empty side; got shape {shape}"
        )
    return found[0], found[1], found[2]


def _attached_backend(name: str) -> AttachedBackend:
    _refuse_capture(name)
    if not isinstance(current := backend_in_use(), AttachedBackend):
        raise DeviceError(
            f"{name} works in your own OpenGL context: call attach() or attach(ctx) first, "
            "and create the tensors after that"
        )
    return current


def _refuse_capture(name: str) -> None:
    if state.recorder is not None:
        raise CaptureError(
            f"{name} cannot be replayed, so it cannot run inside a jit function. "
            "Call it outside, and pass tensors in and out"
        )


OPS["to_texture"] = to_texture
