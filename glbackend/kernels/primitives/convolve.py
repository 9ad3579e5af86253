"""Convolution over up to three spatial axes, dense or depthwise."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...common.dtypes import FLOAT32
from ...common.shapes import Shape, round_up
from ...common.windows import Geometry
from ...engine import Backend, Tensor
from ...engine.compound import CompoundProgram
from .depthwise import run_depthwise
from .elementwise import fill
from .folded_taps import fold_taps
from .matrix_product import multiply_matrices, padded_as_read
from .product import Product
from .remap import pad_to
from .sliding import as_volume, whole_texels


@dataclass(frozen=True)
class ConvolutionProgram(CompoundProgram):
    """Its inputs are x and the filters. Its padding is zeros, which the shaders supply."""

    output_shape: Shape
    geometry: Geometry

    def run(self, backend: Backend, *inputs: Tensor) -> Tensor:
        x, filters = inputs
        return _run_dense(backend, x, filters, self.geometry)


class Conv2DProgram(ConvolutionProgram):
    """Over one or two spatial axes."""


class Conv3DProgram(ConvolutionProgram):
    """Over three spatial axes."""


class DepthwiseConv2DProgram(ConvolutionProgram):
    """Each channel has filters of its own."""

    def run(self, backend: Backend, *inputs: Tensor) -> Tensor:
        x, filters = inputs
        return run_depthwise(backend, x, filters, self.geometry)


def convolve(backend: Backend, x: Tensor, filters: Tensor, window: Geometry) -> Tensor:
    """Convolve x [batch, *space, in] with filters [*taps, in, out].

    `window.pad_before` may be negative, which crops.
    """
    shape = (x.shape[0], *window.output_size, filters.shape[-1])
    if not x.size or not math.prod(shape):
        return fill(backend, shape, 0, FLOAT32)
    program = Conv3DProgram if len(window.output_size) == 3 else Conv2DProgram
    return backend.run_webgl_program(program(shape, window), [x, filters], FLOAT32)


def convolve_depthwise(backend: Backend, x: Tensor, filters: Tensor, window: Geometry) -> Tensor:
    """Convolve each channel of x [batch, height, width, in] with its own in filters [*taps, out].

    If `in` fills whole texels, `out` may be a multiple of it: several filters in a row.
    Nothing may be empty.
    """
    shape = (x.shape[0], *window.output_size, filters.shape[-1])
    return backend.run_webgl_program(DepthwiseConv2DProgram(shape, window), [x, filters], FLOAT32)


def _run_dense(backend: Backend, x: Tensor, filters: Tensor, geometry: Geometry) -> Tensor:
    *taps, channels, columns = filters.shape
    if _is_plain_product(geometry):
        depth = geometry.taps * channels
        rows = x.read_as((x.size // depth, depth))
        return multiply_matrices(backend, rows, filters.read_as((depth, columns)))
    if folded := fold_taps(backend, x, filters, geometry):
        return _run_dense(backend, *folded)
    x = whole_texels(backend, x)
    product = Product(
        stack=(1, 1, x.shape[0]),
        rows=math.prod(geometry.output_size),
        channel_texels=x.shape[-1] // 4,
        columns=columns,
        volume=as_volume(geometry),
        gathers=padded_as_read(backend, channels % 4 != 0),
    )
    filters = pad_to(backend, filters, (*taps, x.shape[-1], round_up(columns, 4)))
    return product.multiply(backend, x, filters)


def _is_plain_product(geometry: Geometry) -> bool:
    """Whether the windows are the input's own rows: each pixel alone, or the whole image."""
    if any(geometry.pad_before):
        return False
    if geometry.taps == 1 and geometry.output_size == geometry.input_size:
        return geometry.reach == geometry.input_size
    is_whole = math.prod(geometry.output_size) == 1
    return is_whole and geometry.filter_size == geometry.reach == geometry.input_size
