"""Gradients of the kernels that sample images at computed positions.

A shader cannot scatter, so each gradient restates its kernel as a `gather` and a weighted sum, and
differentiates that. Positions are in pixels, with centres at whole numbers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from .. import ops
from ..common.dtypes import INT32
from ..common.shapes import Shape
from ..engine import Tensor, backend
from ..engine.autodiff import stop_gradient, vjp
from ..glsl.layout import max_elements
from ..ops.base import run
from .base import Gradients, register_gradient

Padding = Callable[[Tensor, int], Tensor]  # brings positions on an axis of some size back inside

# The weights of four taps under Keys's cubic with a = -0.75, as polynomials in the position's
# fraction. A row holds the taps' coefficients of one power, from the third down.
_CUBIC: list[list[float]] = [
    [-0.75, 1.25, -1.25, 0.75],
    [1.5, -2.25, 1.5, -0.75],
    [-0.75, 0, 0.75, 0],
    [0, 1, 0, 0],
]
_FAR_OUTSIDE = 1e9  # grids are clipped to this, as in image/grid_sample.glsl
_CELL_ELEMENTS_A_TAP = 20  # with more, making the cells costs more than a shorter sort saves
_DIGIT_BASE = 2**15  # a pixel's number is split into two digits of this base


class _Taps(NamedTuple):
    """The pixels that are blended along one axis, and their weights. Both are [..., taps]."""

    pixels: Tensor
    weights: Tensor


@register_gradient("GridSample", inputs_to_save=("images", "grid"))
def grid_sample_grad(dy: Tensor, images: Tensor, grid: Tensor, **attrs: Any) -> Gradients:
    if attrs["mode"] == "nearest":
        return {
            "images": lambda: _uncopy(
                dy, images.shape, lambda numbers: run("GridSample", [numbers, grid], **attrs)
            ),
            "grid": lambda: None,
        }
    margin = 0.0 if attrs["align_corners"] else 0.5
    paddings: dict[str, Padding] = {
        "zeros": _unchanged,
        "border": _clamped,
        "reflection": lambda position, size: _reflected(position, size, margin),
    }
    padding = paddings[attrs["padding_mode"]]

    def sample(images: Tensor, grid: Tensor) -> Tensor:
        taps = []
        coordinates = ops.unstack(ops.clip_by_value(grid, -_FAR_OUTSIDE, _FAR_OUTSIDE), -1)
        for size, coordinate in zip(images.shape[1:-1], reversed(coordinates), strict=True):
            position = (coordinate + 1) * (0.5 * (size - 1) + margin) - margin
            if attrs["mode"] == "bilinear":
                taps.append(_linear_taps(padding(position, size)))
            else:
                pixels, weights = _cubic_taps(position)
                taps.append(_Taps(padding(pixels, size), weights))
        return _blend(images, taps)

    return _pull_back(sample, dy, images=images, grid=grid)


@register_gradient("Transform", inputs_to_save=("image", "transforms"))
def transform_grad(dy: Tensor, image: Tensor, transforms: Tensor, **attrs: Any) -> Gradients:
    if attrs["interpolation"] == "nearest":
        unfilled = {**attrs, "fill_value": 0}
        return {
            "image": lambda: _uncopy(
                dy, image.shape, lambda numbers: run("Transform", [numbers, transforms], **unfilled)
            ),
            "transforms": lambda: None,
        }
    padding = _FILL_MODES[attrs["fill_mode"]]

    def sample(image: Tensor, transforms: Tensor) -> Tensor:
        a, b, c, d, e, f, g, h = ops.unstack(transforms.reshape(transforms.shape[0], 1, 1, 8), -1)
        y, x = ops.range(dy.shape[1])[:, None], ops.range(dy.shape[2])
        depth = g * x + h * y + 1
        has_source = depth != 0
        depth = ops.where(has_source, depth, 1.0)
        positions = zip((d * x + e * y + f, a * x + b * y + c), image.shape[1:3], strict=True)
        taps = [_linear_taps(padding(position / depth, size)) for position, size in positions]
        return ops.where(has_source[..., None], _blend(image, taps, fill=attrs["fill_value"]), 0.0)

    return _pull_back(sample, dy, image=image, transforms=transforms)


@register_gradient("CropAndResize", inputs_to_save=("image", "boxes", "box_ind"))
def crop_and_resize_grad(
    dy: Tensor, image: Tensor, boxes: Tensor, box_ind: Tensor, crop_size: Shape, method: str
) -> Gradients:
    def crop(image: Tensor) -> Tensor:
        return ops.crop_and_resize(image, stop_gradient(boxes), box_ind, crop_size, method)

    if method == "nearest":
        return {"image": lambda: _uncopy(dy, image.shape, crop), "boxes": lambda: None}

    def taps_between(start: Tensor, stop: Tensor, axis: int) -> _Taps:
        steps, last = dy.shape[axis] - 1, image.shape[axis] - 1
        shares = ops.range(steps + 1) / steps if steps else ops.fill(1, 0.5)
        position = (start + (stop - start) * (shares[:, None] if axis == 1 else shares)) * last
        # A box on the last pixel can only move inwards, so it takes the slope on that side.
        return _linear_taps(position, last_start=max(last - 1, 0))

    def sample(image: Tensor, boxes: Tensor) -> Tensor:
        top, left, bottom, right = ops.unstack(boxes.reshape(box_ind.size, 1, 1, 4), -1)
        taps = [taps_between(top, bottom, 1), taps_between(left, right, 2)]
        # The kernel itself says which samples were inside, since rounding decides it at an edge.
        inside = crop(ops.ones((*image.shape[:3], 1))) > 0
        return ops.where(inside, _blend(image, taps, items=box_ind), 0.0)

    return _pull_back(sample, dy, image=image, boxes=boxes)


@register_gradient("RotateWithOffset", shapes_to_save=("image",))
def rotate_with_offset_grad(dy: Tensor, image_shape: Shape, radians: Any, center: Any) -> Gradients:
    def rotate(numbers: Tensor) -> Tensor:
        return ops.rotate_with_offset(numbers, radians, 0, center)

    return {"image": lambda: _uncopy(dy, image_shape, rotate)}


def _uncopy(dy: Tensor, shape: Shape, copy: Callable[[Tensor], Tensor]) -> Tensor | None:
    """The gradient of `copy`, which copies pixels from images of `shape` and gives 0 elsewhere.

    It is run on the pixels' numbers, so that ties break exactly as they did.
    """
    pixels = math.prod(shape[:-1])
    if not dy.size or not pixels:
        return None
    # Each number travels as two channels, because float32 holds whole numbers only up to 2^24.
    numbers = ops.range(1, pixels + 1, dtype=INT32).reshape(shape[:-1])
    halves = copy(ops.stack([numbers // _DIGIT_BASE, numbers % _DIGIT_BASE], -1).astype("float32"))
    high, low = ops.unstack(halves.astype(INT32), -1)
    return ops.unsorted_segment_sum(dy, high * _DIGIT_BASE + low - 1, pixels).reshape(shape)


def _pull_back(sample: Callable[..., Tensor], dy: Tensor, **inputs: Tensor) -> Gradients:
    """Each input is differentiated alone, since the image's gradient is dear and often unwanted."""

    def gradient(name: str) -> Tensor | None:
        if not dy.size:
            return None
        _, pullback = vjp(lambda value: sample(**{**inputs, name: value}), inputs[name])
        found: Tensor = pullback(dy)[0]
        return found

    return {name: partial(gradient, name) for name in inputs}


def _blend(
    images: Tensor, axes: Sequence[_Taps], *, items: Tensor | None = None, fill: float = 0.0
) -> Tensor:
    """Sum every combination of the axes' taps. `items` says which image each result comes from."""
    weights, channels = ops.ones(1), images.shape[-1]
    for taps in axes:
        weights = _joined(weights[..., None] * taps.weights[..., None, :])
    places = [taps.pixels for taps in axes]
    if all(pixels.shape[-1] == 2 for pixels in places) and _suits_cells(images, weights):
        # The gradient sorts its indices, so gather all of a point's taps with one.
        images, places = _cells_of(images, fill), [pixels[..., 1:] for pixels in places]

    items = ops.range(images.shape[0], dtype=INT32) if items is None else items
    index = items.reshape(items.size, *[1] * (len(axes) + 1))
    for size, place in zip(images.shape[1:-1], places, strict=True):
        pixels = ops.clip_by_value(place, -1, size).astype(INT32)[..., None, :]
        index = index[..., None]
        inside = (index >= 0) & (pixels >= 0) & (pixels < size)
        index = _joined(ops.where(inside, index * size + pixels, -1))
    values = ops.gather(images.reshape(math.prod(images.shape[:-1]), images.shape[-1]), index)
    if fill:
        values = ops.where(index[..., None] >= 0, values, fill)
    values = values.reshape(*index.shape[:-1], weights.shape[-1], channels)
    return ops.sum(values * weights[..., None], -2)


def _suits_cells(images: Tensor, weights: Tensor) -> bool:
    batch, *size, channels = images.shape
    elements = batch * math.prod(2 * (extent + 1) for extent in size) * channels
    most = max_elements(backend().device_profile.capabilities.max_side)
    return elements <= _CELL_ELEMENTS_A_TAP * weights.size and elements <= most


def _cells_of(images: Tensor, fill: float) -> Tensor:
    """Cell `i` of an axis lies between pixels `i - 1` and `i`. Its corners become channels."""
    for axis in reversed(range(1, images.ndim - 1)):
        sides = [
            [margins if other == axis else (0, 0) for other in range(images.ndim)]
            for margins in ((1, 0), (0, 1))
        ]
        images = ops.concat([ops.pad(images, side, fill) for side in sides], -1)
    return images


def _joined(x: Tensor) -> Tensor:
    return x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1])


def _linear_taps(position: Tensor, last_start: float = math.inf) -> _Taps:
    start = ops.minimum(ops.floor(stop_gradient(position)), last_start)[..., None]
    fraction = position[..., None] - start
    return _Taps(ops.add(start, [0.0, 1.0]), ops.where([True, False], 1 - fraction, fraction))


def _cubic_taps(position: Tensor) -> _Taps:
    start = ops.floor(stop_gradient(position))[..., None]
    weights = ops.zeros(4)
    for coefficients in _CUBIC:
        weights = ops.add(weights * (position[..., None] - start), coefficients)
    return _Taps(ops.add(start, [-1.0, 0.0, 1.0, 2.0]), weights)


def _unchanged(position: Tensor, size: int) -> Tensor:
    return position


def _clamped(position: Tensor, size: int) -> Tensor:
    """As in PyTorch, a position exactly on the edge has no slope."""
    edge = ops.clip_by_value(stop_gradient(position), 0, size - 1)
    return ops.where((position > 0) & (position < size - 1), position, edge)


def _reflected(position: Tensor, size: int, margin: float = 0.5) -> Tensor:
    period, offset = max(2 * (size - 1 + 2 * margin), 1), position + margin
    return _clamped(ops.abs(offset - period * ops.round(offset / period)) - margin, size)


def _wrapped(position: Tensor, size: int) -> Tensor:
    """As `wrapFill` in image/transform.glsl."""
    repeats = ops.floor(ops.abs(position) / max(size - 1, 1))
    shift = ops.where(position < 0, repeats + 1, ops.where(position > size - 1, -repeats, 0.0))
    return _clamped(position + size * shift, size)


_FILL_MODES: dict[str, Padding] = {
    "constant": _unchanged,
    "nearest": _clamped,
    "reflect": _reflected,
    "wrap": _wrapped,
}
