"""The backend: moves data in and out, and turns programs into draws."""

from __future__ import annotations

import math
import os
import struct
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..device.context import Context
from ..device.device import Device
from ..device.headless import open_context
from ..device.plan import Plan
from ..device.process import check_process
from ..device.profile import DeviceProfile
from ..device.routes import Routes
from ..device.textures import Inline, Texture
from ..dtypes import BOOL, COMPLEX64, FLOAT32, STRING, Array, DType, as_dtype, to_array
from ..errors import DeviceError, DTypeError
from ..glsl import Description, describe
from ..glsl.accessors import Input
from ..glsl.layout import (
    INLINE_FLOAT,
    INLINE_INTEGER,
    TEXEL_BYTES,
    Layout,
    check_size,
    max_elements,
)
from ..shapes import Shape
from .registry import VARIADIC
from .state import state
from .storage import Storage
from .tape import record
from .tensors import Tensor


class Pass(NamedTuple):
    """One run of one program. `output` has no buffer yet."""

    description: Description
    inputs: Sequence[Tensor]
    output: Tensor


class Executor(Protocol):
    def execute(self, work: Pass) -> None: ...


@dataclass(frozen=True)
class MemoryInfo:
    """Texture bytes held by tensors, kept for reuse, and the most there have been of both."""

    bytes_in_use: int
    bytes_pooled: int
    peak_bytes: int
    programs: int

    def __getitem__(self, name: str) -> int:
        return int(vars(self)[name])


class Backend:
    """Runs programs in one OpenGL context. `backend()` returns the one in use."""

    def __init__(self, context: Context) -> None:
        self.device = Device(context)
        self.returned = self.device.pool.returned
        self.on_new_plan: Callable[[Plan], None] | None = None
        self.plan = lru_cache(maxsize=4096)(self._make_plan)
        self._always_bake = False
        self.device_profile = context.profile.with_dispatch(
            os.environ.get("GLBACKEND_DISPATCH") or "auto"
        )

    @property
    def renderer(self) -> str:
        return self.device.context.renderer

    @property
    def dispatch(self) -> str:
        """The path that passes take: "fragment" or "compute". It may be set, also to "auto"."""
        return self.routes.usual

    @dispatch.setter
    def dispatch(self, mode: str) -> None:
        self.device_profile = self._device_profile.with_dispatch(mode)

    @property
    def device_profile(self) -> DeviceProfile:
        """The capabilities, workarounds and sizes that kernels build their programs for."""
        return self._device_profile

    @device_profile.setter
    def device_profile(self, profile: DeviceProfile) -> None:
        self._device_profile = profile
        self.plan.cache_clear()

    @property
    def routes(self) -> Routes:
        return self.device_profile.routes

    @property
    def always_bake(self) -> bool:
        """Whether new plans build their sizes into the shader at once, as busy ones do in time."""
        return self._always_bake

    @always_bake.setter
    def always_bake(self, value: bool) -> None:
        self._always_bake = value
        self.plan.cache_clear()

    @property
    def max_block_texels(self) -> int:
        """The most texels that a block program may compute in one invocation."""
        return self.device_profile.max_block_texels

    def run_webgl_program(
        self,
        program: Any,
        inputs: Sequence[Any],
        dtype: Any = None,
        custom_uniform_values: Sequence[Any] = (),
    ) -> Tensor:
        """Run a program on `inputs`, given in the order of its `variable_names`.

        `program` is a `GPGPUProgram`, or any object with `variable_names`, `output_shape` and
        `user_code`. `dtype` is the output's: float32, int32 or bool; by default the first
        input's. To differentiate through it, register a kernel or use `custom_grad`.
        """
        description = describe(program, custom_uniform_values)
        tensors = list(map(self.adopt, inputs))
        dtype = output_dtype(tensors, dtype)
        if not description.size:
            return self._inline(b"", description.output_shape, dtype)
        output = Tensor(Storage(self), description.output_shape, dtype)
        (state.recorder or self).execute(Pass(description, tensors, output))
        if state.tapes:  # never inside a kernel; without this, the gradient would silently be 0
            name = f"{description.name} (a program run outside a registered kernel)"
            output = record(state.tapes, name, None, {VARIADIC: tensors}, output, {})
        return output

    def execute(self, work: Pass) -> None:
        description, inputs, output = work
        buffers = [item.storage.buffer or item.storage.require_buffer() for item in inputs]
        layout = self.layout_for(description.size, output.dtype, description.block_texels)
        signature = tuple([(t.shape, b.layout) for t, b in zip(inputs, buffers, strict=True)])
        plan = self.plan(description, signature, layout)
        output.storage.buffer = texture = self.device.acquire(layout)
        self.draw([(plan, buffers, texture)], plan.work, [state.kernel])

    def draw(self, draws: Sequence[Any], work: int, kernels: Sequence[str | None]) -> None:
        """Submit draws; under `profile`, wait for each and charge its time to its kernel."""
        if (profile := state.profile) is None:
            self.device.submit(draws, work)
            return
        for draw, kernel in zip(draws, kernels, strict=True):
            self.synchronize()
            start = time.perf_counter()
            self.device.submit([draw], 0)
            self.synchronize()
            profile.add(kernel or draw[0].description.name, time.perf_counter() - start)

    def check_size(self, *shape: int) -> None:
        # For refusing a result before any work goes into it. NumPy's ints could overflow.
        check_size(math.prod(map(int, shape)), max_elements(self.device.context.profile.max_side))

    def layout_for(self, elements: int, dtype: DType, planes: int = 1) -> Layout:
        return self._device_profile.layout_for(elements, dtype.is_integer, planes)

    def _make_plan(
        self, description: Description, inputs: tuple[tuple[Shape, Layout], ...], output: Layout
    ) -> Plan:
        target = self.routes.target_for(description)
        operands = [Input(*item) for item in inputs]
        plan = Plan(description, operands, output, target, always_bake=self._always_bake)
        self.device.prepare(plan)
        if self.on_new_plan:
            self.on_new_plan(plan)
        return plan

    def adopt(self, value: Any) -> Tensor:
        """Return `value` as a tensor of this backend, uploading it if it is not a tensor."""
        if not isinstance(value, Tensor):
            return self.upload(value)
        if value.storage.backend is not self:
            raise DeviceError(
                f"a tensor of shape {value.shape} belongs to another OpenGL context than the one "
                "in use. Create tensors and load models after attach(), or copy one across "
                "with tensor(t.numpy())"
            )
        return value

    def upload(self, value: Any, dtype: DType | None = None) -> Tensor:
        if type(value) is float and abs(value) < 1e38 and (dtype is None or dtype is FLOAT32):
            return self._inline(struct.pack("=f", value), (), FLOAT32)  # as in every `x * 0.5`
        if isinstance(value, np.ndarray):  # refuse before a huge view is copied
            self.check_size(value.size)
        array, dtype = to_array(value, dtype)
        if dtype is STRING:
            return Tensor(Storage(self, strings=array.ravel()), array.shape, dtype)
        words = array.reshape(-1).astype(np.int32) if dtype is BOOL else array.reshape(-1)
        words = words.view(np.int32)
        if not array.ndim or not array.size:
            return self._inline(words.tobytes(), array.shape, dtype)
        texture = self.device.acquire(self.layout_for(len(words), dtype))
        storage = Storage(self, texture)
        self.device.call(texture.write, words)
        return Tensor(storage, array.shape, dtype)

    def _inline(self, data: bytes, shape: Shape, dtype: DType) -> Tensor:
        check_process()
        layout = INLINE_INTEGER if dtype.is_integer else INLINE_FLOAT
        buffer = Inline(layout, data.ljust(TEXEL_BYTES, b"\0"))
        return Tensor(Storage(self, buffer), shape, dtype)

    def download(self, storage: Storage, shape: Shape, dtype: DType) -> Array:
        if storage.strings is not None:
            return storage.strings.reshape(shape).copy()
        buffer = storage.require_buffer()
        count = math.prod(shape) * (2 if dtype is COMPLEX64 else 1)
        if isinstance(buffer, Texture):
            words = self.device.call(buffer.read, count)
        else:
            words = np.frombuffer(buffer.data, np.int32, count).copy()
        values: Array = words != 0 if dtype is BOOL else words.view(dtype.numpy)
        return values.reshape(shape)

    def synchronize(self) -> None:
        self.device.finish()

    def memory(self) -> MemoryInfo:
        self.synchronize()
        pool = self.device.pool
        in_use = pool.bytes_allocated - pool.bytes_pooled
        return MemoryInfo(in_use, pool.bytes_pooled, pool.peak_bytes, len(self.device.programs))


def output_dtype(inputs: Sequence[Tensor], wanted: Any) -> DType:
    """Settle a pass's dtype, and check that programs can handle it and those of the inputs."""
    dtypes = [item.dtype for item in inputs] or [FLOAT32]
    dtype = wanted if type(wanted) is DType else dtypes[0] if wanted is None else as_dtype(wanted)
    for kind in (dtype, *dtypes):
        if kind is COMPLEX64 or kind is STRING:
            raise DTypeError(f"programs read and write float32, int32 and bool, not {kind}")
    return dtype


class _Current:
    backend: Backend | None = None
    lock = threading.Lock()


def backend() -> Backend:
    """Return the backend in use, opening a headless context the first time."""
    if (current := _Current.backend) is not None:
        return current
    check_process()
    with _Current.lock:
        if _Current.backend is None:
            _Current.backend = Backend(open_context())
        return _Current.backend


def backend_in_use() -> Backend | None:
    """Like `backend`, but opens nothing."""
    return _Current.backend


def set_backend(new: Backend | None) -> Backend | None:
    """Make `new` the backend in use on every thread, and return the one that it replaces."""
    with _Current.lock:
        old, _Current.backend = _Current.backend, new
    return old


def synchronize() -> None:
    """Wait until the GPU has finished all the work given to it."""
    backend().synchronize()


def memory() -> MemoryInfo:
    """Report texture memory and the number of compiled programs."""
    return backend().memory()
