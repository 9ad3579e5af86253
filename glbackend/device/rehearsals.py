"""Compiles a capture's new programs on two threads: in our context, and in its twin.

A rehearsal is a draw of next to nothing, on scrap textures. It makes llvmpipe compile a program
before the pass's inputs are ready.
"""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from ctypes import c_int, c_uint
from itertools import chain
from typing import NamedTuple

import moderngl

from ..common.errors import DeviceError, ShaderError
from ..glsl.assemble import Shader
from ..glsl.layout import TEXEL_BYTES, Layout
from .context import Context
from .interrupts import uninterrupted
from .plan import Plan
from .programs import CompiledProgram, ProgramCache
from .textures import Inline, Texture
from .twin import Twin

_FEW_DRAWS = 5  # of one program in a capture; so few may as well be in the twin


class Job(NamedTuple):
    plan: Plan
    shader: Shader


class Rehearsals:
    def __init__(self, context: Context, twin: Twin, programs: ProgramCache) -> None:
        self._context, self._twin, self._programs = context, twin, programs
        # moderngl holds the GIL while it draws, and ctypes does not.
        self._use_program = context.load("glUseProgram", c_uint)
        self._bind_vertex_array = context.load("glBindVertexArray", c_uint)
        self._draw_arrays = context.load("glDrawArrays", c_uint, c_int, c_int)
        self._dispatch = context.load("glDispatchCompute", c_uint, c_uint, c_uint)

    def compile(self, wanted: Sequence[Job]) -> None:
        """Get ahead with these shaders, inside `Device.call`. Any may still be missing after it."""
        draws = Counter(job.shader.text for job in wanted)
        new = {job.shader.text: job for job in wanted if not self._programs.find(job.shader)}
        # A user's program might loop for ever on scraps.
        jobs = [job for job in new.values() if job.plan.description.is_builtin]
        # The twin starts on the left, with the slowest to compile. We start on the right, with the
        # most drawn, since each draw in the twin costs a little. The threads meet among the quick.
        jobs.sort(key=_effort, reverse=True)
        jobs.sort(key=lambda job: max(draws[job.shader.text], _FEW_DRAWS))
        shared = deque(job for job in jobs if self._twin.takes(job.shader.target))
        if len(jobs) < 2 or not shared:
            return
        ours = [job for job in jobs if not self._twin.takes(job.shader.target)] or [shared.pop()]
        self._programs.make_room(len(jobs))
        helper = threading.Thread(target=self._help, args=[shared], name="glbackend-compiler")
        try:
            with suppress(RuntimeError):  # the process may have no thread to spare
                uninterrupted(helper.start)
            for job in chain(ours, _taken(shared.pop)):
                self._rehearse(job, uninterrupted(self._programs.add, job.shader))
        finally:
            uninterrupted(_stop, helper, shared)

    def _help(self, jobs: deque[Job]) -> None:
        def rehearse_all() -> None:
            for job in _taken(jobs.popleft):
                if self._twin.keeps_programs:
                    self._rehearse(job, self._programs.add(job.shader, self._twin))
                else:
                    self._rehearse(job, program := CompiledProgram(self._context, job.shader))
                    program.release()

        # What fails here is left to the calling thread, which reports it if it fails there too.
        with suppress(DeviceError, MemoryError, ShaderError):
            self._twin.work(rehearse_all)

    def _rehearse(self, job: Job, program: CompiledProgram) -> None:
        plan = job.plan
        with ExitStack() as cleanup:

            def scrap(like: Layout) -> Texture:
                # As in any layout, only the width is a power of two.
                texture = Texture(self._context, like._replace(width=4, height=3))
                cleanup.callback(texture.release)
                return texture

            inputs = [
                scrap(layout) if layout.width else Inline(layout, bytes(TEXEL_BYTES))
                for _, layout, _ in plan.inputs
            ]
            plan.bind(self._context, program, job.shader.uniform_data, inputs, scrap(plan.output))
            self._use_program(program.gl.glo)
            if plan.stage == "compute":
                self._dispatch(1, 1, 1)
            else:
                self._context.viewport(0, 0, 0, 0)  # so that no fragment runs
                self._bind_vertex_array(program.vertex_array.glo)
                mode = moderngl.POINTS if plan.stage == "vertex" else moderngl.TRIANGLES
                self._draw_arrays(mode, 0, 3)


def _effort(job: Job) -> tuple[int, int]:
    """Blocks are the slowest to compile, and their numeric defines set how much is unrolled."""
    work = job.plan.description
    counts = [int(value) for _, value in work.body.defines if value.isdigit()] if work.body else []
    return (work.block_texels - 1) * sum(counts), len(job.shader.text)


def _taken(pop: Callable[[], Job]) -> Iterator[Job]:
    """Another thread may be taking from the same jobs."""
    with suppress(IndexError):
        while True:
            yield pop()


def _stop(helper: threading.Thread, jobs: deque[Job]) -> None:
    jobs.clear()
    if helper.ident:
        helper.join()
