"""Layers that pad, crop or resize the spatial axes."""

from __future__ import annotations

from ... import ops
from ...common.errors import ArgumentError
from ...common.shapes import check_rank
from ...engine import Tensor
from .config import Config
from .layer import Compute, Layer, LayerCall, Margins, layer, spatial
from .operations.arrays import repeat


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

    def compute(call: LayerCall) -> Tensor:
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

    def enlarge(call: LayerCall, x: Tensor) -> Tensor:
        if len(factors) == 2:
            sizes = [size * factor for size, factor in zip(x.shape[1:-1], factors, strict=True)]
            if nearest:
                return ops.resize_nearest_neighbor(x, sizes)
            return ops.resize_bilinear(x, sizes, half_pixel_centers=config.by_keras)
        for axis, factor in enumerate(factors, 1):
            x = repeat(x, factor, axis)
        return x

    return spatial(config, config.rank, enlarge)


@layer("Resizing")
def resizing(config: Config) -> Compute:
    height, width = config.integer("height"), config.integer("width")
    nearest = config.choice("interpolation", "bilinear", "nearest") == "nearest"
    resize = ops.resize_nearest_neighbor if nearest else ops.resize_bilinear
    crops = config.flag("crop_to_aspect_ratio")
    config.require(pad_to_aspect_ratio=False, antialias=False)
    config.ignore("fill_mode", "fill_value")  # of that padding

    def compute(call: LayerCall, x: Tensor) -> Tensor:
        source = _crop_to_ratio(x, height, width) if crops else x
        return resize(source, (height, width), half_pixel_centers=True)

    return spatial(config, 2, compute)


@layer("CenterCrop")
def center_crop(config: Config) -> Compute:
    height, width = config.integer("height"), config.integer("width")

    def crop(call: LayerCall, x: Tensor) -> Tensor:
        rows, columns = x.shape[1] - height, x.shape[2] - width
        if min(rows, columns) < 0:
            return fit_to(x, height, width)
        top, left = rows // 2, columns // 2
        if columns == 1 and not config.by_keras:  # TF.js drops a lone column on the left
            left = 1
        return x[:, top : top + height, left : left + width]

    return spatial(config, 2, crop)


def fit_to(x: Tensor, height: int, width: int) -> Tensor:
    """Resize without distorting, by cropping first."""
    source = _crop_to_ratio(x, height, width)
    return ops.resize_bilinear(source, (height, width), half_pixel_centers=True)


def _crop_to_ratio(x: Tensor, height: int, width: int) -> Tensor:
    """The largest central part of each picture that has these proportions."""
    _, rows, columns, _ = x.shape
    kept_rows = min(rows, max(columns * height // width, 1))
    kept_columns = min(columns, max(rows * width // height, 1))
    top, left = (rows - kept_rows) // 2, (columns - kept_columns) // 2
    return x[:, top : top + kept_rows, left : left + kept_columns]
