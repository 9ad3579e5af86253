"""Writes the functions through which a program reads its inputs: only those that it names."""

from __future__ import annotations

from collections.abc import Set as AbstractSet
from typing import NamedTuple

from ..errors import ArgumentError
from ..shapes import Shape, broadcast_strides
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


class Declarations:
    """The code and parameters gathered for one shader, given the identifiers that it uses."""

    def __init__(
        self, names: AbstractSet[str], output: Input, *, vectorized: bool, loads_images: bool
    ) -> None:
        self.code: list[str] = []
        self.parameters: list[Parameter] = []
        self.samplers: list[str] = []
        self.inline_names: list[str] = []
        self._names = names
        self._vectorized = vectorized
        self._loads_images = loads_images
        self._output_shape, self._output_layout, _ = output
        self._add_output()

    def add_input(self, variable: str, source: Input) -> None:
        name, layout = capitalized(variable), source.layout
        self.code += self._texel_reader(name, source)
        # In a texture as wide as the output, the texel being computed is at the same pixel.
        is_alike = layout.width == self._output_layout.width and layout.planes == 1
        self._add_readers(name, layout.is_integer, is_alike)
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
        steps, place = [], f"glb_locate(texel, glb_shift{name})"
        if layout.planes > 1:
            self.parameters.append(sizes(f"glb_planes{name}", [layout.planes.bit_length() - 1]))
            place = f"glb_locate(texel, glb_shift{name}, glb_planes{name})"
        if source.blocking:
            steps = self._find_row(name, layout, source.blocking)
            arguments = f"texel, row, matrix, glb_rowSizes{name}, glb_shift{name}, glb_planes{name}"
            place = f"glb_locateInBlock({arguments})"
        prefix, suffix = "i" * layout.is_integer, "2DArray" if layout.planes > 1 else "2D"
        if self._loads_images:
            qualifiers = f"layout({layout.image_format}, binding = {len(self.samplers)}) readonly"
            declaration = f"{qualifiers} uniform {prefix}image{suffix} {texture};"
            fetch = f"imageLoad({texture}, {place})"
        else:
            scale = (1 / layout.width, 1 / layout.height)
            self.parameters.append(parameter(f"glb_scale{name}", "float", "vector", scale))
            declaration = f"uniform {prefix}sampler{suffix} {texture};"
            fetch = f"textureLod({texture}, glb_centerOf({place}, glb_scale{name}), 0.0)"
        return [declaration, head, *steps, f"  return {fetch};", "}"]

    def _find_row(self, name: str, layout: Layout, blocking: Blocking) -> list[str]:
        rows, columns = blocking
        self.parameters += [
            sizes(f"glb_rowSizes{name}", (columns, -rows % layout.planes)),
            sizes(f"glb_rows{name}", [rows]),
        ]
        divide = division_for(layout.width * layout.height * layout.planes)
        return [
            f"  int row = {divide}(texel, glb_rowSizes{name}.x);",
            f"  int matrix = {divide}(row, glb_rows{name});",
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
        if "getOutputCoords" not in self._names:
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
