"""Writes the lines that a shader starts with, and those that store its results."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ..common.dtypes import DType
from .description import Description
from .division import Block, TexelBlocks, Texels
from .expression import Head
from .expression_code import texel_type
from .includes import resolve
from .layout import Layout
from .target import Target

FIRST_GROUP_ROW = "glb_firstGroupRow"  # the uniform at which a band of a compute pass starts
_TEAM_GROUP_SIZE = 128  # the shared sums of so many blocks fit in 16 KB
_LOOPS = frozenset(("for", "while"))


def group_shape(description: Description, target: Target) -> tuple[int, int]:
    """The width and height of a compute shader's work group."""
    if matrix := description.matrix:
        if matrix.tile:
            return matrix.tile.column_blocks, matrix.tile.row_blocks
        return (_TEAM_GROUP_SIZE if matrix.team > 1 else matrix.group_width), 1
    # Squares suit the texture cache. Blocks need many registers each.
    if description.block_texels > 1:
        return 8, 8
    return 16, (16 if target.largest_group >= 256 else 8)


def frame_of(description: Description, output: Layout, target: Target) -> tuple[str, str]:
    return _frame(_Form.of(description, target), Layout(0, 0, *output[2:]), target)


class _Form(NamedTuple):
    """What the top and the outputs of a shader take from its description."""

    division: Texels | type
    block: Block | None
    block_texels: int
    group: tuple[int, int]
    is_tiled: bool
    has_team: bool
    has_strips: bool
    has_body: bool
    is_builtin: bool
    has_epilogue: bool
    head: DType | None  # of the body's result, if an epilogue takes that
    may_loop_long: bool

    @classmethod
    def of(cls, description: Description, target: Target) -> _Form:
        division, matrix = description.division, description.matrix
        heads = [term.dtype for term in description.epilogue if type(term) is Head]
        return cls(
            division if type(division) is Texels else type(division),
            matrix.block if matrix else None,
            description.block_texels,
            group_shape(description, target),
            bool(matrix and matrix.tile),
            bool(matrix and matrix.team > 1),
            bool(matrix and matrix.strip),
            description.body is not None,
            description.is_builtin,
            bool(description.epilogue),
            heads[0] if heads else None,
            _may_loop_long(description),
        )


@lru_cache(maxsize=1024)
def _frame(form: _Form, output: Layout, target: Target) -> tuple[str, str]:
    return _header(form, output, target), _outputs(output, target)


def _header(form: _Form, output: Layout, target: Target) -> str:
    is_integer = form.head.is_integer if form.head else output.is_integer
    division, (group_width, group_height) = form.division, form.group
    flags = {
        "GLB_COMPUTE": target.stage == "compute",
        "GLB_VERTEX": target.stage == "vertex",
        "GLB_DISCARDS": target.discards,
        "GLB_ROLLS_EPILOGUE": target.rolls_epilogue,
        "GLB_CONVERTS_BY_BITS": target.converts_by_bits,
        "GLB_DIVIDES_EXACTLY": target.divides_exactly,
        "GLB_BUILT_IN": form.is_builtin,
        "GLB_PROGRAM": form.has_body,
        "GLB_ELEMENT": division is Texels.BY_ELEMENT,
        "GLB_SCALAR": division is Texels.BY_SCALAR,
        "GLB_VECTOR": division is Texels.BY_VECTOR,
        "GLB_BLOCK": division is TexelBlocks,
        "GLB_EPILOGUE": form.has_epilogue,
        "GLB_WATCH_LOOPS": form.may_loop_long,
        "GLB_GROUP_WIDTH": group_width,
        "GLB_GROUP_HEIGHT": group_height,
        "GLB_TILED": form.is_tiled,
        "GLB_STRIPS": form.has_strips,
        "GLB_TEAMS": form.has_team,
        "BLOCK_TEXELS": form.block_texels,
        "INTEGER_OUTPUT": is_integer,
    }
    if form.block:
        flags["BLOCK_ROWS"], flags["BLOCK_COLUMNS"] = form.block
    lines = [
        target.preamble,
        *(f"#define {name} {int(value)}" for name, value in flags.items()),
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


def _may_loop_long(description: Description) -> bool:
    """Built-in programs declare `loop_steps` unless their loops are short and fixed."""
    body = description.body
    if not body or body.source.is_builtin or body.loop_steps is not None:
        return False
    return bool(_LOOPS & resolve((body.source,)).names)


def _outputs(output: Layout, target: Target) -> str:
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
