"""The backend: turns programs into draws. `transfers` moves its data in and out."""

from __future__ import annotations

import math
import os
import struct
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

from ..common.dtypes import COMPLEX64, FLOAT32, STRING, Array, DType, as_dtype
from ..common.errors import DeviceError, DTypeError
from ..common.shapes import Shape
from ..device.context import Context
from ..device.device import Device
from ..device.headless import open_context
from ..device.plan import Plan
from ..device.process import check_process
from ..device.profile import DeviceProfile
from ..device.routes import Routes
from ..device.tuned import tuned_profile
from ..glsl import Description, describe
from ..glsl.accessors import Input
from ..glsl.expression import Load
from ..glsl.layout import Layout, check_size, max_elements
from . import transfers
from .compound import CompoundProgram, signature_of, steps_of
from .profiler import PassTime
from .registry import VARIADIC
from .state import state
from .storage import Storage
from .tape import record
from .tensors import Tensor
from .watching import LIVE_TAPES, recording_tapes

_CACHED_PLANS = 4096


class PassRecorder(Protocol):
    """What takes passes and operations in the backend's place while jit captures."""

    device_profile: DeviceProfile

    def note(
        self,
        work: Description | CompoundProgram,
        inputs: Sequence[Tensor],
        shape: Shape,
        dtype: DType,
    ) -> Tensor: ...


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
        self.plan = lru_cache(maxsize=_CACHED_PLANS)(self._make_plan)
        self._always_bake = False
        dispatch = os.environ.get("GLBACKEND_DISPATCH") or "auto"
        self._use_profile(tuned_profile(context).with_dispatch(dispatch))

    @property
    def renderer(self) -> str:
        return self.device.context.renderer

    @property
    def dispatch(self) -> str:
        """The path that passes take: "fragment" or "compute". It may be set, also to "auto"."""
        return self.routes.usual

    @dispatch.setter
    def dispatch(self, mode: str) -> None:
        self._use_profile(self._device_profile.with_dispatch(mode))

    @property
    def device_profile(self) -> DeviceProfile:
        """The capabilities, workarounds and sizes that kernels build their programs for."""
        return recorder.device_profile if (recorder := state.recorder) else self._device_profile

    @device_profile.setter
    def device_profile(self, profile: DeviceProfile) -> None:
        self._use_profile(profile)

    def _use_profile(self, profile: DeviceProfile) -> None:
        self._device_profile = profile
        self._output_of = lru_cache(maxsize=_CACHED_PLANS)(profile.output_of)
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
        is_compound = isinstance(program, CompoundProgram)
        work = program if is_compound else describe(program, custom_uniform_values)
        tensors = list(map(self.adopt, inputs))
        shape, dtype = work.output_shape, output_dtype(tensors, dtype)
        if 0 in shape:
            return transfers.inline(self, b"", shape, dtype)
        if recorder := state.recorder:
            self.check_size(*shape)
            output = recorder.note(work, tensors, shape, dtype)
        elif isinstance(work, Description):
            output = self.execute(work, tensors, dtype)
        else:
            output = Tensor(self._run_steps(work, tensors), shape, dtype)
        # Outside a kernel a program has no gradient. On the tape that is an error, not a silent 0.
        if LIVE_TAPES and (tapes := recording_tapes()):
            name = f"{type(program).__name__} (a program run outside a registered kernel)"
            output = record(tapes, name, None, {VARIADIC: tensors}, output, {})
        return output

    def _run_steps(self, program: CompoundProgram, inputs: Sequence[Tensor]) -> Storage:
        storages = [item.storage for item in inputs]
        for step in steps_of(program, signature_of(inputs), self, self._device_profile):
            tensors = [
                Tensor(storages[source] if isinstance(source, int) else source, *reading)
                for source, reading in zip(step.sources, step.signature, strict=True)
            ]
            result = self.execute(step.description, tensors, step.dtype)
            storages.append(result.storage)
        if result.storage.blocking:
            copy = Description("Copy", result.shape, epilogue=(Load(0),))
            result = self.execute(copy, [result], result.dtype)
        return result.storage

    def execute(
        self,
        description: Description,
        inputs: Sequence[Tensor],
        dtype: DType,
        *,
        is_half: bool = False,
    ) -> Tensor:
        """Draw a pass now. A product may leave its result in blocks."""
        buffers = [item.storage.buffer or item.storage.require_buffer() for item in inputs]
        pairs = zip(inputs, buffers, strict=True)
        signature = tuple([(t.shape, buffer.layout, t.storage.blocking) for t, buffer in pairs])
        layout, blocking = self._output_of(description, dtype.is_integer, is_half=is_half)
        plan = self.plan(description, signature, layout)
        texture = self.device.acquire(layout)
        storage = Storage(self, texture)
        storage.blocking = blocking
        self.draw([(plan, buffers, texture)], plan.work)
        return Tensor(storage, description.output_shape, dtype)

    def draw(self, draws: Sequence[Any], work: int, labels: Sequence[PassTime] = ()) -> None:
        """Submit draws. Under `profile`, wait for each, and note its time beside its label."""
        if (profile := state.profile) is None:
            self.device.submit(draws, work)
            return
        for draw, label in zip(draws, labels or [_label(draw[0]) for draw in draws], strict=True):
            self.synchronize()
            start = time.perf_counter()
            self.device.submit([draw], 0)
            self.synchronize()
            profile.add(label._replace(seconds=time.perf_counter() - start))

    def check_size(self, *shape: int) -> None:
        # For refusing a result before any work goes into it. NumPy's ints could overflow.
        max_side = self.device.context.profile.capabilities.max_side
        check_size(math.prod(map(int, shape)), max_elements(max_side))

    def layout_for(self, elements: int, dtype: DType, planes: int = 1) -> Layout:
        return self._device_profile.layout_for(elements, dtype.is_integer, planes)

    def _make_plan(
        self, description: Description, inputs: tuple[tuple[Any, ...], ...], output: Layout
    ) -> Plan:
        operands = [Input(*item) for item in inputs]
        profile = self._device_profile
        plan = Plan(description, operands, output, profile, always_bake=self._always_bake)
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
        # A short cut for every `x * 0.5`. The bound keeps out floats that `pack` would refuse.
        if type(value) is float and abs(value) < 1e38 and (dtype is None or dtype is FLOAT32):
            return transfers.inline(self, struct.pack("=f", value), (), FLOAT32)
        return transfers.upload(self, value, dtype)

    def upload_later(self, array: Array, dtype: DType) -> Tensor:
        """Like `upload`, but only once a program reads it as it is. `array` must never change.

        So a weight that a capture needs only in another layout is not on the GPU twice.
        """
        return transfers.upload_later(self, array, dtype)

    def download(self, storage: Storage, shape: Shape, dtype: DType) -> Array:
        return transfers.download(self, storage, shape, dtype)

    def synchronize(self) -> None:
        self.device.finish()

    def memory(self) -> MemoryInfo:
        self.synchronize()
        pool = self.device.pool
        in_use = pool.bytes_allocated - pool.bytes_pooled
        return MemoryInfo(in_use, pool.bytes_pooled, pool.peak_bytes, len(self.device.programs))


def _label(plan: Plan) -> PassTime:
    shapes = [item.shape for item in plan.inputs]
    return PassTime(state.kernel or plan.description.name, shapes, plan.description.output_shape)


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
