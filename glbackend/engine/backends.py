"""The backend that users and kernels see, and which one is in use."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..common.dtypes import COMPLEX64, FLOAT32, STRING, DType, as_dtype
from ..common.errors import DTypeError
from ..device.headless import open_context
from ..device.process import check_process
from ..device.profile import DeviceProfile
from ..glsl import Description, describe
from .calls import Call, KernelScope, send
from .compound import CompoundProgram
from .executor import Executor
from .registry import VARIADIC, Kernel, define_kernel
from .state import state
from .tensors import Tensor
from .watching import LIVE_TAPES


@dataclass(frozen=True)
class MemoryInfo:
    """Texture bytes held by tensors, kept for reuse, and the most there have been of both.

    `programs` counts the compiled programs that are kept, and `captures` the times that `jit`
    has recorded a function.
    """

    bytes_in_use: int
    bytes_pooled: int
    peak_bytes: int
    programs: int
    captures: int


class Backend(Executor):
    """Runs programs in one OpenGL context. `backend()` returns the one in use."""

    @property
    def renderer(self) -> str:
        """The driver's name for the device."""
        return self.device.context.renderer

    @property
    def dispatch(self) -> str:
        """The path that passes take: "fragment" or "compute". It may be set, also to "auto"."""
        return self.routes.usual

    @dispatch.setter
    def dispatch(self, mode: str) -> None:
        self.device_profile = self._device_profile.with_dispatch(mode)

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
        tensors = [
            item if type(item) is Tensor and item.storage.backend is self else self.adopt(item)
            for item in inputs
        ]
        dtype, stack = output_dtype(tensors, dtype), state.stack
        scope = stack[-1] if stack and isinstance(stack[-1], KernelScope) else None
        if scope and scope.is_unlimited:
            blank: Tensor = scope.tracer.blank(tuple(program.output_shape), dtype)
            return blank
        is_compound = isinstance(program, CompoundProgram)
        work = program if is_compound else describe(program, custom_uniform_values)
        if scope:
            if LIVE_TAPES:
                scope.check_inputs(tensors)
            return _run_program(self, tensors, work=work, dtype=dtype)
        # Outside a kernel it is a call of its own, which has no gradient.
        kernel = _kernel_for(type(program).__name__)
        result: Tensor = send(
            Call(self, kernel, {VARIADIC: tensors}, {"work": work, "dtype": dtype}), stack
        )
        return result

    def memory(self) -> MemoryInfo:
        self.synchronize()
        pool, programs = self.device.pool, len(self.device.programs)
        in_use = pool.bytes_allocated - pool.bytes_pooled
        return MemoryInfo(in_use, pool.bytes_pooled, pool.peak_bytes, programs, self.captures)


def _run_program(
    backend: Backend, tensors: list[Tensor], *, work: Description | CompoundProgram, dtype: DType
) -> Tensor:
    shape = work.output_shape
    if 0 in shape:
        return backend.inline(b"", shape, dtype)
    if tracer := state.stack[-1].tracer:
        backend.check_size(*shape)
        noted: Tensor = tracer.note(work, tensors, shape, dtype)
        return noted
    if isinstance(work, Description):
        return backend.execute(work, tensors, dtype)
    return Tensor(backend.execute_compound(work, tensors, dtype), shape, dtype)


@lru_cache(maxsize=256)
def _kernel_for(program_name: str) -> Kernel:
    return define_kernel(program_name, _run_program)


def output_dtype(inputs: Sequence[Tensor], wanted: Any) -> DType:
    """Settle a pass's dtype, and check that programs can handle it and those of the inputs."""
    if wanted is None:
        wanted = inputs[0].dtype if inputs else FLOAT32
    kind = dtype = wanted if type(wanted) is DType else as_dtype(wanted)
    for item in inputs:
        if item.dtype is COMPLEX64 or item.dtype is STRING:
            kind = item.dtype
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


@contextmanager
def using_profile(profile: DeviceProfile) -> Iterator[None]:
    """Build programs for another profile meanwhile, on every thread."""
    current = backend()
    before = current.device_profile
    try:
        current.device_profile = profile
        yield
    finally:
        current.device_profile = before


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
    """Report texture memory, and the numbers of compiled programs and of captures."""
    return backend().memory()
