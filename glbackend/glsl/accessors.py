"""Writes the functions through which a program reads its inputs: only those that it names."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

from ..common.errors import ArgumentError
from ..common.shapes import Shape, broadcast_strides
from .expression_code import texel_type
from .layout import Blocking, Layout
from .parameters import Parameter, parameter, sizes
from .view_code import division_for

_FIELDS = "xyzwuv"


class Input(NamedTuple):
    shape: Shape
    layout: Layout
    blocking: Blocking | None = None


def capitalized(variable: str) -> str:
    return variable[0].upper() + variable[1:]


class Reading(NamedTuple):
    """How a shader reads a texture. With the names that it uses, this decides the accessors."""

    is_integer: bool
    is_inline: bool = False
    image: str = ""  # its layout qualifiers, if it is read as an image
    has_planes: bool = False
    block_division: str = ""  # the function that divides its indices, if it is stored in blocks
    is_alike: bool = False  # the texel being computed is at the same pixel here as in the output
    runs_on: bool = False  # a row that a cursor moves along lies within one plane
    rank: int = 0  # if the program reads by coordinates
    broadcast_rank: int | None = None  # the output's, if the program reads this broadcast to it


class Declarations:
    """The code and parameters gathered for one shader, given the identifiers that it uses."""

    def __init__(
        self,
        names: frozenset[str],
        output: Input,
        *,
        vectorized: bool,
        loads_images: bool,
        row_texels: int,
    ) -> None:
        self.parameters: list[Parameter] = []
        self.samplers: list[str] = []
        self.inline_names: list[str] = []
        self._names = names
        self._vectorized = vectorized
        self._loads_images = loads_images
        self._row_texels = row_texels
        self._output_shape, self._output_layout, _ = output
        self._output_size = math.prod(self._output_shape)
        self.code = [self._output_code()]

    def add_input(self, variable: str, source: Input) -> None:
        (shape, layout, blocking), name = source, capitalized(variable)
        image = division = ""
        if not layout.width:
            self.inline_names.append(f"glb_inline{name}")
        else:
            self.samplers.append(f"glb_texture{name}")
            self.parameters += _texture_parameters(name, layout, blocking, self._loads_images)
            if self._loads_images:
                image = f"{layout.image_format}, binding = {len(self.samplers)}"
            if blocking:
                division = division_for(layout.width * layout.height * layout.planes)
        # In a texture as wide as the output, the texel being computed is at the same pixel. For
        # another size that holds only by chance, and would make one more shader.
        is_alike = layout.width == self._output_layout.width and layout.planes == 1
        reading = Reading(
            layout.is_integer,
            not layout.width,
            image,
            layout.planes > 1,
            division,
            is_alike and math.prod(shape) == self._output_size,
            bool(blocking and blocking.columns % self._row_texels == 0),
            *self._add_coordinates(variable, shape),
        )
        self.code.append(_accessors(name, reading, self._names, self._vectorized))

    def add_computed_input(self, variable: str, is_integer: bool) -> None:
        """Declare an input that has no texture, since an expression defines its texels later."""
        name, reading = capitalized(variable), Reading(is_integer)
        declaration = f"{texel_type(is_integer)} read{name}Texel(int texel);"
        self.code += [declaration, *_readers(name, reading, self._names, self._vectorized)]

    def _add_coordinates(self, variable: str, shape: Shape) -> tuple[int, int | None]:
        """Add the parameters that TF.js's accessors need, and return a `Reading`'s ranks."""
        name, output = capitalized(variable), self._output_shape
        by_coordinates, is_broadcast, has_shape = _dialect_uses(variable, self._names)
        if by_coordinates and len(shape) > 1:
            self.parameters.append(sizes(f"glb_extents{name}", shape[1:], "array"))
        if is_broadcast := is_broadcast and shape != output:
            self.parameters += [
                sizes(f"glb_outputExtents{name}", output or (1,), "array"),
                sizes(f"glb_strides{name}", broadcast_strides(shape, output) or (0,), "array"),
            ]
        if has_shape:
            self._add_shape(f"{variable}Shape", shape)
        return len(shape) * by_coordinates, len(output) if is_broadcast else None

    def _output_code(self) -> str:
        shape = self._output_shape or (1,)
        if "outShape" in self._names:
            self._add_shape("outShape", shape)
        if "getOutputCoords" not in self._names:
            return _output_accessors(0, self._names)
        if len(shape) > len(_FIELDS):
            raise ArgumentError(f"getOutputCoords() stops at rank 6, and the output is {shape}")
        self.parameters.append(sizes("glb_outputExtents", shape, "array"))
        return _output_accessors(len(shape), self._names)

    def _add_shape(self, name: str, shape: Shape) -> None:
        self.parameters.append(sizes(name, shape or (1,), "array" if shape[4:] else "vector"))


@lru_cache(maxsize=4096)
def _texture_parameters(
    name: str, layout: Layout, blocking: Blocking | None, is_image: bool
) -> list[Parameter]:
    found = [sizes(f"glb_shift{name}", [layout.width.bit_length() - 1])]
    if not is_image:
        scale = 1 / layout.width, 1 / layout.height
        found.append(parameter(f"glb_scale{name}", "float", "vector", scale))
    if layout.planes > 1:
        found.append(sizes(f"glb_planes{name}", [layout.planes.bit_length() - 1]))
        if blocking:
            rows, columns = blocking
            found.append(sizes(f"glb_blocks{name}", (columns, rows, -rows % layout.planes)))
    return found


@lru_cache(maxsize=4096)
def _dialect_uses(variable: str, names: frozenset[str]) -> tuple[bool, bool, bool]:
    name = capitalized(variable)
    by_coordinates = f"get{name}" in names or f"read{name}At" in names
    return by_coordinates, f"get{name}AtOutCoords" in names, f"{variable}Shape" in names


@lru_cache(maxsize=4096)
def _accessors(name: str, reading: Reading, names: frozenset[str], vectorized: bool) -> str:
    lines = [*_texel_reader(name, reading), *_readers(name, reading, names, vectorized)]
    if f"get{name}" in names or f"read{name}At" in names:
        lines += _coordinate_readers(name, reading)
    if f"get{name}AtOutCoords" in names:
        lines += _broadcast_reader(name, reading.broadcast_rank)
    return "\n".join(lines)


def _texel_reader(name: str, reading: Reading) -> list[str]:
    kind, texture = texel_type(reading.is_integer), f"glb_texture{name}"
    head = f"{kind} read{name}Texel(int texel) {{"
    if reading.is_inline:
        value = f"glb_inline{name}"
        return [f"{head} return {value if reading.is_integer else f'intBitsToFloat({value})'}; }}"]
    place = f"glb_locate(cursor.x + ahead, glb_shift{name})"
    prefix, suffix = "i" * reading.is_integer, "2D"
    if reading.has_planes:
        place, suffix = f"ivec3({place}, cursor.y)", "2DArray"
    if reading.image:
        qualifiers = f"layout({reading.image}) readonly"
        declaration = f"{qualifiers} uniform highp {prefix}image{suffix} {texture};"
        fetch = f"imageLoad({texture}, {place})"
    else:
        declaration = f"uniform {prefix}sampler{suffix} {texture};"
        fetch = f"textureLod({texture}, glb_centerOf({place}, glb_scale{name}), 0.0)"
    return [
        declaration,
        f"ivec2 glb_find{name}(int texel) {{",
        *_find_texel(name, reading),
        "}",
        f"{kind} glb_fetch{name}(ivec2 cursor, int ahead) {{ return {fetch}; }}",
        f"{head} return glb_fetch{name}(glb_find{name}(texel), 0); }}",
    ]


def _find_texel(name: str, reading: Reading) -> list[str]:
    """The body of a function that gives a texel's position and its plane."""
    planes, divide = f"glb_planes{name}", reading.block_division
    if not reading.has_planes:
        return ["  return ivec2(texel, 0);"]
    if not divide:
        return [f"  return glb_locate(texel, {planes}).yx;"]
    return [
        f"  int row = {divide}(texel, glb_blocks{name}.x);",
        f"  int spareRows = {divide}(row, glb_blocks{name}.y) * glb_blocks{name}.z;",
        f"  ivec2 inBlock = glb_locate(row + spareRows, {planes});",
        f"  return ivec2(texel + (inBlock.y - row) * glb_blocks{name}.x, inBlock.x);",
    ]


def _readers(name: str, reading: Reading, names: frozenset[str], vectorized: bool) -> list[str]:
    """The accessors that are written in terms of `read<name>Texel`."""
    texel, scalar = texel_type(reading.is_integer), "int" if reading.is_integer else "float"
    lines = [f"{scalar} read{name}(int i) {{ return laneOf(read{name}Texel(i >> 2), i); }}"]
    if f"read{name}Here" in names:
        direct = f"textureLod(glb_texture{name}, glb_centerOf(glb_pixel, glb_scale{name}), 0.0)"
        if reading.image:
            direct = f"imageLoad(glb_texture{name}, glb_pixel)"
        value = direct if reading.is_alike else f"read{name}Texel(texel)"
        lines.append(f"{texel} read{name}Here(int texel) {{ return {value}; }}")
    if f"read{name}Value" in names:
        lines.append(f"#define read{name}Value read{name}{'Texel' if vectorized else ''}")
    if f"read{name}Lanes" in names:
        lanes = ", ".join(f"read{name}(indices.{lane})" for lane in "xyzw")
        lines.append(f"{texel} read{name}Lanes(ivec4 indices) {{ return {texel}({lanes}); }}")
    if f"read{name}Run" in names:
        lines += [
            f"{texel} read{name}Run(int first) {{",
            f"  {texel} high = read{name}Texel((first + 3) >> 2);",
            f"  return glb_run(read{name}Texel(first >> 2), high, first);",
            "}",
        ]
    if f"cursorIn{name}" in names:
        lines += _cursor(name, reading)
    return lines


def _cursor(name: str, reading: Reading) -> list[str]:
    """A cursor marks the start of a row to read ahead from, which is searched for only once."""
    find, read = "ivec2(texel, 0)", f"read{name}Texel(cursor.x + ahead)"
    if reading.runs_on:
        find, read = f"glb_find{name}(texel)", f"glb_fetch{name}(cursor, ahead)"
    kind = texel_type(reading.is_integer)
    return [
        f"ivec2 cursorIn{name}(int texel) {{ return {find}; }}",
        f"{kind} read{name}Ahead(ivec2 cursor, int ahead) {{ return {read}; }}",
    ]


def _coordinate_readers(name: str, reading: Reading) -> list[str]:
    scalar, index = "int" if reading.is_integer else "float", "c0" if reading.rank else "0"
    for axis in range(1, reading.rank):
        index = f"({index}) * glb_extents{name}[{axis - 1}] + c{axis}"
    signature = ", ".join(f"int c{axis}" for axis in range(reading.rank))
    return [
        f"{scalar} read{name}At({signature}) {{ return read{name}({index}); }}",
        f"float get{name}({signature}) {{ return float(read{name}({index})); }}",
    ]


def _broadcast_reader(name: str, rank: int | None) -> list[str]:
    steps = ["  int index = glb_outputIndex;"]
    if rank is not None:
        steps = ["  int rest = glb_outputIndex, index = 0;"]
        steps += [
            f"  index += splitIndex(rest, glb_outputExtents{name}[{axis}])"
            f" * glb_strides{name}[{axis}];"
            for axis in reversed(range(rank))
        ]
    return [f"float get{name}AtOutCoords() {{", *steps, f"  return float(read{name}(index));", "}"]


@lru_cache(maxsize=1024)
def _output_accessors(rank: int, names: frozenset[str]) -> str:
    """`rank` is 0 unless the program asks for its coordinates."""
    lines = [
        f"struct ivec{size} {{ {' '.join(f'highp int {field};' for field in _FIELDS[:size])} }};"
        for size in (5, 6)  # as in TF.js
        if f"ivec{size}" in names or size == rank
    ]
    if rank:
        kind = f"ivec{rank}" if rank > 1 else "int"
        lines += [
            f"{kind} getOutputCoords() {{",
            "  int rest = glb_outputIndex;",
            *(
                f"  int c{axis} = splitIndex(rest, glb_outputExtents[{axis}]);"
                for axis in range(rank - 1, 0, -1)
            ),
            f"  return {kind}({', '.join(['rest', *(f'c{axis}' for axis in range(1, rank))])});",
            "}",
        ]
    return "\n".join(lines)
