"""Writes the functions through which a program reads its inputs: only those that it names."""

from __future__ import annotations

from collections.abc import Set as AbstractSet
from typing import NamedTuple

from ..errors import ArgumentError
from ..shapes import Shape, broadcast_strides
from .expression import texel_type
from .layout import Layout
from .parameters import Parameter, parameter, sizes

_FIELDS = "xyzwuv"


class Input(NamedTuple):
    shape: Shape
    layout: Layout


class Declarations:
    """The code and parameters gathered for one shader, given the identifiers that it uses."""

    def __init__(self, names: AbstractSet[str], output: Input, vectorized: bool) -> None:
        self.code: list[str] = []
        self.parameters: list[Parameter] = []
        self.samplers: list[str] = []
        self.inline_names: list[str] = []
        self._names = names
        self._vectorized = vectorized
        self._output_shape, self._output_layout = output
        self._add_output()

    def add_input(self, variable: str, shape: Shape, layout: Layout) -> None:
        name = variable[0].upper() + variable[1:]
        texel, scalar = texel_type(layout.is_integer), "int" if layout.is_integer else "float"
        self.code += [
            *self._texel_reader(name, layout),
            f"{scalar} read{name}(int i) {{ return laneOf(read{name}Texel(i >> 2), i); }}",
        ]
        if f"read{name}Here" in self._names:
            # The texel being computed. In a texture as wide as the output, it is at the same pixel.
            direct = f"textureLod(glb_texture{name}, glb_center * glb_scale{name}, 0.0)"
            is_alike = layout.width == self._output_layout.width and layout.planes == 1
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
        if f"get{name}" in self._names or f"read{name}At" in self._names:
            self._add_coordinate_readers(name, scalar, shape)
        if f"get{name}AtOutCoords" in self._names:
            self._add_broadcast_reader(name, shape)
        self._add_shape(f"{variable}Shape", shape)

    def _texel_reader(self, name: str, layout: Layout) -> list[str]:
        head = f"{texel_type(layout.is_integer)} read{name}Texel(int texel) {{"
        if not layout.width:
            self.inline_names.append(value := f"glb_inline{name}")
            return [
                f"{head} return {value if layout.is_integer else f'intBitsToFloat({value})'}; }}"
            ]
        self.samplers.append(sampler := f"glb_texture{name}")
        self.parameters += [
            sizes(f"glb_shift{name}", [layout.width.bit_length() - 1]),
            parameter(f"glb_scale{name}", "float", "vector", (1 / layout.width, 1 / layout.height)),
        ]
        kind = "isampler2D" if layout.is_integer else "sampler2D"
        where = f"glb_locate(texel, glb_shift{name}, glb_scale{name})"
        if layout.planes > 1:
            kind += "Array"
            self.parameters.append(sizes(f"glb_planes{name}", [layout.planes.bit_length() - 1]))
            where = f"{where[:-1]}, glb_planes{name})"
        return [
            f"uniform {kind} {sampler};",
            f"{head} return textureLod({sampler}, {where}, 0.0); }}",
        ]

    def _add_coordinate_readers(self, name: str, scalar: str, shape: Shape) -> None:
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
