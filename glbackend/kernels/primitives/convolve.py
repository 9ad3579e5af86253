"""Convolution over up to three spatial axes, dense or depthwise."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...common.dtypes import FLOAT32
from ...common.shapes import round_up
from ...common.windows import Geometry
from ...engine import Backend, Tensor
from .depthwise import run_depthwise
from .elementwise import fill
from .folded_taps import fold_taps
from .matrix_product import MatrixProduct, padded_as_read
from .product import Product
from .remap import pad_to
from .sliding import as_volume, whole_texels


@dataclass(frozen=True)
class Convolution:
    """Its padding is zeros, which the programs supply themselves."""

    geometry: Geometry
    depthwise: bool = False

    def run(self, backend: Backend, *inputs: Tensor) -> Tensor:
        (x, filters), geometry = inputs, self.geometry
        if self.depthwise:
            return run_depthwise(backend, x, filters, geometry)
        *taps, channels, columns = filters.shape
        if _is_plain_product(geometry):
            depth = geometry.taps * channels
            matrices = x.view((x.size // depth, depth)), filters.view((depth, columns))
            return MatrixProduct(FLOAT32).run(backend, *matrices)
        if folded := fold_taps(backend, x, filters, geometry):
            return Convolution(folded.geometry).run(backend, folded.x, folded.filters)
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
        return product.run(backend, x, filters)


def convolve(backend: Backend, x: Tensor, filters: Tensor, window: Geometry) -> Tensor:
    """Convolve x [batch, *space, in] with filters [*taps, in, out].

    `window.pad_before` may be negative, which crops.
    """
    shape = (x.shape[0], *window.output_size, filters.shape[-1])
    if not x.size or not math.prod(shape):
        return fill(backend, shape, 0, FLOAT32)
    return backend.run_operation(Convolution(window), [x, filters], shape, FLOAT32)


def convolve_depthwise(backend: Backend, x: Tensor, filters: Tensor, window: Geometry) -> Tensor:
    """Convolve each channel of x [batch, height, width, in] with its own in filters [*taps, out].

    If `in` fills whole texels, `out` may be a multiple of it: several filters in a row.
    Nothing may be empty.
    """
    shape = (x.shape[0], *window.output_size, filters.shape[-1])
    return backend.run_operation(Convolution(window, depthwise=True), [x, filters], shape, FLOAT32)


def _is_plain_product(geometry: Geometry) -> bool:
    """Whether the windows are the input's own rows: each pixel alone, or the whole image."""
    is_pointwise = geometry.taps == 1 and geometry.output_size == geometry.input_size
    is_whole = geometry.filter_size == geometry.input_size and math.prod(geometry.output_size) == 1
    fits = geometry.reach == geometry.input_size and not any(geometry.pad_before)
    return fits and (is_pointwise or is_whole)
