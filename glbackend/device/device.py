"""One context with its lock, textures, programs and queue of draws."""

from __future__ import annotations

import gc
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from ..common.errors import DeviceError, OutOfMemoryError
from ..glsl.layout import Layout
from .compile_threads import CompileThreads, Job
from .context import Context
from .plan import Plan
from .process import check_process
from .programs import ProgramCache
from .textures import Buffer, Texture, TexturePool

Result = TypeVar("Result")
Draw = tuple[Plan, Sequence[Buffer], Texture]

# Entering the context costs as much as a tiny draw, so those wait and go in together.
_QUEUE_LENGTH = 64
_QUEUE_WORK = 400_000


class Device:
    """Safe to use from any thread. Every GL call happens inside `call`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.pool = TexturePool()
        self.programs = ProgramCache(context)
        self._compile_threads = CompileThreads(context, self.programs)
        self._lock = threading.RLock()
        self._inside = False
        self._closed = False
        self._queue: deque[Draw] = deque()
        self._queued_work = 0
        self._clock = 0
        self._has_spoiled = False

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Run `function` with the context current, after all the draws submitted so far.

        It is called a second time if it runs out of memory, so it must be safe to repeat.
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
                return self._retrying(function, *arguments)
            finally:
                self._inside = False
                self.context.leave()

    def prepare(self, plans: Iterable[Plan]) -> None:
        """Compile now, so that a faulty shader is reported to the call that ran it."""
        check_process()
        waiting = []
        with self._lock:  # threads share plans, and a loan changes a plan's stage
            for plan in plans:
                if plan.program is None:
                    shader = plan.shader()
                    if program := self.programs.find(shader):
                        plan.link(shader, program)
                    elif not plan.borrow(self.programs):
                        waiting.append(Job(plan, shader))
            if waiting:
                self.call(self._compile_threads.compile, waiting)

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

    def has_gone(self) -> bool:
        """Whether the context has been destroyed or lost."""
        with suppress(DeviceError):
            self.call(lambda: None)
        return self.context.loss is not None

    def close(self, *releases: Callable[[], None]) -> None:
        """Free every texture and program, then call `releases`. Any later use is an error."""
        if self._closed:
            return
        try:
            self.call(self._free_everything, releases)
        except DeviceError:
            if not self.context.loss:  # a context that has gone took everything with it
                raise
        self._closed = True

    def _drain_queue(self) -> None:
        """Issue the waiting draws. If any fails, the rest still run, and its error is raised."""
        queue = self._queue
        self._queued_work = 0
        if not queue:
            return
        errors: list[Exception] = []
        unchecked: list[Draw] = []
        self.context.enable_scissor()
        while queue:
            # A draw leaves the queue only once it is issued, so an interrupt cannot lose it.
            plan, inputs, output = draw = queue[0]
            if output.is_new:  # this one is checked alone, so that it can be tried again
                self._check_draws(unchecked, errors)
            try:
                if not (self._has_spoiled and _inherit_failure(inputs, output)):
                    self._retrying(self._draw, plan, inputs, output)
                    unchecked.append(draw)
            except Exception as error:  # raised below
                self._spoil([draw], error)
                errors.append(error)
            queue.popleft()
        self.context.disable_scissor()
        self._check_draws(unchecked, errors)
        self.pool.trim()
        if errors:
            raise errors.pop(0)

    def _draw(self, plan: Plan, inputs: Sequence[Buffer], output: Texture) -> None:
        self._clock += 1
        plan.draw(self.context, self.programs, inputs, output, self._clock)
        if output.is_new:  # asking after every draw would stall a driver that runs on a thread
            self.context.check(f"running {plan.description.name}")
            output.is_new = False

    def _check_draws(self, draws: list[Draw], errors: list[Exception]) -> None:
        """Empty `draws`. OpenGL does not say which call failed, so an error spoils them all."""
        try:
            if draws:
                self.context.check(f"running {draws[-1][0].description.name}")
        except (DeviceError, MemoryError) as error:
            self._spoil(draws, error)
            errors.append(self._exhausted(error) if isinstance(error, MemoryError) else error)
        draws.clear()

    def _spoil(self, draws: Iterable[Draw], error: Exception) -> None:
        """Tensors may hold these draws' outputs already. Make reading them an error."""
        self._has_spoiled = True
        for _, _, output in draws:
            output.failure = str(error) or type(error).__name__

    def _retrying(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call `function`, and if memory runs out, free what can be freed and call it again."""
        try:
            return function(*arguments)
        except OutOfMemoryError:  # this has been retried already
            raise
        except MemoryError:
            pass
        gc.collect()
        self._empty_pool()
        try:
            return function(*arguments)
        except MemoryError as error:
            raise self._exhausted(error) from None

    def _exhausted(self, error: MemoryError) -> OutOfMemoryError:
        in_use = self.pool.bytes_allocated - self.pool.bytes_pooled
        return OutOfMemoryError(
            f"out of memory: {error}, with {in_use:,} bytes in use on {self.context.renderer}"
        )

    def _finish(self) -> None:
        self.context.gl.finish()
        self.context.check_results("waiting for the GPU")
        self.pool.collect()
        self.pool.trim()

    def _empty_pool(self) -> None:
        self.pool.empty({item for _, inputs, output in self._queue for item in (*inputs, output)})
        self.context.gl.finish()

    def _allocate(self, layout: Layout) -> Texture:
        self._drain_queue()
        self.pool.trim()
        try:
            return self.pool.create(self.context, layout)
        except MemoryError as error:
            raise MemoryError(f"could not allocate {layout.nbytes:,} bytes ({error})") from None

    def _free_everything(self, releases: Iterable[Callable[[], None]]) -> None:
        self._empty_pool()
        self.context.release_blank_target()
        for release in (self.programs.clear, self.pool.close, *releases):
            release()


def _inherit_failure(inputs: Sequence[Buffer], output: Texture) -> bool:
    failures = (item.failure for item in inputs if isinstance(item, Texture))
    output.failure = next(filter(None, failures), None)
    return output.failure is not None
