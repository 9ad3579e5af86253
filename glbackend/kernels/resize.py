"""Image resizing, and its gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from ..common.dtypes import FLOAT, FLOAT32
from ..common.errors import ArgumentError
from ..common.shapes import (
    Shape,
    around_axis,
    as_ints,
    ceil_div,
    check_rank,
    check_shape,
    in_values,
    rows_a_texel,
)
from ..engine import Backend, Tensor, forms, register_kernel
from ..engine.calls import Call
from ..glsl import Define, GPGPUProgram, Size
from .primitives.elementwise import cast, fill
from .primitives.reduce import SUM, reduce

Ratio = tuple[int, int, int]  # (a, b, d): resized position p reads from (p * a + b) / d
Extents = tuple[int, int]
_PIXELS_PER_PART = 1024
_UNCHANGED: Ratio = (1, 0, 1)


@dataclass(frozen=True)
class _ResizeProgram(GPGPUProgram):
    output_shape: Shape
    old_size: Size[tuple[int, int]]
    new_size: Size[tuple[int, int]]
    row_ratio: Size[Ratio]
    column_ratio: Size[Ratio]
    channels: Size[int]


@dataclass(frozen=True)
class ResizeNearestNeighborProgram(_ResizeProgram):
    shader = "image/resize_nearest.glsl"
    variable_names = ("x",)
    pixels_a_texel: Define[int]


@dataclass(frozen=True)
class ResizeNearestNeighborGradProgram(_ResizeProgram):
    shader = "image/resize_nearest_grad.glsl"
    exact = True  # sums
    variable_names = ("dy",)
    vectorized: bool
    batch: Size[int]
    part_size: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.part_size


@dataclass(frozen=True)
class _ResizeAxisProgram(GPGPUProgram):
    variable_names = ("x",)
    output_shape: Shape
    old_extent: Size[int]
    new_extent: Size[int]
    ratio: Size[Ratio]
    inner: Size[int]


@dataclass(frozen=True)
class ResizeLinearProgram(_ResizeAxisProgram):
    shader = "image/resize_linear.glsl"
    pixels_a_texel: Define[int]


@dataclass(frozen=True)
class ResizeLinearGradProgram(_ResizeAxisProgram):
    shader = "image/resize_linear_grad.glsl"
    exact = True  # sums
    vectorized: bool
    outer: Size[int]
    part_size: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.part_size


def resize_form(reach: int) -> Callable[[Call], forms.Form]:
    def form(call: Call) -> forms.Form:
        flags = {name: call.attrs[name] for name in ("align_corners", "half_pixel_centers")}
        return forms.Resize(reach, partial(_linear_ratio if reach else _nearest_ratio, **flags))

    return form


@register_kernel("ResizeNearestNeighbor", form=resize_form(0))
def resize_nearest_neighbor(
    backend: Backend,
    images: Tensor,
    *,
    size: Sequence[int],
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    old, new = resize_sizes(images, size, align_corners, half_pixel_centers)
    rows, columns = (
        _nearest_ratio(old[i], new[i], align_corners, half_pixel_centers) for i in (0, 1)
    )
    batch, channels = images.shape[0], images.shape[3]
    program = ResizeNearestNeighborProgram(
        (batch, *new, channels), old, new, rows, columns, channels, rows_a_texel(channels)
    )
    return backend.run_webgl_program(program, [images])


@register_kernel("ResizeNearestNeighborGrad", dtypes=FLOAT, form=forms.LeadingBatch())
def resize_nearest_neighbor_grad(
    backend: Backend,
    dy: Tensor,
    images: Tensor,
    *,
    size: Sequence[int] | None = None,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    old, new = gradient_sizes(dy, images, size, align_corners, half_pixel_centers)
    if not dy.size:
        return fill(backend, images.shape, 0, FLOAT32)
    rows, columns = (
        _nearest_ratio(old[i], new[i], align_corners, half_pixel_centers) for i in (0, 1)
    )
    if (new[0] - old[0]) * (new[1] - old[1]) < 0:
        # The axis that grew is summed first, so that the pixels that the other axis dropped do
        # not each look through its copies.
        between = (min(old[0], new[0]), min(old[1], new[1]))
        grown = (rows, _UNCHANGED) if new[0] > old[0] else (_UNCHANGED, columns)
        shrunk = (_UNCHANGED, columns) if new[0] > old[0] else (rows, _UNCHANGED)
        return _sum_copies(backend, _sum_copies(backend, dy, between, *grown), old, *shrunk)
    return _sum_copies(backend, dy, old, rows, columns)


def _sum_copies(backend: Backend, dy: Tensor, old: Extents, rows: Ratio, columns: Ratio) -> Tensor:
    batch, height, width, channels = dy.shape
    most_copies = ceil_div(rows[2], rows[0]) * ceil_div(columns[2], columns[0])
    parts = ceil_div(most_copies, _PIXELS_PER_PART)
    program = ResizeNearestNeighborGradProgram(
        (parts, batch, *old, channels),
        old,
        (height, width),
        rows,
        columns,
        *in_values(channels),
        batch,
        ceil_div(most_copies, parts),
    )
    return reduce(backend, backend.run_webgl_program(program, [dy]), SUM, [0])


@register_kernel("ResizeBilinear", form=resize_form(1))
def resize_bilinear(
    backend: Backend,
    images: Tensor,
    *,
    size: Sequence[int],
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    old, new = resize_sizes(images, size, align_corners, half_pixel_centers)
    x = cast(backend, images, FLOAT32)
    for axis in axes_to_resize(old, new):
        _, extent, inner = around_axis(x.shape, axis)
        wanted = new[axis - 1]
        ratio = _linear_ratio(extent, wanted, align_corners, half_pixel_centers)
        shape = (*x.shape[:axis], wanted, *x.shape[axis + 1 :])
        program = ResizeLinearProgram(shape, extent, wanted, ratio, inner, rows_a_texel(inner))
        x = backend.run_webgl_program(program, [x])
    return x


@register_kernel("ResizeBilinearGrad", form=forms.LeadingBatch())
def resize_bilinear_grad(
    backend: Backend,
    dy: Tensor,
    images: Tensor,
    *,
    size: Sequence[int] | None = None,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    old, new = gradient_sizes(dy, images, size, align_corners, half_pixel_centers)
    if not dy.size:
        return fill(backend, images.shape, 0, FLOAT32)
    dx = cast(backend, dy, FLOAT32)
    for axis in axes_to_resize(new, old):
        outer, extent, inner = around_axis(dx.shape, axis)
        wanted = old[axis - 1]
        ratio = _linear_ratio(wanted, extent, align_corners, half_pixel_centers)
        most_readers = min(extent, ceil_div(2 * ratio[2], ratio[0]))
        parts = ceil_div(most_readers, _PIXELS_PER_PART)
        shape = (parts, *dx.shape[:axis], wanted, *dx.shape[axis + 1 :])
        program = ResizeLinearGradProgram(
            shape, wanted, extent, ratio, *in_values(inner), outer, ceil_div(most_readers, parts)
        )
        dx = reduce(backend, backend.run_webgl_program(program, [dx]), SUM, [0])
    return dx


def axes_to_resize(before: Extents, after: Extents) -> list[int]:
    """The axes that change, in order. Columns are the slower, so they go where rows are fewer."""
    order = (1, 2) if after[0] < before[0] else (2, 1)
    return [axis for axis in order if before[axis - 1] != after[axis - 1]]


def gradient_sizes(
    dy: Tensor, images: Tensor, size: Sequence[int] | None, *flags: bool
) -> tuple[Extents, Extents]:
    check_rank(dy.shape, "dy", 4)
    old, new = resize_sizes(images, dy.shape[1:3] if size is None else size, *flags)
    check_shape(dy.shape, "dy", (images.shape[0], *new, images.shape[3]))
    return old, new


def resize_sizes(
    images: Tensor, size: Sequence[int], align_corners: bool, half_pixel_centers: bool
) -> tuple[Extents, Extents]:
    check_rank(images.shape, "images", 4)
    if align_corners and half_pixel_centers:
        raise ArgumentError("align_corners and half_pixel_centers cannot both be true")
    height, width = as_ints(size, "size", 2, minimum=0)
    if 0 in images.shape[1:3] and height * width:
        raise ArgumentError(f"images of shape {images.shape} have no pixels to resize")
    return (images.shape[1], images.shape[2]), (height, width)


def _nearest_ratio(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Ratio:
    """In whole numbers, so that the pixel picked is the one that exact arithmetic picks."""
    if align_corners and old > 1 and new > 1:
        return 2 * (old - 1), new - 1, 2 * (new - 1)
    if half_pixel_centers:
        return 2 * old, old, 2 * new
    return old, 0, new


def _linear_ratio(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Ratio:
    """In whole numbers, so that the weights are as good far along an axis as at its start."""
    if align_corners and old > 1 and new > 1:
        return old - 1, 0, new - 1
    if half_pixel_centers:
        return 2 * old, old - new, 2 * new
    return old, 0, new
