"""Shares a capture's new programs among threads: ours, and one for each twin of our context."""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from ..common.errors import DeviceError, ShaderError
from ..glsl.assemble import Shader
from .context import Context
from .interrupts import uninterrupted
from .plan import Plan
from .programs import ProgramCache
from .rehearsals import rehearse
from .twin import Twin, twins_of

_FEW_DRAWS = 5  # of one program in a capture; so few may as well be in a twin that keeps it


class Job(NamedTuple):
    plan: Plan
    shader: Shader


class CompileThreads:
    def __init__(self, context: Context, programs: ProgramCache) -> None:
        self._context, self._programs = context, programs
        self._twins = twins_of(context)

    def compile(self, wanted: Sequence[Job]) -> None:
        """Give each plan its program. Call it inside `Device.call`."""
        programs = self._programs
        new = {job.shader.text: job for job in wanted if not programs.find(job.shader)}
        programs.make_room(len(new))
        if self._twins:
            # A user's program might loop for ever in a rehearsal.
            jobs = [job for job in new.values() if job.plan.description.is_builtin]
            self._get_ahead(jobs, Counter(job.shader.text for job in wanted))
        programs.add([job.shader for job in wanted])
        for plan, shader in wanted:
            plan.link(shader, programs.compile(shader))

    def _get_ahead(self, jobs: list[Job], draws: Counter[str]) -> None:
        """Any of these programs may still be missing afterwards."""
        # Twins start on the left, with the slowest to compile, and we start on the right.
        jobs.sort(key=_effort, reverse=True)
        if (twin := self._twins[0]).kind == "keeps":  # each draw there costs a little
            jobs.sort(key=lambda job: max(draws[job.shader.text], _FEW_DRAWS))
        shared = deque(job for job in jobs if twin.takes(job.shader.target))
        if len(jobs) < 2 or not shared:
            return
        ours = [job for job in jobs if not twin.takes(job.shader.target)] or [shared.pop()]
        helpers = [
            threading.Thread(target=self._help, args=[each, shared], name="glbackend-compiler")
            for each in self._twins[: len(shared)]
        ]
        try:
            with suppress(RuntimeError):  # the process may have no thread to spare
                for helper in helpers:
                    uninterrupted(helper.start)
            for job in chain(ours, _taken(shared.pop)):
                self._do(job, twin.kind)
        finally:
            uninterrupted(_stop, helpers, shared)

    def _help(self, twin: Twin, jobs: deque[Job]) -> None:
        def do_all() -> None:
            for job in _taken(jobs.popleft):
                if twin.kind == "caches":
                    self._fill_disk_cache(job)
                else:
                    self._do(job, twin.kind, twin if twin.kind == "keeps" else None)

        # What fails here is left to the calling thread, which reports it if it fails there too.
        with suppress(DeviceError, MemoryError, ShaderError):
            twin.work(do_all)

    def _do(self, job: Job, kind: str, keeper: Twin | None = None) -> None:
        self._programs.add([job.shader], keeper)
        if kind != "shares":
            rehearse(self._context, *job, self._programs.compile(job.shader))

    def _fill_disk_cache(self, job: Job) -> None:
        scratch = ProgramCache(self._context)
        try:
            rehearse(self._context, *job, scratch.compile(job.shader))
        finally:
            scratch.clear()


def _effort(job: Job) -> tuple[int, int]:
    """Blocks are the slowest to compile, and their numeric defines set how much is unrolled."""
    work = job.plan.description
    counts = [int(value) for _, value in work.body.defines if value.isdigit()] if work.body else []
    return (work.block_texels - 1) * sum(counts), len(job.shader.text)


def _taken(pop: Callable[[], Job]) -> Iterator[Job]:
    """Other threads may be taking from the same jobs."""
    with suppress(IndexError):
        while True:
            yield pop()


def _stop(helpers: list[threading.Thread], jobs: deque[Job]) -> None:
    jobs.clear()
    for helper in helpers:
        if helper.ident:
            helper.join()
