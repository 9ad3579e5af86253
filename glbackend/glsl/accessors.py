"""Writes the functions through which a program reads its inputs: only those that it names."""

from __future__ import annotations

import math
from collections.abc import Set as AbstractSet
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


@lru_cache(maxsize=1024)
def _scale(name: str, width: int, height: int) -> Parameter:
    return parameter(name, "float", "vector", (1 / width, 1 / height))


class Declarations:
    """The code and parameters gathered for one shader, given the identifiers that it uses."""

    def __init__(
        self,
        names: AbstractSet[str],
        output: Input,
        *,
        vectorized: bool,
        loads_images: bool,
        row_texels: int,
    ) -> None:
        self.code: list[str] = []
        self.parameters: list[Parameter] = []
        self.samplers: list[str] = []
        self.inline_names: list[str] = []
        self._names = names
        self._vectorized = vectorized
        self._loads_images = loads_images
        self._row_texels = row_texels
        self._output_shape, self._output_layout, _ = output
        self._add_output()

    def add_input(self, variable: str, source: Input) -> None:
        name, layout = capitalized(variable), source.layout
        self.code += self._texel_reader(name, source)
        # In a texture as wide as the output, the texel being computed is at the same pixel. For
        # another size that holds only by chance, and would make one more shader.
        is_alike = layout.width == self._output_layout.width and layout.planes == 1
        is_alike = is_alike and math.prod(source.shape) == math.prod(self._output_shape)
        self._add_readers(name, layout.is_integer, is_alike)
        if f"cursorIn{name}" in self._names:
            runs_on = source.blocking and source.blocking.columns % self._row_texels == 0
            self._add_cursor(name, layout.is_integer, bool(runs_on))
        if f"get{name}" in self._names or f"read{name}At" in self._names:
            self._add_coordinate_readers(name, layout.is_integer, source.shape)
        if f"get{name}AtOutCoords" in self._names:
            self._add_broadcast_reader(name, source.shape)
        self._add_shape(f"{variable}Shape", source.shape)

    def add_computed_input(self, variable: str, is_integer: bool) -> None:
        """Declare an input that has no texture, since an expression defines its texels later."""
        name = capitalized(variable)
        self.code.append(f"{texel_type(is_integer)} read{name}Texel(int texel);")
        self._add_readers(name, is_integer, is_alike=False)
        if f"cursorIn{name}" in self._names:
            self._add_cursor(name, is_integer, runs_on=False)

    def _add_readers(self, name: str, is_integer: bool, is_alike: bool) -> None:
        texel, scalar = texel_type(is_integer), "int" if is_integer else "float"
        self.code.append(
            f"{scalar} read{name}(int i) {{ return laneOf(read{name}Texel(i >> 2), i); }}"
        )
        if f"read{name}Here" in self._names:
            direct = f"textureLod(glb_texture{name}, glb_center * glb_scale{name}, 0.0)"
            if self._loads_images:
                direct = f"imageLoad(glb_texture{name}, ivec2(glb_center))"
            value = direct if is_alike else f"read{name}Texel(texel)"
            self.code.append(f"{texel} read{name}Here(int texel) {{ return {value}; }}")
        if f"read{name}Value" in self._names:
            reader = f"read{name}{'Texel' if self._vectorized else ''}"
            self.code.append(f"#define read{name}Value {reader}")
        if f"read{name}Lanes" in self._names:
            lanes = ", ".join(f"read{name}(indices.{lane})" for lane in "xyzw")
            self.code.append(
                f"{texel} read{name}Lanes(ivec4 indices) {{ return {texel}({lanes}); }}"
            )
        if f"read{name}Run" in self._names:
            self.code += [
                f"{texel} read{name}Run(int first) {{",
                f"  {texel} high = read{name}Texel((first + 3) >> 2);",
                f"  return glb_run(read{name}Texel(first >> 2), high, first);",
                "}",
            ]

    def _texel_reader(self, name: str, source: Input) -> list[str]:
        layout = source.layout
        head = f"{texel_type(layout.is_integer)} read{name}Texel(int texel) {{"
        if not layout.width:
            self.inline_names.append(value := f"glb_inline{name}")
            return [
                f"{head} return {value if layout.is_integer else f'intBitsToFloat({value})'}; }}"
            ]
        self.samplers.append(texture := f"glb_texture{name}")
        self.parameters.append(sizes(f"glb_shift{name}", [layout.width.bit_length() - 1]))
        place = f"glb_locate(cursor.x + ahead, glb_shift{name})"
        prefix, suffix = "i" * layout.is_integer, "2D"
        if layout.planes > 1:
            place, suffix = f"ivec3({place}, cursor.y)", "2DArray"
        if self._loads_images:
            qualifiers = f"layout({layout.image_format}, binding = {len(self.samplers)}) readonly"
            declaration = f"{qualifiers} uniform highp {prefix}image{suffix} {texture};"
            fetch = f"imageLoad({texture}, {place})"
        else:
            self.parameters.append(_scale(f"glb_scale{name}", layout.width, layout.height))
            declaration = f"uniform {prefix}sampler{suffix} {texture};"
            fetch = f"textureLod({texture}, glb_centerOf({place}, glb_scale{name}), 0.0)"
        kind = texel_type(layout.is_integer)
        return [
            declaration,
            f"ivec2 glb_find{name}(int texel) {{",
            *self._find_texel(name, source),
            "}",
            f"{kind} glb_fetch{name}(ivec2 cursor, int ahead) {{ return {fetch}; }}",
            f"{head} return glb_fetch{name}(glb_find{name}(texel), 0); }}",
        ]

    def _find_texel(self, name: str, source: Input) -> list[str]:
        """The body of a function that gives a texel's position and its plane."""
        layout, planes = source.layout, f"glb_planes{name}"
        if layout.planes == 1:
            return ["  return ivec2(texel, 0);"]
        self.parameters.append(sizes(planes, [layout.planes.bit_length() - 1]))
        if not source.blocking:
            return [f"  return glb_locate(texel, {planes}).yx;"]
        rows, columns = source.blocking
        self.parameters.append(sizes(f"glb_blocks{name}", (columns, rows, -rows % layout.planes)))
        divide = division_for(layout.width * layout.height * layout.planes)
        return [
            f"  int row = {divide}(texel, glb_blocks{name}.x);",
            f"  int spareRows = {divide}(row, glb_blocks{name}.y) * glb_blocks{name}.z;",
            f"  ivec2 inBlock = glb_locate(row + spareRows, {planes});",
            f"  return ivec2(texel + (inBlock.y - row) * glb_blocks{name}.x, inBlock.x);",
        ]

    def _add_cursor(self, name: str, is_integer: bool, runs_on: bool) -> None:
        """A cursor marks the start of a row of `row_texels`, to read ahead from.

        If such a row `runs_on` within one plane of the texture, it is searched for only once.
        """
        kind = texel_type(is_integer)
        find, read = "ivec2(texel, 0)", f"read{name}Texel(cursor.x + ahead)"
        if runs_on:
            find, read = f"glb_find{name}(texel)", f"glb_fetch{name}(cursor, ahead)"
        self.code += [
            f"ivec2 cursorIn{name}(int texel) {{ return {find}; }}",
            f"{kind} read{name}Ahead(ivec2 cursor, int ahead) {{ return {read}; }}",
        ]

    def _add_coordinate_readers(self, name: str, is_integer: bool, shape: Shape) -> None:
        scalar = "int" if is_integer else "float"
        coordinates = [f"c{axis}" for axis in range(len(shape))]
        index = "c0" if shape else "0"
        if len(shape) > 1:
            self.parameters.append(sizes(f"glb_extents{name}", shape[1:], "array"))
            for axis in range(1, len(shape)):
                index = f"({index}) * glb_extents{name}[{axis - 1}] + c{axis}"
        signature = ", ".join(f"int {coordinate}" for coordinate in coordinates)
        self.code += [
            f"{scalar} read{name}At({signature}) {{ return read{name}({index}); }}",
            f"float get{name}({signature}) {{ return float(read{name}({index})); }}",
        ]

    def _add_broadcast_reader(self, name: str, shape: Shape) -> None:
        output = self._output_shape
        self.code.append(f"float get{name}AtOutCoords() {{")
        if shape == output:
            self.code.append("  int index = glb_outputIndex;")
        else:
            self.parameters += [
                sizes(f"glb_outputExtents{name}", output or (1,), "array"),
                sizes(f"glb_strides{name}", broadcast_strides(shape, output) or (0,), "array"),
            ]
            self.code.append("  int rest = glb_outputIndex, index = 0;")
            self.code += [
                f"  index += splitIndex(rest, glb_outputExtents{name}[{axis}])"
                f" * glb_strides{name}[{axis}];"
                for axis in reversed(range(len(output)))
            ]
        self.code += [f"  return float(read{name}(index));", "}"]

    def _add_output(self) -> None:
        shape = self._output_shape or (1,)
        self._add_shape("outShape", shape)
        has_coordinates = "getOutputCoords" in self._names
        for rank in (5, 6):  # as in TF.js
            if f"ivec{rank}" in self._names or (has_coordinates and rank == len(shape)):
                members = " ".join(f"highp int {field};" for field in _FIELDS[:rank])
                self.code.append(f"struct ivec{rank} {{ {members} }};")
        if not has_coordinates:
            return
        if len(shape) > len(_FIELDS):
            raise ArgumentError(f"getOutputCoords() stops at rank 6, and the output is {shape}")
        self.parameters.append(sizes("glb_outputExtents", shape, "array"))
        kind = f"ivec{len(shape)}" if len(shape) > 1 else "int"
        coordinates = ["rest", *(f"c{axis}" for axis in range(1, len(shape)))]
        self.code += [
            f"{kind} getOutputCoords() {{",
            "  int rest = glb_outputIndex;",
            *(
                f"  int c{axis} = splitIndex(rest, glb_outputExtents[{axis}]);"
                for axis in range(len(shape) - 1, 0, -1)
            ),
            f"  return {kind}({', '.join(coordinates)});",
            "}",
        ]

    def _add_shape(self, name: str, shape: Shape) -> None:
        if name in self._names:
            self.parameters.append(sizes(name, shape or (1,), "array" if shape[4:] else "vector"))
