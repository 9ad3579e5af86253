"""One context with its lock, textures, programs and queue of draws."""

from __future__ import annotations

import gc
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from ..errors import DeviceError, OutOfMemoryError
from ..glsl.layout import Layout
from .context import Context
from .plan import Plan
from .process import check_process
from .programs import ProgramCache
from .textures import Buffer, Texture, TexturePool

Result = TypeVar("Result")
Draw = tuple[Plan, Sequence[Buffer], Texture]

# Entering the context costs as much as a tiny draw, so those wait and go in together.
_QUEUE_LENGTH = 64
_QUEUE_WORK = 100_000


class Device:
    """Safe to use from any thread. Every GL call happens inside `call`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.pool = TexturePool()
        self.programs = ProgramCache(context)
        self._lock = threading.RLock()
        self._inside = False
        self._closed = False
        self._queue: deque[Draw] = deque()
        self._queued_work = 0
        self._clock = 0

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Run `function` with the context current, after all the draws submitted so far.

        Not a context manager, because Ctrl-C can land between one's `__enter__` and its body.
        """
        check_process()
        with self._lock:
            if self._inside:
                return function(*arguments)
            if self._closed:
                raise DeviceError("this backend has been closed, and its tensors with it")
            try:
                self._inside = True
                self.context.enter()
                self._drain_queue()
                return function(*arguments)
            finally:
                self._inside = False
                self.context.leave()

    def prepare(self, plan: Plan) -> None:
        """Compile now, so that a faulty shader is reported to the call that ran it."""
        shader = plan.shader()
        plan.link(shader, self.programs.find(shader) or self.call(self.programs.compile, shader))

    def submit(self, draws: Iterable[Draw], work: int) -> None:
        with self._lock:
            self._queue.extend(draws)
            self._queued_work += work
            if len(self._queue) >= _QUEUE_LENGTH or self._queued_work >= _QUEUE_WORK:
                self.call(self._drain_queue)

    def acquire(self, layout: Layout) -> Texture:
        """Return a texture with stale contents. Append it to `pool.returned` when done."""
        check_process()
        with self._lock:
            return self.pool.take(layout) or self.call(self._allocate, layout)

    def finish(self) -> None:
        """Wait for every draw, and bring the pool's figures up to date."""
        self.call(self._finish)

    def trim(self) -> None:
        """Give every pooled texture back to the driver."""
        self.call(self._empty_pool)

    def close(self) -> None:
        """Free every texture and program. Any later use is an error."""
        if not self._closed:
            self.trim()
            self.call(self.programs.clear)
            self.call(self.pool.close)
            self._closed = True

    def _drain_queue(self) -> None:
        queue = self._queue
        self._queued_work = 0
        if not queue:
            return
        self.context.enable_scissor()
        while queue:
            # A draw leaves the queue only once it is issued, so an interrupt cannot lose it.
            plan, inputs, output = queue[0]
            self._clock += 1
            try:
                plan.draw(self.context, self.programs, inputs, output, self._clock)
            except Exception:
                queue.popleft()
                raise
            queue.popleft()
        self.context.disable_scissor()
        self.context.check(f"running {plan.description.name}")
        self.pool.trim()

    def _finish(self) -> None:
        self.context.gl.finish()
        self.pool.collect()
        self.pool.trim()

    def _empty_pool(self) -> None:
        self._drain_queue()
        self.pool.collect()
        self.pool.trim(everything=True)
        self.context.gl.finish()

    def _allocate(self, layout: Layout) -> Texture:
        self._drain_queue()
        self.pool.trim()
        try:
            return self.pool.create(self.context, layout)
        except MemoryError:
            gc.collect()
            self._empty_pool()
        try:
            return self.pool.create(self.context, layout)
        except MemoryError as error:
            raise OutOfMemoryError(
                f"{self.context.renderer} could not allocate {layout.nbytes:,} bytes ({error}) "
                f"with {self.pool.bytes_allocated:,} bytes in use and the pool empty"
            ) from None
