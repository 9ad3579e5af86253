"""Wraps a program as a complete shader for one target."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from ..common.errors import ArgumentError, LimitError
from .accessors import Declarations, Input, capitalized
from .description import MAX_INPUTS, Description
from .division import MatrixBlocks, Patches, Texels
from .expression_code import WrittenFunction, write_function
from .frame import frame_of
from .includes import Source, SourceLine, generated, load, resolve
from .layout import Layout
from .parameters import Parameter, declare, sizes
from .target import Target

_PRELUDE = Source("<prelude>", '#include "runtime/prelude.glsl"')
_DIALECT = Source("<dialect>", '#include "runtime/dialect.glsl"')
_NOTHING = Source("<nothing>", "")
_ENTRIES: dict[Any, str] = {
    MatrixBlocks: "runtime/matrix_entry.glsl",
    Patches: "runtime/patch_entry.glsl",
}
# Library functions that the generated declarations call.
_ROOTS = """divideIndex splitIndex laneOf glb_locate glb_centerOf glb_divideSmall
glb_run glb_roundToHalf""".split()  # noqa: SIM905


class Shader(NamedTuple):
    """Complete GLSL, with the origin of each line and the data for its uniform array."""

    target: Target
    text: str
    sections: tuple[str | tuple[SourceLine, ...], ...]  # generated text, or the lines of files
    samplers: tuple[str, ...]
    uniform_data: bytes
    passed_slots: int

    @property
    def lines(self) -> list[SourceLine]:
        parts = (generated(part) if isinstance(part, str) else part for part in self.sections)
        return [line for part in parts for line in part]

    @property
    def vertex_text(self) -> str:
        if self.target.stage == "patch":  # one source serves both stages
            return self.text.replace("\n", "\n#define GLB_VERTEX_STAGE\n", 1)
        version = self.text.partition("\n")[0]
        header = f"{version}\n#define GLB_PASSED_SLOTS {self.passed_slots}"
        return f"{header}\n{load('runtime/vertex.glsl').text}"


def assemble(
    description: Description,
    inputs: Sequence[Input],
    output: Layout,
    target: Target,
    *,
    bake: bool = False,
) -> Shader:
    """Build the shader for a pass. With `bake`, sizes are constants instead of uniforms."""
    names = description.input_names
    if len(inputs) != len(names):
        raise ArgumentError(f"{description.name} takes the inputs {names}, got {len(inputs)}")
    if (textures := sum(bool(item.layout.width) for item in inputs)) > MAX_INPUTS:
        raise LimitError(
            f"{description.name} reads {textures} textures; a pass may read {MAX_INPUTS}"
        )

    functions = _expression_functions(description, inputs)
    body, division, matrix = description.body, description.division, description.matrix
    own_parameters = body.parameters if body else ()
    kind: Any = division if type(division) is Texels else type(division)
    code = _resolve(
        "\n".join([item.code for item in functions.values()]),
        body.source if body else _NOTHING,
        kind,
        body.defines if body else (),
        tuple([item.name for item in own_parameters]),
    )
    declarations = Declarations(
        code.names,
        Input(description.output_shape, output),
        vectorized=division is Texels.BY_VECTOR,
        loads_images=target.loads_images,
        row_texels=matrix.row_texels if matrix else 1,
    )
    for name, source in zip(names, inputs, strict=True):
        declarations.add_input(name, source)
    for name, _ in description.readers:
        declarations.add_computed_input(name, functions[name].is_integer)
    parameters = [
        *own_parameters,
        *[item for function in functions.values() for item in function.parameters],
        *_entry_parameters(description, output),
        *declarations.parameters,
    ]
    declared = declare(parameters, declarations.inline_names, bake, target.flat_slots)
    header, outputs = frame_of(description, output, target)
    text, sections = _joined(code, header, declared.code, tuple(declarations.code), outputs)
    samplers = () if target.loads_images else tuple(declarations.samplers)
    return Shader(target, text, sections, samplers, declared.data, declared.passed_slots)


@lru_cache(maxsize=1024)
def _joined(
    code: _Resolved, header: str, parameters: str, accessors: tuple[str, ...], outputs: str
) -> tuple[str, tuple[str | tuple[SourceLine, ...], ...]]:
    """A shader's text and its sections. Most passes have those of an earlier one."""
    # What is generated before each of the prelude, expressions, dialect, program and entry point.
    before = (
        f"{header}\n{parameters}",
        "\n".join(accessors),
        "",
        "\n".join([f"#define {name} {value}" for name, value in code.defines]),
        "\n".join([*(f"#undef {name}" for name, _ in code.defines), outputs]),
    )
    pairs = list(zip(before, code.parts, strict=True))
    lines = (line for ours, part in pairs for line in (ours, *(item.text for item in part)))
    return "\n".join([*lines, ""]), tuple([item for pair in pairs for item in pair])


def _expression_functions(
    description: Description, inputs: Sequence[Input]
) -> dict[str, WrittenFunction]:
    """The readers by their variables' names, and the epilogue under the empty name."""
    integers = [item.layout.is_integer for item in inputs[len(description.stored_variables) :]]
    functions = {
        name: write_function(f"read{capitalized(name)}Texel", reader, integers)
        for name, reader in description.readers
    }
    if description.epilogue:
        is_matrix = bool(description.matrix)
        functions[""] = write_function(
            "glb_epilogue",
            description.epilogue,
            integers,
            at_output=not is_matrix,
            row_length=description.output_shape[2] if is_matrix else 0,
        )
    return functions


def _entry_parameters(description: Description, output: Layout) -> list[Parameter]:
    parameters = [
        Parameter("glb_zero", "int", "scalar", (0,), False),
        sizes("glb_outputSize", [description.size]),
        sizes("glb_invocations", [description.invocations]),
        sizes("glb_outputShift", [output.width.bit_length() - 1]),
    ]
    if matrix := description.matrix:
        matrices, rows, columns = description.output_shape
        parameters += [
            sizes("glb_matrices", (matrices, rows, columns // 4)),
            sizes("glb_blockCounts", description.block_counts),
        ]
        if matrix.team > 1:
            parameters.append(sizes("glb_teamSize", [matrix.team]))
        if matrix.strip:
            parameters.append(sizes("glb_stripRows", [matrix.strip]))
    if isinstance(description.division, Patches):
        parameters.append(sizes("glb_outputExtent", (output.width, output.height)))
    return parameters


@dataclass(frozen=True, eq=False)
class _Resolved:
    """The lines of a shader that come from files, and the names that they need declared."""

    parts: tuple[tuple[SourceLine, ...], ...]
    names: frozenset[str]
    defines: tuple[tuple[str, str], ...]


@lru_cache(maxsize=1024)
def _resolve(
    expressions: str,
    program: Source,
    division: Texels | type,
    defines: tuple[tuple[str, str], ...],
    parameters: tuple[str, ...],
) -> _Resolved:
    # A Define may name a library function, which must then be kept.
    roots = [*_ROOTS, *(value for _, value in defines if value.isidentifier())]
    prelude = _PRELUDE._replace(text=f"{_PRELUDE.text}\n#define GLB_ROOTS {' '.join(roots)}")
    dialect = _DIALECT if division is Texels.BY_ELEMENT else _NOTHING
    entry = load(_ENTRIES.get(division, "runtime/entry.glsl"))
    code = resolve((prelude, Source("<elementwise>", expressions), dialect, program, entry))
    declared = re.findall(r"\b(?:int|i?vec[2-6]|float)\s+(\w+Shape)\b", program.text)
    return _Resolved(code.parts, code.names - {*declared, *parameters}, defines)
