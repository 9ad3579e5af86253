"""One program of the driver's: compiling it, explaining its errors, and running it.

moderngl's programs are not used. It waits for each compile and holds the GIL meanwhile, so no two
could overlap.
"""

from __future__ import annotations

import re
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p, create_string_buffer
from typing import NamedTuple

from ..common.errors import ShaderError
from ..glsl.assemble import Shader
from ..glsl.frame import FIRST_GROUP_ROW
from ..glsl.parameters import UNIFORM_ARRAY
from .context import Context
from .memory import require_headroom
from .twin import Twin

_VERTEX, _FRAGMENT, _COMPUTE = 0x8B31, 0x8B30, 0x91B9
_LINK_STATUS, _ACTIVE_UNIFORMS, _ACTIVE_UNIFORM_BLOCKS = 0x8B82, 0x8B86, 0x8A36
_LONGEST_NAME, _LONGEST_LOG = 1024, 1 << 16
# Mesa writes "0:12(5): error", NVIDIA "0(12) : error", and the others "ERROR: 0:12:".
_LOG_LINE = re.compile(r"(?:ERROR: )?\d+[:(](\d+)\)?(?:\(\d+\))? ?: *(.*)")


class _Uniform(NamedTuple):
    location: int
    length: int


_UNUSED = _Uniform(-1, 0)


class CompiledProgram:
    """Call `start` and then `finish`. `name` is 0 once it has been released."""

    __slots__ = (
        "_context",
        "_first_row",
        "_first_row_uniform",
        "_parameters",
        "_stages",
        "_vertex_array",
        "last_used",
        "lent_work",
        "name",
        "twin",
    )

    def __init__(self, context: Context, twin: Twin | None = None) -> None:
        """`twin` is the current context, if the program will run only there."""
        self._context, self.twin = context, twin
        self._stages: list[int] = []
        self._parameters = self._first_row_uniform = _UNUSED
        self.name = self._vertex_array = self._first_row = self.last_used = 0
        self.lent_work = 0  # done for passes that would be a little quicker in another stage

    def start(self, shader: Shader) -> None:
        """Hand the text to the driver, which may compile it in the background."""
        require_headroom()
        load = self._context.load
        self.name = load("glCreateProgram", result=c_uint)()
        for kind, text in _stages_of(shader).items():
            self._stages.append(stage := load("glCreateShader", c_uint, result=c_uint)(kind))
            load("glAttachShader", c_uint, c_uint)(self.name, stage)
            load("glDeleteShader", c_uint)(stage)  # it lasts while it is attached
            set_source = load("glShaderSource", c_uint, c_int, c_void_p, c_void_p)
            set_source(stage, 1, byref(c_char_p(text.encode())), None)
            load("glCompileShader", c_uint, is_slow=True)(stage)
        load("glLinkProgram", c_uint, is_slow=True)(self.name)

    def finish(self, shader: Shader) -> None:
        """Wait for the driver, and raise a `ShaderError` if it refused the shader."""
        context = self._context
        if not self._ask(_LINK_STATUS):
            context.check("compiling a shader")  # it may be no fault of the shader's
            raise ShaderError(_explain(self._log(), shader))
        while self._stages:
            context.load("glDetachShader", c_uint, c_uint)(self.name, self._stages.pop())

        # Drivers drop unused uniforms, and shorten arrays to the last entry that is read.
        uniforms = self._uniforms()
        if unset := [name for name in uniforms if not name.startswith("glb_")]:
            raise ShaderError(
                f"nothing sets the uniforms {', '.join(unset)}: take their declarations out of "
                "the GLSL, and give the program `Uniform` fields or `custom_uniforms` instead"
            )
        self._parameters = uniforms.get(UNIFORM_ARRAY, _UNUSED)
        self._first_row_uniform = uniforms.get(FIRST_GROUP_ROW, _UNUSED)
        context.use_program(self.name)
        for unit, sampler in enumerate(shader.samplers):
            context.set_int(uniforms.get(sampler, _UNUSED).location, unit)

    def use(self, parameters: bytes = b"") -> None:
        """Make it the program that draws and dispatches run."""
        self._context.use_program(self.name)
        location, length = self._parameters
        if length:
            self._context.set_vectors(location, length, parameters)

    def bind_vertex_array(self) -> None:
        """Contexts do not share vertex arrays, so this one is made where the program first runs."""
        self._vertex_array = self._vertex_array or self._context.empty_vertex_array()
        self._context.bind_vertex_array(self._vertex_array)

    def draw(self, mode: int, first: int, count: int) -> None:
        self.bind_vertex_array()
        self._context.draw_arrays(mode, first, count)

    def dispatch(self, width: int, first_row: int, rows: int) -> None:
        """Run some rows of a compute shader's work groups."""
        if first_row != self._first_row:
            self._first_row = -1  # in case of an interrupt
            self._context.set_int(self._first_row_uniform.location, first_row)
            self._first_row = first_row
        self._context.dispatch(width, rows, 1)

    def release(self) -> None:
        if self.twin:  # Mesa 22 crashes at its next draw in a context whose shader another deleted
            self.twin.visit(self.release_here)
        else:
            self.release_here()

    def release_here(self) -> None:
        name, array, load = self.name, c_uint(self._vertex_array), self._context.load
        self.name = self._vertex_array = 0
        load("glDeleteVertexArrays", c_int, c_void_p)(1, byref(array))
        load("glDeleteProgram", c_uint)(name)

    def _ask(self, question: int) -> int:
        ask = self._context.load("glGetProgramiv", c_uint, c_uint, c_void_p, is_slow=True)
        ask(self.name, question, byref(answer := c_int()))
        return answer.value

    def _uniforms(self) -> dict[str, _Uniform]:
        load, name, length = self._context.load, create_string_buffer(_LONGEST_NAME), c_int()
        describe = load("glGetActiveUniform", c_uint, c_uint, c_int, *[c_void_p] * 4)
        locate = load("glGetUniformLocation", c_uint, c_char_p, result=c_int)
        found, has_blocks = {}, self._ask(_ACTIVE_UNIFORM_BLOCKS)
        for index in range(self._ask(_ACTIVE_UNIFORMS)):
            describe(self.name, index, len(name), None, byref(length), byref(c_uint()), name)
            # Neither the driver's own uniforms nor those in a block have a location.
            if (location := locate(self.name, name)) >= 0 or has_blocks:
                found[name.value.decode().removesuffix("[0]")] = _Uniform(location, length.value)
        return found

    def _log(self) -> str:
        def log_of(kind: str, name: int) -> str:
            read = self._context.load(f"glGet{kind}InfoLog", c_uint, c_int, c_void_p, c_void_p)
            read(name, _LONGEST_LOG, None, text := create_string_buffer(_LONGEST_LOG))
            return text.value.decode(errors="replace")

        logs = [log_of("Shader", stage) for stage in self._stages]
        return "\n".join([*logs, log_of("Program", self.name)])


def _stages_of(shader: Shader) -> dict[int, str]:
    if kind := {"compute": _COMPUTE, "vertex": _VERTEX}.get(shader.target.stage):
        return {kind: shader.text}
    return {_VERTEX: shader.vertex_text, _FRAGMENT: shader.text}


def _explain(log: str, shader: Shader) -> str:
    messages, lines = [], shader.lines
    for entry in log.splitlines():
        match = _LOG_LINE.match(entry.strip())
        if match and "warning" not in match[2][:8] and 0 < int(match[1]) <= len(lines):
            line = lines[int(match[1]) - 1]
            messages.append(f"{line.file}:{line.number}: {match[2]}\n    {line.text.strip()}")
    # Some drivers repeat a stage's errors in the program's log.
    shown = list(dict.fromkeys(messages))[:8]
    return "a shader failed to compile:\n" + ("\n".join(shown) or log.strip())
