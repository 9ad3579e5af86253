"""A bounded cache of compiled programs."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from ..glsl.assemble import Shader
from ..glsl.includes import load
from ..glsl.target import Target
from .context import Context
from .linking import CompiledProgram
from .twin import Twin


class ProgramCache:
    """Programs by their text. When it is full, the one unused for longest goes."""

    def __init__(self, context: Context, capacity: int = 512) -> None:
        self.capacity = capacity
        self._context = context
        self._programs: dict[str, CompiledProgram] = {}

    def __len__(self) -> int:
        return len(self._programs)

    def find(self, shader: Shader) -> CompiledProgram | None:
        return self._programs.get(shader.text)

    def compile(self, shader: Shader) -> CompiledProgram:
        if not self.find(shader):
            self.make_room(1)
            self.add([shader])
        return self._programs[shader.text]

    def add(self, shaders: Iterable[Shader], twin: Twin | None = None) -> None:
        """Compile those that are missing. `twin` is the current context, if it will keep them.

        All are started before any is waited for, so that a driver can work on several at once.
        """
        missing = {shader.text: shader for shader in shaders if not self.find(shader)}
        new = [(shader, CompiledProgram(self._context, twin)) for shader in missing.values()]
        try:
            for shader, program in new:
                program.start(shader)
            for shader, program in new:
                program.finish(shader)
                self._programs[shader.text] = program
        finally:
            for shader, program in new:
                if not self.find(shader):
                    program.release_here()

    def clear(self) -> None:
        self.make_room(self.capacity)

    def make_room(self, count: int) -> None:
        while len(self._programs) > max(self.capacity - count, 0):
            oldest = min(self._programs, key=lambda text: self._programs[text].last_used)
            self._programs.pop(oldest).release()


@cache
def transfer_shader(name: str, dialect: str) -> Shader:
    """One of shaders/interop/, which read a texture as it is and not as a tensor."""
    target = Target("fragment", dialect)
    text = f"{target.preamble}\n{load(f'interop/{name}.glsl').text}"
    return Shader(target, text, (text,), ("glb_source",), b"", 0)
