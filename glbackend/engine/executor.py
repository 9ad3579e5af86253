"""Turns the descriptions of passes into draws."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ..common.dtypes import DType
from ..device.context import Context
from ..device.plan import Plan
from ..device.profile import DeviceProfile
from ..device.routes import Routes
from ..device.textures import Texture
from ..device.tuned import tuned_profile
from ..glsl import Description
from ..glsl.accessors import Input
from ..glsl.expression import Load
from ..glsl.layout import Blocking, Layout
from .calls import KernelScope
from .compound import CompoundProgram, signature_of, steps_of
from .flags import merged
from .profiler import PassTime
from .recipes import follow_recipes
from .reruns import Drawn, Reruns
from .state import current_tracer, run_with, state
from .storage import Storage
from .tensors import Tensor
from .transfers import Transfers

_CACHED_PLANS = 4096


class Executor(Transfers):
    """The part of a backend that kernels and the compiler use, and users do not."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.on_new_plan: Callable[[Plan], None] | None = None
        self.plan = lru_cache(maxsize=_CACHED_PLANS)(self._make_plan)
        self._eager_plan = lru_cache(maxsize=_CACHED_PLANS)(self._plan_with_output)
        self.reruns = Reruns()
        self.captures = 0  # recordings so far
        self.submissions = 0  # of draws
        self._realising = threading.RLock()
        dispatch = os.environ.get("GLBACKEND_DISPATCH") or "auto"
        self.device_profile = tuned_profile(context).with_dispatch(dispatch)

    @property
    def device_profile(self) -> DeviceProfile:
        """What kernels build their programs for. During an export it is the target's."""
        tracer = current_tracer()
        profile: DeviceProfile = tracer.device_profile if tracer else self._device_profile
        return profile

    @device_profile.setter
    def device_profile(self, profile: DeviceProfile) -> None:
        self._device_profile = profile
        self.forget_plans()

    @property
    def routes(self) -> Routes:
        return self.device_profile.routes

    def forget_plans(self) -> None:
        self.plan.cache_clear()
        self._eager_plan.cache_clear()
        self.reruns.clear()

    def execute(
        self,
        description: Description,
        inputs: Sequence[Tensor],
        dtype: DType,
        *,
        is_half: bool = False,
    ) -> Tensor:
        """Draw a pass now. A product may leave its result in blocks."""
        buffers, signature, flagged = [], [], []
        for item in inputs:
            source = item.storage
            buffer = source.content if type(source.content) is Texture else source.require_buffer()
            buffers.append(buffer)
            signature.append((item.shape, buffer.layout, source.blocking))
            if source.flags:
                flagged.append(source.flags)
        plan, blocking = self._eager_plan(description, tuple(signature), dtype.is_integer, is_half)
        texture = self.device.acquire(plan.output)
        storage = Storage(self, texture)
        storage.blocking = blocking
        if flagged:
            storage.flags = merged(flagged)
        self.draw([(plan, buffers, texture)], plan.work)
        if (stack := state.stack) and (drawn := stack[-1].drawn) is not None:
            sources = list(zip([item.storage.id for item in inputs], buffers, strict=True))
            drawn.append(Drawn(plan, sources, storage.id, blocking))
        return Tensor(storage, description.output_shape, dtype)

    def execute_compound(
        self, program: CompoundProgram, inputs: Sequence[Tensor], dtype: DType
    ) -> Storage:
        """Draw its passes now. The result is in row-major order."""
        storages = [item.storage for item in inputs]
        for step in steps_of(program, signature_of(inputs), self, self._device_profile, dtype):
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

    def draw(self, draws: Sequence[Any], work: int, labels: Sequence[PassTime] = ()) -> None:
        """Submit draws. Under `profile`, wait for each, and note its time beside its label."""
        self.submissions += 1
        if (profile := state.profile) is None:
            self.device.submit(draws, work)
            return
        for draw, label in zip(draws, labels or [_label(draw[0]) for draw in draws], strict=True):
            self.synchronize()
            start = time.perf_counter()
            self.device.submit([draw], 0)
            self.synchronize()
            profile.add(label._replace(seconds=time.perf_counter() - start))

    def realise(self, wanted: Sequence[Storage]) -> None:
        """Compute these lazy values now, whatever is being traced."""
        with self._realising:
            run_with((KernelScope("a constant", None),), follow_recipes, wanted)

    def synchronize(self) -> None:
        self.device.finish()

    def _plan_with_output(
        self,
        description: Description,
        inputs: tuple[tuple[Any, ...], ...],
        is_integer: bool,
        is_half: bool,
    ) -> tuple[Plan, Blocking | None]:
        layout, blocking = self._device_profile.output_of(description, is_integer, is_half=is_half)
        plan = self.plan(description, inputs, layout)
        self.device.prepare([plan])
        return plan, blocking

    def _make_plan(
        self, description: Description, inputs: tuple[tuple[Any, ...], ...], output: Layout
    ) -> Plan:
        operands = [Input(*item) for item in inputs]
        profile = self._device_profile
        plan = Plan(description, operands, output, profile)
        if self.on_new_plan:
            self.on_new_plan(plan)
        return plan


def _label(plan: Plan) -> PassTime:
    kernel = state.stack[0].kernel_name if state.stack else None
    shapes = [item.shape for item in plan.inputs]
    return PassTime(kernel or plan.description.name, shapes, plan.description.output_shape)
