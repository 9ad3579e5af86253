"""Layers that pad, crop or resize the spatial axes."""

from __future__ import annotations

from collections.abc import Callable

from ... import ops
from ...engine import Tensor
from ...errors import ArgumentError
from ...shapes import around_axis, check_rank
from .config import Config
from .layer import Call, Compute, Layer, Margins, layer, spatial


def _on_every_axis(config: Config, margins: Margins) -> Margins:
    return [(0, 0), (0, 0), *margins] if config.channels_first else [(0, 0), *margins, (0, 0)]


@layer("ZeroPadding{}")
def zero_padding(config: Config) -> Layer:
    margins = config.margins("padding", config.rank, 1)
    pairs = _on_every_axis(config, margins)
    return Layer(lambda call: ops.pad(call.input, pairs), padding=(margins, config.channels_first))


@layer("Cropping{}")
def cropping(config: Config) -> Compute:
    pairs = _on_every_axis(config, config.margins("cropping", config.rank, 0))

    def compute(call: Call) -> Tensor:
        x = call.input
        check_rank(x.shape, "its input", len(pairs))
        sizes = [size - sum(pair) for size, pair in zip(x.shape, pairs, strict=True)]
        if min(sizes) < 0:
            raise ArgumentError(f"cannot crop {pairs} from an input of shape {x.shape}")
        return ops.slice(x, [pair[0] for pair in pairs], sizes)

    return compute


@layer("UpSampling{}")
def up_sampling(config: Config) -> Compute:
    factors = config.integers("size", config.rank, 2)
    nearest = config.choice("interpolation", "nearest", "bilinear") == "nearest"

    def enlarge(call: Call, x: Tensor) -> Tensor:
        sizes = [size * factor for size, factor in zip(x.shape[1:-1], factors, strict=True)]
        if len(factors) == 2:
            return (ops.resize_nearest_neighbor if nearest else ops.resize_bilinear)(x, sizes)
        for axis, size in enumerate(sizes, 1):
            before, extent, after = around_axis(x.shape, axis)
            copies = ops.tile(x.reshape(before * extent, 1, after), (1, factors[axis - 1], 1))
            x = copies.reshape((*x.shape[:axis], size, *x.shape[axis + 1 :]))
        return x

    return spatial(config, config.rank, enlarge)


@layer("Resizing")
def resizing(config: Config) -> Compute:
    size = config.integer("height"), config.integer("width")
    nearest = config.choice("interpolation", "bilinear", "nearest") == "nearest"
    resize = ops.resize_nearest_neighbor if nearest else ops.resize_bilinear
    align_corners = not config.flag("crop_to_aspect_ratio")  # all that TF.js makes of it
    return _on_pictures(config, lambda call, x: resize(x, size, align_corners))


@layer("CenterCrop")
def center_crop(config: Config) -> Compute:
    height, width = config.integer("height"), config.integer("width")

    def crop(call: Call, x: Tensor) -> Tensor:
        rows, columns = x.shape[-3] - height, x.shape[-2] - width
        if min(rows, columns) < 0:
            return ops.resize_bilinear(x, (height, width))
        top, left = rows // 2, columns // 2 or columns  # TF.js drops a lone column on the left
        return x[..., top : top + height, left : left + width, :]

    return _on_pictures(config, crop)


def _on_pictures(config: Config, function: Callable[[Call, Tensor], Tensor]) -> Compute:
    """These layers also take one picture without a batch axis."""
    batch = spatial(config, 2, function)
    return lambda call: function(call, call.x) if call.input.ndim == 3 else batch(call)
