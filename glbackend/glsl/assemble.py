"""Wraps a program as a complete shader for one target."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ..common.errors import ArgumentError, LimitError
from .accessors import Declarations, Input, capitalized
from .description import MAX_INPUTS, Description
from .division import MatrixBlocks, Patches, TexelBlocks, Texels
from .expression import Head
from .expression_code import WrittenFunction, texel_type, write_function
from .includes import Code, Source, SourceLine, generated, load, resolve
from .layout import Layout
from .parameters import Parameter, declare, sizes
from .target import Target

FIRST_GROUP_ROW = "glb_firstGroupRow"  # the uniform at which a band of a compute pass starts
_TEAM_GROUP_SIZE = 128  # the shared sums of so many blocks fit in 16 KB

_PRELUDE = Source("<prelude>", '#include "runtime/prelude.glsl"')
_DIALECT = Source("<dialect>", '#include "runtime/dialect.glsl"')
_NOTHING = Source("<nothing>", "")
_ENTRIES = {MatrixBlocks: "runtime/matrix_entry.glsl", Patches: "runtime/patch_entry.glsl"}
# Library functions that the generated declarations call.
_ROOTS = """divideIndex splitIndex laneOf glb_locate glb_centerOf glb_divideSmall
glb_run glb_roundToHalf""".split()  # noqa: SIM905
_LOOPS = frozenset(("for", "while"))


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


def group_shape(description: Description, target: Target) -> tuple[int, int]:
    """The width and height of a compute shader's work group."""
    if matrix := description.matrix:
        if matrix.tile:
            return matrix.tile.column_blocks, matrix.tile.row_blocks
        height = 1 << (matrix.team - 1).bit_length()
        return (_TEAM_GROUP_SIZE // height, height) if matrix.team > 1 else (matrix.group_width, 1)
    # Squares suit the texture cache. Blocks need many registers each.
    if description.block_texels > 1:
        return 8, 8
    return 16, (16 if target.largest_group >= 256 else 8)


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
    expressions = Source("<elementwise>", "\n".join(item.code for item in functions.values()))
    body, division, matrix = description.body, description.division, description.matrix
    defines = body.defines if body else ()
    code, texts, used = _resolve(
        expressions,
        body.source if body else _NOTHING,
        _DIALECT if division is Texels.BY_ELEMENT else _NOTHING,
        _ENTRIES.get(type(division), "runtime/entry.glsl"),
        defines,
    )
    parameters = [
        *(body.parameters if body else ()),
        *(item for function in functions.values() for item in function.parameters),
    ]
    declarations = Declarations(
        used - {item.name for item in parameters},
        Input(description.output_shape, output),
        vectorized=division is Texels.BY_VECTOR,
        loads_images=target.loads_images,
        row_texels=matrix.row_texels if matrix else 1,
    )
    for name, source in zip(names, inputs, strict=True):
        declarations.add_input(name, source)
    for name, _ in description.readers:
        declarations.add_computed_input(name, functions[name].is_integer)
    parameters += [*_entry_parameters(description, output), *declarations.parameters]
    declared = declare(parameters, declarations.inline_names, bake, target.flat_slots)

    undefines = [f"#undef {name}" for name, _ in defines]
    # What is generated before each of the prelude, expressions, dialect, program and entry point.
    before = (
        f"{_header(description, output, target)}\n{declared.code}",
        "\n".join(declarations.code),
        "",
        "\n".join([f"#define {name} {value}" for name, value in defines]),
        "\n".join([*undefines, _outputs(description, output, target)]),
    )
    text = "".join([f"{ours}\n{part}" for ours, part in zip(before, texts, strict=True)])
    sections = tuple([item for pair in zip(before, code.parts, strict=True) for item in pair])
    samplers = () if target.loads_images else tuple(declarations.samplers)
    return Shader(target, text, sections, samplers, declared.data, declared.passed_slots)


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
            parameters.append(sizes("glb_busyMembers", [matrix.team]))
    if isinstance(description.division, Patches):
        parameters.append(sizes("glb_outputExtent", (output.width, output.height)))
    return parameters


@lru_cache(maxsize=1024)
def _resolve(
    expressions: Source,
    program: Source,
    dialect: Source,
    entry: str,
    defines: tuple[tuple[str, str], ...],
) -> tuple[Code, tuple[str, ...], frozenset[str]]:
    """Return the code, its parts as text, and the names that it uses but does not declare."""
    # A Define may name a library function, which must then be kept.
    roots = [*_ROOTS, *(value for _, value in defines if value.isidentifier())]
    prelude = _PRELUDE._replace(text=f"{_PRELUDE.text}\n#define GLB_ROOTS {' '.join(roots)}")
    code = resolve((prelude, expressions, dialect, program, load(entry)))
    declared = re.findall(r"\b(?:int|i?vec[2-6]|float)\s+(\w+Shape)\b", program.text)
    texts = tuple("".join([f"{line.text}\n" for line in part]) for part in code.parts)
    return code, texts, code.names - set(declared)


def _header(description: Description, output: Layout, target: Target) -> str:
    head = next((term for term in description.epilogue if isinstance(term, Head)), None)
    is_integer = head.dtype.is_integer if head else output.is_integer
    group_width, group_height = group_shape(description, target)
    division, matrix = description.division, description.matrix
    flags = {
        "GLB_COMPUTE": target.stage == "compute",
        "GLB_VERTEX": target.stage == "vertex",
        "GLB_STORES_TO_IMAGE": target.stores_to_image,
        "GLB_DISCARDS": target.discards,
        "GLB_ROLLS_EPILOGUE": target.rolls_epilogue,
        "GLB_BUILT_IN": description.is_builtin,
        "GLB_PROGRAM": description.body is not None,
        "GLB_ELEMENT": division is Texels.BY_ELEMENT,
        "GLB_SCALAR": division is Texels.BY_SCALAR,
        "GLB_VECTOR": division is Texels.BY_VECTOR,
        "GLB_BLOCK": isinstance(division, TexelBlocks),
        "GLB_EPILOGUE": bool(description.epilogue),
        "GLB_WATCH_LOOPS": _may_loop_long(description),
        "GLB_GROUP_WIDTH": group_width,
        "GLB_GROUP_HEIGHT": group_height,
        "GLB_TILED": bool(matrix and matrix.tile),
        "GLB_TEAM_SIZE": group_height if matrix and matrix.team > 1 else 1,
        "BLOCK_TEXELS": description.block_texels,
        "INTEGER_OUTPUT": is_integer,
    }
    if matrix:
        flags["BLOCK_ROWS"], flags["BLOCK_COLUMNS"] = matrix.block
    lines = [
        target.preamble,
        _flag_lines(tuple(flags.items())),
        f"#define Scalar {'int' if is_integer else 'float'}",
        f"#define Texel {texel_type(is_integer)}",
        f"#define GlbStored {texel_type(output.is_integer)}",
        f"#define GLB_POISON {'ivec4(1 << 31)' if output.is_integer else 'vec4(NAN)'}",
        f"#define GLB_ROUND(texel) {'glb_roundToHalf' * output.is_half}(texel)",
    ]
    if division in (Texels.BY_SCALAR, Texels.BY_VECTOR):
        lines.append(f"#define Value {'Texel' if division is Texels.BY_VECTOR else 'Scalar'}")
    if target.stage == "compute":
        lines.append(f"uniform int {FIRST_GROUP_ROW};")
    return "\n".join(lines)


@lru_cache(maxsize=1024)
def _flag_lines(flags: tuple[tuple[str, int], ...]) -> str:
    return "\n".join(f"#define {name} {int(value)}" for name, value in flags)


def _may_loop_long(description: Description) -> bool:
    """Built-in programs declare `loop_steps` unless their loops are short and fixed."""
    body = description.body
    if not body or body.source.is_builtin or body.loop_steps is not None:
        return False
    return bool(_LOOPS & resolve((body.source,)).names)


def _outputs(description: Description, output: Layout, target: Target) -> str:
    """Declare the outputs and `glb_store`, unrolled since ES wants constant output indices."""
    kind, prefix = texel_type(output.is_integer), "i" if output.is_integer else ""
    planes = range(output.planes)
    if target.stores_to_image:
        image = f"{prefix}image2D{'Array' if output.planes > 1 else ''}"
        layout = f"layout({output.image_format}, binding = 0)"
        outputs = [f"{layout} writeonly uniform highp {image} glb_output;"]
        places = [f"ivec3(pixel, {i})" for i in planes] if output.planes > 1 else ["pixel"]
        stores = [
            f"  imageStore(glb_output, {at}, GLB_ROUND(results[{i}]));"
            for i, at in enumerate(places)
        ]
    else:
        outputs = [f"layout(location = {i}) out {kind} glb_output{i};" for i in planes]
        stores = [f"  glb_output{i} = GLB_ROUND(results[{i}]);" for i in planes]
    if target.stage == "patch":
        return "\n".join(["#ifndef GLB_VERTEX_STAGE", *outputs, "#endif"])
    signature = f"void glb_store(ivec2 pixel, {kind} results[BLOCK_TEXELS]) {{"
    return "\n".join([*outputs, signature, *stores, "}"])
