"""Convolution over up to three spatial axes, as a blocked product."""

from __future__ import annotations

import math

from ...dtypes import FLOAT32
from ...engine import Backend, Tensor
from ...shapes import round_up, strides_of
from ...windows import Geometry
from .elementwise import fill
from .product import Sweep, block_product
from .remap import pad_to


def convolve(backend: Backend, x: Tensor, filters: Tensor, window: Geometry) -> Tensor:
    """Convolve x [batch, *space, in] with filters [*taps, in, out].

    `window.pad_before` may be negative, which crops.
    """
    batch, channels, columns = x.shape[0], x.shape[-1], filters.shape[-1]
    shape = (batch, *window.output_size, columns)
    if not x.size or not math.prod(shape):
        return fill(backend, shape, 0, FLOAT32)

    # Padding the input costs one light pass, and spares the inner loop every bounds check.
    padded_channels = round_up(channels, 4)
    fits = all(reach <= size for reach, size in zip(window.reach, window.input_size, strict=True))
    if any(window.pad_before) or not fits or padded_channels != channels:
        x = pad_to(backend, x, (batch, *window.reach, padded_channels), (0, *window.pad_before, 0))
    filters = pad_to(backend, filters, (*window.filter_size, padded_channels, round_up(columns, 4)))

    image, *pixels = (stride // 4 for stride in strides_of(x.shape)[:-1])
    outputs = zip(window.output_size, window.strides, pixels, strict=True)
    positions = [Sweep(batch, image), *(Sweep(size, step * pixel) for size, step, pixel in outputs)]
    spread = zip(window.filter_size, window.dilations, pixels, strict=True)
    taps = [Sweep(size, gap * pixel) for size, gap, pixel in spread]
    return block_product(backend, x, filters, positions, taps, columns).view(shape)
