"""Resize in every mode.

Resizing is separable. For each axis a table, made on the host from the sizes alone, says which
inputs each output mixes and by how much. The usual modes of images go to the resize kernels.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .... import ops
from ....common.dtypes import FLOAT32, INT32, Array, DType
from ....common.errors import ArgumentError
from ....common.shapes import Shape, as_axis, as_shape
from ....common.symbols import derive, smallest
from ....engine import backend, tensor
from ...runtime import Value, dtype_of
from ...runtime.needs import Ints, OnHost
from ..elements import bounds_of, is_narrow
from ..nodes import OnnxNode
from .registry import EVERY, operation
from .windows import channels_first, channels_last


class _Stretch(NamedTuple):
    """What happens to one axis. `start` and `end` bound the region of interest, from 0 to 1."""

    old: int
    new: int
    scale: float
    start: float = 0.0
    end: float = 1.0


def _symmetric(places: Array, axis: _Stretch) -> Array:
    scale = places.dtype.type(axis.scale)  # rounded where ONNX Runtime rounds
    offset = axis.old / 2 * (1 - axis.new / (axis.old * scale))
    return np.asarray(offset + (places.astype(float) + 0.5) / scale - 0.5, places.dtype)


def _corners(places: Array, axis: _Stretch) -> Array:
    return places * (axis.old - 1) / (axis.new - 1) if axis.new > 1 else places * 0


def _cropped(places: Array, axis: _Stretch) -> Array:
    shares = places / (axis.new - 1) if axis.new > 1 else places + 0.5
    return (axis.start + shares * (axis.end - axis.start)) * (axis.old - 1)


# Where each output's centre falls in the input.
_TRANSFORMS: dict[str, Callable[[Array, _Stretch], Array]] = {
    "half_pixel": lambda places, axis: (places + 0.5) / axis.scale - 0.5,
    "half_pixel_symmetric": _symmetric,
    "pytorch_half_pixel": lambda places, axis: ((places + 0.5) / axis.scale - 0.5) * (axis.new > 1),
    "align_corners": _corners,
    "asymmetric": lambda places, axis: places / axis.scale,
    "tf_half_pixel_for_nn": lambda places, axis: (places + 0.5) / axis.scale,
    "tf_crop_and_resize": _cropped,
}
_TIE = 1e-6  # as in ONNX Runtime, a place this near the middle of two pixels is a tie


def _rounded(places: Array, tie: Callable[[Array], Array]) -> Array:
    return np.where(np.abs(places - np.floor(places) - 0.5) <= _TIE, tie(places), np.rint(places))


_ROUNDING: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": partial(_rounded, tie=np.floor),
    "round_prefer_ceil": partial(_rounded, tie=np.ceil),
    "floor": np.floor,
    "ceil": np.ceil,
}
_CHOICES = {
    "mode": ("nearest", "linear", "cubic"),
    "coordinate_transformation_mode": _TRANSFORMS,
    "nearest_mode": _ROUNDING,
    "keep_aspect_ratio_policy": ("stretch", "not_larger", "not_smaller"),
}


class _Sampling(NamedTuple):
    mode: str
    transform: str
    nearest_mode: str = ""  # before opset 11: down when enlarging, and up when shrinking
    cubic_coeff_a: float = -0.75
    antialias: int = 0
    exclude_outside: int = 0
    extrapolation_value: float = 0.0

    def centres(self, axis: _Stretch) -> Array:
        """Nearest sampling is done in float32, so that ties fall as in ONNX Runtime."""
        places = np.arange(axis.new, dtype=np.float32 if self.mode == "nearest" else np.float64)
        return _TRANSFORMS[self.transform](places, axis)

    def nearest(self, axis: _Stretch) -> Array:
        rounding = self.nearest_mode or ("ceil" if axis.scale < 1 else "floor")
        rounded = _ROUNDING[rounding](self.centres(axis))
        return np.nan_to_num(rounded).clip(0, axis.old - 1).astype(np.int32)

    def sharpness(self, axis: _Stretch) -> float:
        return smallest(axis.scale, 1) if self.antialias else 1

    def reach(self, axis: _Stretch) -> int:
        """Half the number of inputs that an output mixes."""
        return math.ceil((2 if self.mode == "cubic" else 1) / self.sharpness(axis))

    def taps(self, axis: _Stretch) -> tuple[Array, Array]:
        """The inputs that each output mixes, and their weights: both [outputs, taps]."""
        sharpness, reach = self.sharpness(axis), self.reach(axis)
        centres = self.centres(axis)[:, None].clip(-reach, axis.old + reach)
        places = np.floor(centres) + np.arange(1 - reach, reach + 1)
        d, a = np.abs(places - centres) * sharpness, self.cubic_coeff_a
        if self.mode == "cubic":
            near, far = ((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
            weights = np.where(d <= 1, near, far) * (d < 2)
        else:
            weights = np.maximum(1 - d, 0)
        if self.exclude_outside:
            weights *= (places >= 0) & (places < axis.old)
        totals = weights.sum(1, keepdims=True)
        return places.clip(0, axis.old - 1).astype(np.int32), weights / np.where(totals, totals, 1)


@operation("Resize", choices=_CHOICES, fixed=EVERY[1:])
def resize(
    x: Value,
    roi: OnHost | None = None,
    scales: OnHost | None = None,
    sizes: Ints | None = None,
    *,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    antialias: int = 0,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
    node: OnnxNode,
) -> Any:
    if node.opset < 11:  # it has no region of interest, so its second input is the scales
        return upsample(x, roi, mode=mode, node=node)
    transform = coordinate_transformation_mode
    places = [as_axis(axis, x.ndim) for axis in axes or range(x.ndim)]
    olds = [x.shape[place] for place in places]
    if sizes:
        stretches = _to_sizes(olds, as_shape(sizes, "sizes"), keep_aspect_ratio_policy)
    else:
        stretches = _by_scales(olds, scales)
    if transform == "tf_crop_and_resize":
        if roi is None or roi.size != 2 * len(places) or not np.isfinite(roi).all():
            raise ArgumentError(f"roi must hold a start and an end for {len(places)} axes")
        regions = zip(stretches, *roi.reshape(2, -1).tolist(), strict=True)
        stretches = [axis._replace(start=start, end=end) for axis, start, end in regions]
    options = (cubic_coeff_a, antialias, exclude_outside, extrapolation_value)
    sampling = _Sampling(mode, transform, nearest_mode, *options)
    return _resample(x, dict(zip(places, stretches, strict=True)), sampling, node)


@operation("Upsample", choices={"mode": ("nearest", "linear")}, fixed=EVERY[1:])
def upsample(x: Value, scales: OnHost | None, *, mode: str = "nearest", node: OnnxNode) -> Any:
    stretches = dict(enumerate(_by_scales(x.shape, scales)))
    return _resample(x, stretches, _Sampling(mode, "asymmetric"), node)


def _by_scales(olds: Sequence[int], scales: Any) -> list[_Stretch]:
    """`scales` is an input, or else the tuple of Upsample's old attribute."""
    factors = np.array(() if scales is None else scales, np.float32).ravel()
    if len(factors) != len(olds) or not ((factors > 0) & (factors < 2**31)).all():
        raise ArgumentError(f"expected {len(olds)} sizes or positive scales, got {factors}")
    return [
        _Stretch(old, derive(_scaled, old, f), float(f))
        for old, f in zip(olds, factors, strict=True)
    ]


def _scaled(size: int, factor: np.float32) -> int:
    return int(size * factor)


def _to_sizes(olds: Sequence[int], sizes: Sequence[int], policy: str) -> list[_Stretch]:
    if len(sizes) != len(olds):
        raise ArgumentError(f"expected {len(olds)} sizes, got {sizes}")
    scales = [new / old if old else 1.0 for old, new in zip(olds, sizes, strict=True)]
    if policy == "stretch":
        return [_Stretch(*axis) for axis in zip(olds, sizes, scales, strict=True)]
    scale = min(scales) if policy == "not_larger" else max(scales)
    return [_Stretch(old, int(old * scale + 0.5), scale) for old in olds]


def _resample(x: Value, axes: dict[int, _Stretch], sampling: _Sampling, node: OnnxNode) -> Any:
    shape: list[int] = [axes[p].new if p in axes else size for p, size in enumerate(x.shape)]
    backend().check_size(*(size or 1 for size in shape))
    if 0 in shape:
        return ops.zeros(shape, dtype_of(x))
    if not x.size:
        raise ArgumentError(f"cannot resize the empty shape {x.shape} to {shape}")
    changed = {p: a for p, a in axes.items() if a != _Stretch(a.old, a.old, 1.0)}
    y = _by_kernel(x, changed, sampling)
    if y is None:
        y = tensor(x)
        for place, axis in sorted(changed.items(), key=lambda item: item[1].scale):
            y = _by_table(y, place, axis, sampling)
    for place, axis in changed.items() if sampling.transform == "tf_crop_and_resize" else ():
        centres = sampling.centres(axis).reshape(-1, *[1] * (x.ndim - place - 1))
        y = ops.where((centres >= 0) & (centres <= axis.old - 1), y, sampling.extrapolation_value)
    if y.dtype is FLOAT32 and is_narrow(node.output_type):
        y = ops.clip_by_value(ops.round(y), *bounds_of(node.output_type))
    return tensor(y, dtype_of(x))


def _by_table(x: Any, place: int, axis: _Stretch, sampling: _Sampling) -> Any:
    def table(shape: Shape, column: int, dtype: DType) -> Any:
        backend().check_size(*shape)
        return backend().upload_computed(partial(_table, sampling, column), axis, shape, dtype)

    if sampling.mode == "nearest":
        return ops.gather(x, table((axis.new,), 0, INT32), place)
    shape = axis.new, 2 * sampling.reach(axis)
    weights = table((*shape, *[1] * (x.ndim - place - 1)), 1, FLOAT32)
    return ops.sum(ops.gather(x, table(shape, 0, INT32), place) * weights, place + 1)


def _table(sampling: _Sampling, column: int, *numbers: Any) -> Array:
    axis = _Stretch(*numbers)
    return sampling.nearest(axis) if sampling.mode == "nearest" else sampling.taps(axis)[column]


def _by_kernel(x: Value, axes: dict[int, _Stretch], sampling: _Sampling) -> Any:
    """Resize images with one kernel, if one of those samples at the very same places."""
    is_first = axes.keys() <= {2, 3}
    if x.ndim != 4 or not axes or not (is_first or axes.keys() <= {1, 2}):
        return None
    size = [axes[p].new if p in axes else x.shape[p] for p in ((2, 3) if is_first else (1, 2))]
    resized: Callable[[Any], Any] | None = None
    if sampling.mode == "nearest" and all(
        _is_so(_picks_plainly, a, sampling) for a in axes.values()
    ):
        resized = partial(ops.resize_nearest_neighbor, size=size)
    elif sampling.mode == "linear" and not sampling.antialias:
        for name in ("half_pixel", "align_corners", "asymmetric"):
            if all(_is_so(partial(_samples_as, name), axis, sampling) for axis in axes.values()):
                flags = {
                    "align_corners": name == "align_corners",
                    "half_pixel_centers": name == "half_pixel",
                }
                resized = partial(ops.resize_bilinear, size=size, **flags)
    if resized is None:
        return None
    return channels_first(resized(channels_last(x))) if is_first else resized(x)


def _is_so(
    test: Callable[[_Stretch, _Sampling], bool], axis: _Stretch, sampling: _Sampling
) -> bool:
    """If the axis has symbols, the test is made again for each size."""
    return bool(derive(lambda *numbers: test(_Stretch(*numbers), sampling), *axis))


def _picks_plainly(axis: _Stretch, sampling: _Sampling) -> bool:
    return np.array_equal(sampling.nearest(axis), np.arange(axis.new) * axis.old // axis.new)


def _samples_as(transform: str, axis: _Stretch, sampling: _Sampling) -> bool:
    exact = _TRANSFORMS[transform](np.arange(axis.new), axis._replace(scale=axis.new / axis.old))
    return bool(np.allclose(sampling.centres(axis), exact, rtol=1e-7, atol=1e-6))
