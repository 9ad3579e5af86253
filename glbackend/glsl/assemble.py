"""Wraps a program as a complete shader for one target."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ..errors import ArgumentError, LimitError
from .accessors import Declarations, Input
from .description import MAX_INPUTS, Description
from .expression import Head, expression_source, texel_type
from .includes import Code, Line, Source, generated, load, resolve
from .layout import Layout
from .parameters import Parameter, declare, sizes

VERSIONS = {"fragment": "330 core", "es": "300 es", "compute": "430 core", "vertex": "430 core"}
_STORES_TO_IMAGES = ("compute", "vertex")
GROUP_SIDE = 16  # compute work groups are square, which suits the texture cache
BLOCK_GROUP_SIDE = 8  # blocks need many registers each

_PRELUDE = Source("<prelude>", '#include "runtime/prelude.glsl"')
_DIALECT = Source("<dialect>", '#include "runtime/dialect.glsl"')
_ENTRY = Source("<entry>", '#include "runtime/entry.glsl"')
_NOTHING = Source("<nothing>", "")
_LOOPS = frozenset(("for", "while"))


class Shader(NamedTuple):
    """Complete GLSL, with the origin of each line and the data for its uniform array."""

    target: str
    text: str
    lines: tuple[Line, ...]
    samplers: tuple[str, ...]
    uniform_data: bytes
    passed_slots: int

    @property
    def vertex_text(self) -> str:
        header = f"#version {VERSIONS[self.target]}\n#define GLB_PASSED_SLOTS {self.passed_slots}"
        return f"{header}\n{load('runtime/vertex.glsl').text}"


def group_side(description: Description) -> int:
    return BLOCK_GROUP_SIDE if description.block_texels > 1 else GROUP_SIDE


def assemble(
    description: Description,
    inputs: Sequence[Input],
    output: Layout,
    target: str,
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

    parameters = list(description.parameters)
    epilogue = _NOTHING
    if description.epilogue:
        types = {name: item.layout.is_integer for name, item in zip(names, inputs, strict=True)}
        epilogue, terms = expression_source(description.epilogue, types)
        parameters += terms
    code, used = _resolve(
        epilogue, description.source or _NOTHING, description.kind, description.defines
    )

    declarations = Declarations(
        used - {item.name for item in parameters},
        Input(description.output_shape, output),
        description.kind == "vector",
    )
    for name, (shape, layout) in zip(names, inputs, strict=True):
        declarations.add_input(name, shape, layout)
    parameters += [
        Parameter("glb_zero", "int", "scalar", (0,), False),
        sizes("glb_outputSize", [description.size]),
        sizes("glb_outputShift", [output.width.bit_length() - 1]),
        *declarations.parameters,
    ]
    declared = declare(parameters, declarations.inline_names, bake, target not in _STORES_TO_IMAGES)

    prelude, epilogue_code, dialect, program, entry = code.parts
    lines = (
        *generated(_header(description, output, target)),
        *generated(declared.code),
        *prelude,
        *generated("\n".join(declarations.code)),
        *epilogue_code,
        *dialect,
        *generated("\n".join(f"#define {name} {value}" for name, value in description.defines)),
        *program,
        *generated("\n".join(f"#undef {name}" for name, _ in description.defines)),
        *generated(_store(output, target)),
        *entry,
    )
    text = "\n".join([line.text for line in lines]) + "\n"
    return Shader(
        target, text, lines, tuple(declarations.samplers), declared.data, declared.passed_slots
    )


@lru_cache(maxsize=1024)
def _resolve(
    epilogue: Source, program: Source, kind: str, defines: tuple[tuple[str, str], ...]
) -> tuple[Code, frozenset[str]]:
    """Return the code, and the names that it uses but does not declare itself."""
    # Generated code calls these, and a Define may name a library function: keep them all.
    roots = ["divideIndex", "splitIndex", "laneOf", "glb_locate", "glb_run"]
    roots += [value for _, value in defines if value.isidentifier()]
    prelude = _PRELUDE._replace(text=f"{_PRELUDE.text}\n#define GLB_ROOTS {' '.join(roots)}")
    code = resolve(
        (prelude, epilogue, _DIALECT if kind == "element" else _NOTHING, program, _ENTRY)
    )
    declared = re.findall(r"\b(?:int|i?vec[2-6]|float)\s+(\w+Shape)\b", program.text)
    return code, code.names - set(declared)


def _header(description: Description, output: Layout, target: str) -> str:
    head = next((step for step in description.epilogue if isinstance(step, Head)), None)
    is_integer = head.dtype.is_integer if head else output.is_integer
    flags = {
        "GLB_COMPUTE": target == "compute",
        "GLB_VERTEX": target == "vertex",
        "GLB_PROGRAM": description.source is not None,
        "GLB_ELEMENT": description.kind == "element",
        "GLB_SCALAR": description.kind == "scalar",
        "GLB_VECTOR": description.kind == "vector",
        "GLB_BLOCK": description.kind == "block",
        "GLB_EPILOGUE": bool(description.epilogue),
        "GLB_WATCH_LOOPS": description.loop_steps is None and _may_loop_long(description),
        "GLB_GROUP_SIDE": group_side(description),
        "GLB_GROUP_SIZE": description.group_size,
        "BLOCK_TEXELS": description.block_texels,
        "INTEGER_OUTPUT": is_integer,
    }
    lines = [
        f"#version {VERSIONS[target]}",
        *(f"#define {name} {int(value)}" for name, value in flags.items()),
        f"#define Scalar {'int' if is_integer else 'float'}",
        f"#define Texel {texel_type(is_integer)}",
        f"#define GlbStored {texel_type(output.is_integer)}",
        f"#define GLB_POISON {'ivec4(1 << 31)' if output.is_integer else 'vec4(NAN)'}",
    ]
    if description.kind in ("scalar", "vector"):
        lines.append(f"#define Value {'Texel' if description.kind == 'vector' else 'Scalar'}")
    if target == "es":
        types = ("float", "int", "sampler2D", "isampler2D", "sampler2DArray", "isampler2DArray")
        lines += [f"precision highp {kind};" for kind in types]
    return "\n".join(lines)


def _may_loop_long(description: Description) -> bool:
    """Built-in programs declare `loop_steps` unless their loops are short and fixed."""
    source = description.source
    return bool(source and not source.is_builtin and _LOOPS & resolve((source,)).names)


def _store(output: Layout, target: str) -> str:
    """Write `glb_store`. Planes are unrolled because ES allows only constant output indices."""
    kind, prefix = texel_type(output.is_integer), "i" if output.is_integer else ""
    planes = range(output.planes)
    if target not in _STORES_TO_IMAGES:
        outputs = [f"layout(location = {i}) out {kind} glb_output{i};" for i in planes]
        stores = [f"  glb_output{i} = results[{i}];" for i in planes]
    else:
        image = f"{prefix}image2D{'Array' if output.planes > 1 else ''}"
        layout = f"layout(rgba32{prefix or 'f'}, binding = 0)"
        outputs = [f"{layout} writeonly uniform {image} glb_output;"]
        places = [f"ivec3(pixel, {i})" for i in planes] if output.planes > 1 else ["pixel"]
        stores = [f"  imageStore(glb_output, {at}, results[{i}]);" for i, at in enumerate(places)]
    signature = f"void glb_store(ivec2 pixel, {kind} results[BLOCK_TEXELS]) {{"
    return "\n".join([*outputs, signature, *stores, "}"])
