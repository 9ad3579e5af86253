"""3x3 convolution by Winograd's method, with 16 multiplications for 2x2 pixels instead of 36."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...common.shapes import Shape, ceil_div
from ...common.windows import Geometry
from ...engine import Backend, Tensor
from ...engine.compound import CompoundProgram
from ...glsl import GPGPUProgram, Size
from .matrix_product import multiply_matrices

TERMS = 16

Pair = tuple[int, int]


@dataclass(frozen=True)
class WinogradInputsProgram(GPGPUProgram):
    shader = "convolution/winograd_inputs.glsl"
    variable_names = ("x",)
    output_shape: Shape
    batch: Size[int]
    input_size: Size[Pair]
    pad_before: Size[Pair]
    patch_counts: Size[Pair]
    channel_texels: Size[int]


@dataclass(frozen=True)
class WinogradFiltersProgram(GPGPUProgram):
    shader = "convolution/winograd_filters.glsl"
    variable_names = ("filters",)
    output_shape: Shape
    tap_texels: Size[int]


@dataclass(frozen=True)
class WinogradOutputsProgram(GPGPUProgram):
    shader = "convolution/winograd_outputs.glsl"
    variable_names = ("products",)
    output_shape: Shape
    output_size: Size[Pair]
    patch_counts: Size[Pair]
    channel_texels: Size[int]
    term_texels: Size[int]


@dataclass(frozen=True)
class WinogradProgram(CompoundProgram):
    """Takes a convolution's inputs, if its geometry `fits` and its channels fill whole texels."""

    output_shape: Shape
    geometry: Geometry

    @property
    def fits(self) -> bool:
        window = self.geometry
        return window.filter_size == (3, 3) and window.strides == window.dilations == (1, 1)

    @property
    def patch_counts(self) -> Pair:
        height, width = self.geometry.output_size
        return ceil_div(height, 2), ceil_div(width, 2)

    def run(self, backend: Backend, *inputs: Tensor) -> Tensor:
        (x, filters), window = inputs, self.geometry
        batch, (channels, columns) = x.shape[0], filters.shape[-2:]
        patches = batch * math.prod(self.patch_counts)
        of_inputs = WinogradInputsProgram(
            (TERMS, patches, channels),
            batch=batch,
            input_size=_pair(window.input_size),
            pad_before=_pair(window.pad_before),
            patch_counts=self.patch_counts,
            channel_texels=channels // 4,
        )
        of_filters = WinogradFiltersProgram((TERMS, channels, columns), channels * columns // 4)
        of_products = WinogradOutputsProgram(
            self.output_shape,
            output_size=_pair(window.output_size),
            patch_counts=self.patch_counts,
            channel_texels=columns // 4,
            term_texels=patches * columns // 4,
        )
        products = multiply_matrices(
            backend,
            backend.run_webgl_program(of_inputs, [x]),
            backend.run_webgl_program(of_filters, [filters]),
        )
        return backend.run_webgl_program(of_products, [products])


def _pair(sizes: Shape) -> Pair:
    rows, columns = sizes
    return rows, columns
