"""Compiles shaders, reports their errors at the author's lines, and keeps a bounded cache."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import moderngl

from ..common.errors import ShaderError
from ..glsl.assemble import Shader
from ..glsl.includes import load
from ..glsl.parameters import UNIFORM_ARRAY
from ..glsl.target import Target
from .context import Context
from .interrupts import uninterrupted
from .memory import require_headroom
from .twin import Twin

# Mesa writes "0:12(5): error", NVIDIA "0(12) : error", and the others "ERROR: 0:12:".
_LOG_LINE = re.compile(r"(?:ERROR: )?\d+[:(](\d+)\)?(?:\(\d+\))? ?: *(.*)")


class CompiledProgram:
    """A linked program. `gl` is None once the cache has dropped it."""

    __slots__ = (
        "first_group_row",
        "gl",
        "last_used",
        "lent_work",
        "parameter_bytes",
        "parameters",
        "twin",
        "vertex_array",
    )

    def __init__(self, context: Context, shader: Shader, twin: Twin | None = None) -> None:
        """`twin` is the current context, if ours is not."""
        require_headroom()
        gl = context.gl
        self.twin = twin
        self.gl: Any
        self.vertex_array: Any = None
        self.last_used = 0
        self.lent_work = 0  # done for passes that would be a little quicker in another stage
        self.first_group_row = 0  # the value of that uniform, in a compute shader
        try:
            if shader.target.stage == "compute":
                self.gl = gl.compute_shader(shader.text)
            else:
                if shader.target.stage == "vertex":
                    self.gl = gl.program(shader.text)
                else:
                    self.gl = gl.program(shader.vertex_text, shader.text)
                self.vertex_array = context.empty_vertex_array(self.gl)
        except moderngl.Error as error:
            context.check("compiling a shader")  # it may be no fault of the shader's
            raise ShaderError(_explain(str(error), shader)) from None

        unset = [
            name
            for name in self.gl
            if isinstance(self.gl[name], moderngl.Uniform) and not name.startswith("glb_")
        ]
        if unset:
            self._delete()
            raise ShaderError(
                f"nothing sets the uniforms {', '.join(unset)}: take their declarations out of "
                "the GLSL, and give the program `Uniform` fields or `custom_uniforms` instead"
            )
        for unit, name in enumerate(shader.samplers):
            if sampler := self.gl.get(name, None):
                sampler.value = unit
        # Drivers drop unused uniforms, and shorten arrays to the last entry that is read.
        self.parameters = self.gl.get(UNIFORM_ARRAY, None)
        self.parameter_bytes = 16 * self.parameters.array_length if self.parameters else 0

    def release(self) -> None:
        if self.twin:  # Mesa 22 crashes after deleting a shader for another context
            self.twin.visit(self._delete)
        else:
            self._delete()

    def _delete(self) -> None:
        program, self.gl = self.gl, None
        for item in filter(None, (self.vertex_array, program)):
            item.release()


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
        if program := self.find(shader):
            return program
        self.make_room(1)
        return uninterrupted(self.add, shader)

    def add(self, shader: Shader, twin: Twin | None = None) -> CompiledProgram:
        program = self._programs[shader.text] = CompiledProgram(self._context, shader, twin)
        return program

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


def _explain(log: str, shader: Shader) -> str:
    messages, lines = [], shader.lines
    for entry in log.splitlines():
        match = _LOG_LINE.match(entry.strip())
        if match and "warning" not in match[2][:8] and 0 < int(match[1]) <= len(lines):
            line = lines[int(match[1]) - 1]
            messages.append(f"{line.file}:{line.number}: {match[2]}\n    {line.text.strip()}")
    return "a shader failed to compile:\n" + ("\n".join(messages[:8]) or log.strip())
