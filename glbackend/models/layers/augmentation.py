"""Layers that vary pictures at random in training, and pass them on otherwise."""

from __future__ import annotations

import math
from collections.abc import Callable

from ... import ops
from ...common.errors import CaptureError, ModelError
from ...common.shapes import as_float
from ...engine import Tensor
from ...engine.watching import is_stand_in
from .config import Config
from .layer import Layer, LayerCall, label, layer, same_mask, spatial
from .operations.arrays import resize
from .resizing import fit_to

Range = tuple[float, float]
Change = Callable[[LayerCall, Tensor], Tensor]

_ONLY_FOR_PREDICTION = (
    *("AugMix", "CutMix", "MixUp", "RandAugment", "RandomColorDegeneration", "RandomColorJitter"),
    *("RandomElasticTransform", "RandomErasing", "RandomGaussianBlur", "RandomGrayscale"),
    *("RandomHue", "RandomInvert", "RandomPerspective", "RandomPosterization"),
    *("RandomSaturation", "RandomSharpness", "RandomShear"),
)


def _in_training(config: Config, change: Change) -> Layer:
    changed = spatial(config, 2, change)
    config.inventory.drawing.append(config.name)
    return Layer(
        lambda call: changed(call) if call.training else call.x,
        same_mask if config.keras < (3, 0) else None,
    )


def _range(config: Config, key: str) -> Range:
    """One number stands for a range from its negative."""
    if not isinstance(value := config.get(key), list):
        value = [-as_float(value, key), value]
    low, high = sorted(as_float(bound, key) for bound in value)
    return low, high


def _draw(call: LayerCall, count: int, bounds: Range) -> Tensor:
    """One number for each picture."""
    low, high = bounds
    return low + (high - low) * ops.random_uniform((count,), seed=call.run.next_seed())


def _warping(config: Config, rows: Callable[[LayerCall, Tensor], list[Tensor | float]]) -> Layer:
    """`rows` gives the two rows of each picture's affine map, about the picture's centre."""
    interpolation = config.choice("interpolation", "bilinear", "nearest")
    fill_mode = config.choice("fill_mode", "reflect", "constant", "wrap", "nearest")
    fill_value = config.number("fill_value", 0)

    def warp(call: LayerCall, x: Tensor) -> Tensor:
        zero = ops.zeros((x.shape[0],))
        a, b, across, c, d, down = (zero + entry for entry in rows(call, x))
        middle_x, middle_y = (x.shape[2] - 1) / 2, (x.shape[1] - 1) / 2
        across += (1 - a) * middle_x - b * middle_y
        down += (1 - d) * middle_y - c * middle_x
        maps = ops.stack([a, b, across, c, d, down, zero, zero], 1)
        return ops.transform(x, maps, interpolation, fill_mode, fill_value)

    return _in_training(config, warp)


@layer("RandomFlip")
def random_flip(config: Config) -> Layer:
    mode = config.choice("mode", "horizontal_and_vertical", "horizontal", "vertical")
    axes = [axis for axis, word in [(1, "vertical"), (2, "horizontal")] if word in mode]

    def flip(call: LayerCall, x: Tensor) -> Tensor:
        for axis in axes:
            chosen = _draw(call, x.shape[0], (0, 1)).reshape(-1, 1, 1, 1) < 0.5
            x = ops.where(chosen, ops.reverse(x, axis), x)
        return x

    return _in_training(config, flip)


@layer("RandomRotation")
def random_rotation(config: Config) -> Layer:
    config.ignore("value_range")  # Keras does not use it
    turns = _range(config, "factor")

    def rows(call: LayerCall, x: Tensor) -> list[Tensor | float]:
        angle = _draw(call, x.shape[0], turns) * (2 * math.pi)
        cos, sin = ops.cos(angle), ops.sin(angle)
        return [cos, -sin, 0, sin, cos, 0]

    return _warping(config, rows)


@layer("RandomTranslation")
def random_translation(config: Config) -> Layer:
    down, across = _range(config, "height_factor"), _range(config, "width_factor")

    def rows(call: LayerCall, x: Tensor) -> list[Tensor | float]:
        count, height, width, _ = x.shape
        return [1, 0, _draw(call, count, across) * -width, 0, 1, _draw(call, count, down) * -height]

    return _warping(config, rows)


@layer("RandomZoom")
def random_zoom(config: Config) -> Layer:
    heights = _range(config, "height_factor")
    widths = _range(config, "width_factor") if config.has("width_factor") else None

    def rows(call: LayerCall, x: Tensor) -> list[Tensor | float]:
        tall = 1 + _draw(call, x.shape[0], heights)
        return [tall if widths is None else 1 + _draw(call, x.shape[0], widths), 0, 0, 0, tall, 0]

    return _warping(config, rows)


@layer("RandomBrightness", "RandomContrast")
def random_tone(config: Config) -> Layer:
    factors = _range(config, "factor")
    darkest, brightest = _range(config, "value_range") if config.has("value_range") else (0, 255)
    if config.kind == "RandomContrast" and isinstance(pair := config.get("factor"), list):
        factors = (-pair[0], pair[1])  # how far it may fall, and how far it may rise

    def change(call: LayerCall, x: Tensor) -> Tensor:
        amount = _draw(call, x.shape[0], factors).reshape(-1, 1, 1, 1)
        if config.kind == "RandomContrast":
            y = x + amount * (x - ops.mean(x, (1, 2), True))
        else:
            y = x + amount * (brightest - darkest)
        return ops.clip_by_value(y, darkest, brightest)

    return _in_training(config, change)


@layer("RandomWidth", "RandomHeight")
def random_size(config: Config) -> Layer:
    """The whole batch gets one new size, which is read back since it is a shape."""
    changes, method = _range(config, "factor"), config.get("interpolation", "bilinear")
    axis = 1 if config.kind == "RandomHeight" else 2

    def stretch(call: LayerCall, x: Tensor) -> Tensor:
        if is_stand_in(change := _draw(call, 1, changes)):
            raise CaptureError(
                "in training its result has a random shape, which jit cannot replay; train "
                "without jit, or vary the sizes before the model"
            )
        scale = 1 + change.item()
        size = [int(x.shape[n] * scale) if n == axis else x.shape[n] for n in (1, 2)]
        return resize(x, size, method)

    return _in_training(config, stretch)


@layer("RandomCrop", *_ONLY_FOR_PREDICTION)
def other_augmentation(config: Config) -> Layer:
    config.ignore(*config.values)  # they say what happens in training, which is refused
    fitted = None
    if config.kind == "RandomCrop" and config.keras < (3, 0):  # Keras 3 passes its input on
        size = config.integer("height"), config.integer("width")
        fitted = spatial(config, 2, lambda _, x: fit_to(x, *size))

    def compute(call: LayerCall) -> Tensor:
        if call.training:
            raise ModelError(f"{label(config)} is supported in prediction, but not in training")
        return call.x if fitted is None else fitted(call)

    return Layer(compute)
