"""Kernels that sample images at computed positions: crops, rotations and projective maps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common.dtypes import FLOAT32, Array, to_array
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_choice, as_float, as_ints, check_rank, check_shape, in_values
from ..engine import Backend, Tensor, forms, register_kernel, run_kernel
from ..engine.calls import Call
from ..glsl import Define, GPGPUProgram, Size, Uniform
from .primitives.elementwise import cast

_FILL_MODES = ("constant", "reflect", "wrap", "nearest")


@dataclass(frozen=True)
class _WarpProgram(GPGPUProgram):
    output_shape: Shape
    old_size: Size[tuple[int, int]]
    new_size: Size[tuple[int, int]]
    channels: Size[int]
    vectorized: bool
    bilinear: Define[bool]


@dataclass(frozen=True)
class CropAndResizeProgram(_WarpProgram):
    shader = "image/crop_and_resize.glsl"
    variable_names = ("image", "boxes", "boxImages")
    batch: Size[int]
    fill_value: Uniform[float]


@dataclass(frozen=True)
class RotateProgram(_WarpProgram):
    shader = "image/rotate.glsl"
    variable_names = ("image", "fill")
    center: Uniform[tuple[float, float]]
    cosine: Uniform[float]
    sine: Uniform[float]


@dataclass(frozen=True)
class TransformProgram(_WarpProgram):
    shader = "image/transform.glsl"
    variable_names = ("image", "transforms")
    fill_mode: Define[str]
    last_transform: Size[int]
    fill_value: Uniform[float]


@register_kernel("CropAndResize", indices=("box_ind",), form=forms.Crops())
def crop_and_resize(
    backend: Backend,
    image: Tensor,
    boxes: Tensor,
    box_ind: Tensor,
    *,
    crop_size: Sequence[int],
    method: str = "bilinear",
    extrapolation_value: float = 0,
) -> Tensor:
    check_rank(image.shape, "image", 4)
    check_rank(box_ind.shape, "box_ind", 1)
    check_shape(boxes.shape, "boxes", (box_ind.size, 4))
    program = CropAndResizeProgram(
        *_geometry(image, box_ind.size, as_ints(crop_size, "crop_size", 2, minimum=0)),
        _is_bilinear(method, "method"),
        image.shape[0],
        as_float(extrapolation_value, "extrapolation_value"),
    )
    inputs = [cast(backend, image, FLOAT32), cast(backend, boxes, FLOAT32), box_ind]
    return backend.run_webgl_program(program, inputs)


@register_kernel("RotateWithOffset", form=forms.LeadingBatch())
def rotate_with_offset(
    backend: Backend,
    image: Tensor,
    *,
    radians: float,
    fill_value: float | Sequence[float] = 0,
    center: float | Sequence[float] = 0.5,
) -> Tensor:
    check_rank(image.shape, "image", 4)
    batch, height, width, channels = image.shape
    if not math.isfinite(angle := as_float(radians, "radians")):
        raise ArgumentError(f"radians must be finite, got {radians}")
    if channels == 4 and to_array(fill_value)[0].shape == (3,):
        fill_value = np.append(fill_value, 255).tolist()  # a colour, and opaque
    colour = backend.upload(_numbers(fill_value, "fill_value", channels), image.dtype)
    across, down = _numbers(center, "center", 2).tolist()
    program = RotateProgram(
        *_geometry(image, batch, (height, width)),
        False,
        (down * height, across * width),
        math.cos(angle),
        math.sin(angle),
    )
    return backend.run_webgl_program(program, [image, colour])


def _transform_form(call: Call) -> forms.Form:
    def one_for_each(image: Tensor, transforms: Tensor, **attrs: Any) -> Any:
        repeated = run_kernel("BroadcastTo", [transforms], {"shape": (len(image), 8)})
        return run_kernel("Transform", [image, repeated], attrs)

    is_paired = len(call.inputs["image"]) == len(call.inputs["transforms"])
    return forms.LeadingBatch() if is_paired else forms.Composite(one_for_each)


@register_kernel("Transform", form=_transform_form)
def transform(
    backend: Backend,
    image: Tensor,
    transforms: Tensor,
    *,
    interpolation: str = "nearest",
    fill_mode: str = "constant",
    fill_value: float = 0,
    output_shape: Sequence[int] | None = None,
) -> Tensor:
    check_rank(image.shape, "image", 4)
    batch = image.shape[0]
    if transforms.shape != (1, 8):
        check_shape(transforms.shape, "transforms", (batch, 8))
    size = image.shape[1:3] if output_shape is None else output_shape
    program = TransformProgram(
        *_geometry(image, batch, as_ints(size, "output_shape", 2, minimum=0)),
        _is_bilinear(interpolation, "interpolation"),
        as_choice(fill_mode, "fill_mode", _FILL_MODES) + "Fill",
        transforms.shape[0] - 1,
        as_float(fill_value, "fill_value"),
    )
    inputs = [cast(backend, image, FLOAT32), cast(backend, transforms, FLOAT32)]
    return backend.run_webgl_program(program, inputs)


def _geometry(
    image: Tensor, count: int, size: Shape
) -> tuple[Shape, tuple[int, int], tuple[int, int], int, bool]:
    _, height, width, channels = image.shape
    return (count, *size, channels), (height, width), (size[0], size[1]), *in_values(channels)


def _is_bilinear(method: str, name: str) -> bool:
    return as_choice(method, name, ("bilinear", "nearest")) == "bilinear"


def _numbers(value: Any, name: str, count: int) -> Array:
    array, _ = to_array(value)
    if array.dtype.kind not in "bif" or array.shape not in ((), (count,)):
        raise ArgumentError(f"{name} must be a number or a list of {count}, got {value!r}")
    return np.broadcast_to(array, count)
